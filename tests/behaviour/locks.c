/* Shared and exclusive locks, and lock-all. */
#include "harness.h"

/* Long enough for a request that another rank has just made to be queued, on an idle machine. The cases
 * hold whether or not it was. */
enum { QUEUE_MS = 20 };

CASE(an_exclusive_lock_protects_read_modify_write, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    int count = rounds(100);
    for (int round = 0; round < count; round++) {
        int target = round % 2 ? job.size - 1 : 0;
        OK(rma_lock(w.win, target, RMA_LOCK_EXCLUSIVE));
        uint64_t value = (target == job.rank ? w.words[0] : word_get(&w, target, 0)) + 1;
        if (target == job.rank)
            w.words[0] = value;
        else
            OK(rma_put(AT(w, target, 0), &value, WORD));
        OK(rma_unlock(w.win, target));
    }
    barrier();
    EQUAL(sum_over_ranks(w.words[0]), count * job.size);
    window_close(&w);
}

/* Transfers of every size ride on locks that are seldom free, with no flush inside the epoch. */
CASE(readers_never_see_a_writer_at_work, EACH_FLAVOUR)
{
    window w = window_open(job.quick ? 80 * KIB : 300 * KIB);
    unsigned char *buffer = zeroes(w.bytes);
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < rounds(60); round++) {
        int64_t role = draw_below(&state, 4), cut = draw_size(&state, w.bytes);
        note("role %ld, cut at %ld", role, cut);
        OK(role == 3 ? rma_lock_all(w.win)
                     : rma_lock(w.win, 0, role == 2 ? RMA_LOCK_SHARED : RMA_LOCK_EXCLUSIVE));
        if (role < 2) {
            memset(buffer, (int)draw_below(&state, 256), (size_t)w.bytes);
            OK(role ? rma_put(AT(w, 0, 0), buffer, cut)
                    : rma_accumulate(AT(w, 0, 0), buffer, cut, RMA_BYTE, RMA_REPLACE));
            OK(rma_put(AT(w, 0, cut), buffer, w.bytes - cut));
        } else {
            OK(rma_get(AT(w, 0, 0), buffer, cut));
            OK(rma_get(AT(w, 0, cut), buffer + cut, w.bytes - cut));
        }
        OK(role == 3 ? rma_unlock_all(w.win) : rma_unlock(w.win, 0));
        FILLED(buffer, buffer[0], w.bytes);
    }
    window_close(&w);
}

/* The holder meanwhile serves traffic in another window, and with it whatever else has arrived. */
CASE(nothing_that_rides_on_a_lock_lands_before_the_grant, EACH_FLAVOUR)
{
    int64_t most = job.quick ? 100 * KIB : 3 * MIB;
    window w = window_open(WORD + job.size * most), other = window_open(WORD);
    for (int64_t bytes = WORD, lap = 1; bytes <= most; bytes = bytes == WORD ? most : most + 1, lap++) {
        char *before = copy_of(w.base, job.rank == 0 ? w.bytes : 0);
        if (job.rank == 0) OK(rma_lock(w.win, 0, RMA_LOCK_EXCLUSIVE));
        barrier();
        uint64_t released = 0;
        if (job.rank == 0) {
            pause_ms(QUEUE_MS);
            for (int rank = 0; rank < job.size; rank++) word_update(&other, rank, 0, 1, RMA_SUM);
            SAME(w.base, before, w.bytes);
            w.words[0] = released = (uint64_t)lap;
        } else {
            OK(rma_lock(w.win, 0, job.rank % 2 ? RMA_LOCK_EXCLUSIVE : RMA_LOCK_SHARED));
            OK(rma_put(AT(w, 0, WORD + job.rank * most), pattern(bytes + job.rank, bytes), bytes));
            OK(rma_fetch_op(AT(w, 0, 0), NULL, &released, RMA_UINT64, RMA_NO_OP));
        }
        OK(rma_unlock(w.win, 0));
        EQUAL(released, lap);
        barrier();
        for (int rank = 1; job.rank == 0 && rank < job.size; rank++)
            SAME(w.base + WORD + rank * most, pattern(bytes + rank, bytes), bytes);
    }
    window_close(&other);
    window_close(&w);
}

static void wait_for_lock_or_report(int thread, void *windows)
{
    const window *w = windows, *other = w + 1;
    if (thread == 0) {
        OK(rma_lock(w->win, 0, RMA_LOCK_EXCLUSIVE));
        word_put(w, 0, 0, 7);
        OK(rma_unlock(w->win, 0));
    } else {
        pause_ms(QUEUE_MS);
        word_update(other, 0, 0, 1, RMA_SUM);
    }
}

/* The holder lets go only when the waiters' other threads have been heard from, in another window. */
CASE(a_waiting_lock_does_not_hold_up_other_windows, EACH_FLAVOUR)
{
    window windows[] = {window_open(WORD), window_open(WORD)}, *w = &windows[0], *other = &windows[1];
    if (job.rank == 0) OK(rma_lock(w->win, 0, RMA_LOCK_EXCLUSIVE));
    barrier();
    if (job.rank == 0) {
        OK(rma_wait_signal(other->win, at(other, 0, 0), RMA_EQ, (uint64_t)(job.size - 1) * (THREADS - 1),
                           NULL));
        EQUAL(w->words[0], 0);
        OK(rma_unlock(w->win, 0));
    } else {
        on_threads(wait_for_lock_or_report, windows);
    }
    window_close(other);
    window_close(w);
}

CASE(shared_locks_are_held_together, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    OK(job.rank % 2 ? rma_lock_all(w.win) : rma_lock(w.win, 0, RMA_LOCK_SHARED));
    word_update(&w, 0, 0, 1, RMA_SUM);
    barrier();
    EQUAL(word_get(&w, 0, 0), job.size);
    OK(job.rank % 2 ? rma_unlock_all(w.win) : rma_unlock(w.win, 0));
    window_close(&w);
}

CASE(a_lock_excludes_only_other_locks, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    OK(rma_lock(w.win, job.rank, RMA_LOCK_EXCLUSIVE));
    barrier();
    word_put(&w, job.next, 0, 5);
    barrier();
    EQUAL(w.words[0], 5);
    OK(rma_unlock(w.win, job.rank));
    window_close(&w);
}

CASE(unused_locks_leave_nothing_held, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    for (int round = 0; round < 3; round++) {
        OK(rma_lock_all(w.win));
        OK(rma_unlock_all(w.win));
        for (int rank = 0; rank < job.size; rank++)
            OK(rma_lock(w.win, rank, round ? RMA_LOCK_EXCLUSIVE : RMA_LOCK_SHARED));
        for (int rank = 0; rank < job.size; rank++) OK(rma_unlock(w.win, rank));
        barrier();
    }
    OK(rma_lock(w.win, job.next, RMA_LOCK_EXCLUSIVE));
    word_put(&w, job.next, 0, 5);
    OK(rma_unlock(w.win, job.next));
    barrier();
    EQUAL(w.words[0], 5);
    window_close(&w);
}
