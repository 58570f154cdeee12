/* Fences, and post, start, complete and wait. */
#include "harness.h"

CASE(a_fence_completes_everything_before_it, EACH_FLAVOUR)
{
    int64_t slot = 64 * KIB;
    window w = window_open(job.size * slot);
    uint64_t state = seeded(0);
    char *got = zeroes(slot);
    for (int round = 0; round < rounds(20); round++) {
        int64_t bytes = draw_size(&state, slot), key = (int64_t)round * job.size;
        char *mine = pattern(key + job.rank, bytes);
        for (int rank = 0; rank < job.size; rank++) OK(rma_put(AT(w, rank, job.rank * slot), mine, bytes));
        OK(rma_fence(w.win));
        /* What one rank put into another is there for a third, too. */
        OK(rma_get(AT(w, job.next, job.previous * slot), got, bytes));
        for (int rank = 0; rank < job.size; rank++)
            SAME(w.base + rank * slot, pattern(key + rank, bytes), bytes);
        OK(rma_fence(w.win));
        SAME(got, pattern(key + job.previous, bytes), bytes);
    }
    window_close(&w);
}

CASE(a_fence_waits_for_a_late_rank, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    uint64_t one = 1;
    if (job.rank == job.size - 1) {
        pause_ms(10);
        for (int rank = 0; rank < job.size; rank++) OK(rma_put(AT(w, rank, 0), &one, WORD));
    }
    OK(rma_fence(w.win));
    EQUAL(w.words[0], 1);
    window_close(&w);
}

/* No barrier separates the rounds: only the epochs keep an origin from overwriting unread data. */
CASE(post_and_start_pace_a_ring, EACH_FLAVOUR)
{
    window w = window_open(256 * KIB);
    uint64_t state = seeded(0);
    for (int round = 0; round < rounds(40); round++) {
        int64_t bytes = draw_size(&state, w.bytes), key = (int64_t)round * job.size;
        char *mine = pattern(key + job.rank, bytes), *theirs = pattern(key + job.previous, bytes);
        if (round % 16 == job.rank) pause_ms(2);
        memset(w.base, 0, (size_t)bytes);
        OK(rma_post(w.win, &job.previous, 1, 0));
        OK(rma_start(w.win, &job.next, 1, 0));
        OK(rma_put(AT(w, job.next, 0), mine, bytes));
        OK(rma_complete(w.win));
        memset(mine, 0, (size_t)bytes);
        if (round % 2) OK(rma_post_wait(w.win));
        for (bool done = round % 2; !done;) OK(rma_post_test(w.win, &done));
        SAME(w.base, theirs, bytes);
    }
    window_close(&w);
}

/* Each round has its own graph of origins and targets, in which some groups are empty and some origins
 * start an epoch but write nothing. */
CASE(epochs_pair_up_in_any_graph, EACH_FLAVOUR)
{
    window w = window_open(job.size * WORD);
    int *origins = zeroes(job.size * WORD), *targets = zeroes(job.size * WORD);
    uint64_t state = seeded(0), *want = zeroes(w.bytes);
    for (uint64_t round = 1; round <= (uint64_t)rounds(50); round++) {
        int origin_count = 0, target_count = 0;
        for (int edge = 0; edge < job.size * job.size; edge++) {
            int origin = edge / job.size, target = job.size - 1 - edge % job.size;
            if (draw_below(&state, 2)) continue;
            if (origin == job.rank) targets[target_count++] = target;
            if (target == job.rank) origins[origin_count++] = origin;
            if (target == job.rank && (round + (uint64_t)origin) % 3) want[origin] = round;
        }
        unsigned flags = round % 4 ? 0 : RMA_EPOCH_POSTED;
        OK(rma_post(w.win, origins, origin_count, flags));
        if (flags) barrier();
        OK(rma_start(w.win, targets, target_count, flags));
        for (int i = 0; i < target_count && (round + (uint64_t)job.rank) % 3; i++)
            OK(rma_put(AT(w, targets[i], job.rank * WORD), &round, WORD));
        OK(rma_complete(w.win));
        OK(rma_post_wait(w.win));
        SAME(w.words, want, w.bytes);
    }
    window_close(&w);
}

CASE(a_post_test_says_no_until_the_origin_completes, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    w.words[0] = 10 + (uint64_t)job.rank;
    OK(rma_post(w.win, &job.previous, 1, 0));
    OK(rma_start(w.win, &job.next, 1, 0));
    uint64_t got = 0;
    OK(rma_get(AT(w, job.next, 0), &got, WORD));
    bool done = true;
    OK(rma_post_test(w.win, &done));
    CHECK(!done);
    barrier();
    OK(rma_complete(w.win));
    EQUAL(got, 10 + job.next);
    OK(rma_post_wait(w.win));
    window_close(&w);
}

/* Once the epoch has ended at the target, it may overwrite what the origin was reading. */
CASE(a_get_is_served_before_its_epoch_ends, EACH_FLAVOUR)
{
    window w = window_open(job.quick ? 300 * KIB : 3 * MIB);
    char *got = zeroes(w.bytes);
    memset(w.base, 1, (size_t)w.bytes);
    OK(rma_post(w.win, &job.previous, 1, 0));
    OK(rma_start(w.win, &job.next, 1, 0));
    OK(rma_get(AT(w, job.next, 0), got, w.bytes));
    OK(rma_complete(w.win));
    OK(rma_post_wait(w.win));
    memset(w.base, 2, (size_t)w.bytes);
    FILLED(got, 1, w.bytes);
    window_close(&w);
}
