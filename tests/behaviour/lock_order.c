/* Locks on several targets and windows: their order, and that nobody deadlocks or starves. A case that goes
 * wrong is stuck. */
#include "harness.h"

/* Long enough for a request that another rank has just made to be queued, on an idle machine. The cases
 * hold whether or not it was. */
enum { QUEUE_MS = 20, PLACES_MAX = 6 };

static void lock_and_flush(const window *w, int rank, rma_lock_type type)
{
    OK(rma_lock(w->win, rank, type));
    OK(rma_flush(w->win, rank));
}

CASE(a_lock_is_held_once_a_flush_returns, EACH_FLAVOUR)
{
    NEEDS(job.size >= 2);
    window w = window_open(WORD);
    int last = job.size - 1;
    if (job.rank == 0) lock_and_flush(&w, last, RMA_LOCK_EXCLUSIVE);
    barrier();
    if (job.rank == 0) {
        pause_ms(QUEUE_MS);
        word_put(&w, last, 0, 5);
    } else {
        lock_and_flush(&w, last, RMA_LOCK_SHARED);
        EQUAL(word_get(&w, last, 0), 5);
    }
    OK(rma_unlock(w.win, last));
    window_close(&w);
}

/* A place is a rank of one of two windows, and holds a count. Every rank locks some places in one agreed
 * order, with no access in between, and adds one to those that it holds exclusively. */
CASE(locks_that_are_taken_in_one_order_do_not_deadlock, EACH_FLAVOUR)
{
    window windows[] = {window_open(WORD), window_open(WORD)};
    int ranks = job.size < PLACES_MAX / 2 ? job.size : PLACES_MAX / 2, count = 2 * ranks;
    struct {
        const window *w;
        int rank;
        rma_lock_type type;
        uint64_t added;
    } places[PLACES_MAX] = {0};
    uint64_t agreed = seeded(-1), own = seeded(job.rank);
    for (int i = 0; i < count; i++) {
        int other = (int)draw_below(&agreed, i + 1);
        places[i] = places[other];
        places[other].w = &windows[i % 2];
        places[other].rank = i / 2 * job.size / ranks;
    }
    for (int round = 0; round < rounds(100); round++) {
        for (int i = 0; i < count; i++)
            if ((places[i].type = (rma_lock_type)draw_below(&own, 3)))
                OK(rma_lock(places[i].w->win, places[i].rank, places[i].type));
        for (int i = count - 1; i >= 0; i--) {
            if (places[i].type != RMA_LOCK_EXCLUSIVE) continue;
            word_put(places[i].w, places[i].rank, 0, word_get(places[i].w, places[i].rank, 0) + 1);
            places[i].added++;
        }
        for (int i = 0; i < count; i++)
            if (places[i].type) OK(rma_unlock(places[i].w->win, places[i].rank));
    }
    for (int i = 0; i < count; i++) {
        uint64_t total = sum_over_ranks(places[i].added);
        EQUAL(word_get(places[i].w, places[i].rank, 0), total);
    }
    window_close(&windows[1]);
    window_close(&windows[0]);
}

/* Ranks 0 and 1 share one target each. A writer waits at each, and each reader turns to the other target. */
CASE(a_share_passes_a_writer_that_waits_for_it, EACH_FLAVOUR)
{
    NEEDS(job.size >= 4);
    window w = window_open(WORD);
    bool reader = job.rank < 2, writer = !reader && job.rank < 4;
    int first = job.size - 1 - job.rank % 2, second = job.size - 2 + job.rank % 2;
    rma_team *readers;
    OK(rma_team_split(job.world, reader ? 0 : RMA_NO_COLOUR, 0, &readers));
    if (reader) lock_and_flush(&w, first, RMA_LOCK_SHARED);
    barrier();
    if (reader) {
        word_update(&w, first, 0, 1, RMA_SUM);
        pause_ms(QUEUE_MS);
        OK(rma_lock(w.win, second, RMA_LOCK_SHARED));
        word_update(&w, second, 0, 1, RMA_SUM);
        OK(rma_barrier(readers));
        OK(rma_unlock(w.win, second));
        OK(rma_unlock(w.win, first));
    } else if (writer) {
        OK(rma_lock(w.win, first, RMA_LOCK_EXCLUSIVE));
        EQUAL(word_get(&w, first, 0), 2);
        OK(rma_unlock(w.win, first));
    }
    rma_team_free(readers);
    window_close(&w);
}

/* Rank 0 holds its lock until the last rank has been through many epochs, while rank 1 waits to write. */
CASE(epochs_go_on_behind_a_writer_that_cannot_get_in, EACH_FLAVOUR)
{
    NEEDS(job.size >= 3);
    window w = window_open(WORD), done = window_open_on(job.world, ALLOCATED, WORD, 0);
    int last = job.size - 1;
    for (uint64_t all = 0; all < 2; all++) {
        if (job.rank == 0 && all) OK(rma_lock_all(w.win));
        if (job.rank == 0 && !all) lock_and_flush(&w, 1, RMA_LOCK_SHARED);
        barrier();
        if (job.rank == 0) {
            OK(rma_wait_signal(done.win, 0, RMA_GT, all, NULL));
            OK(all ? rma_unlock_all(w.win) : rma_unlock(w.win, 1));
        } else if (job.rank == 1) {
            lock_and_flush(&w, 1, RMA_LOCK_EXCLUSIVE);
            EQUAL(word_get(&done, 0, 0), all + 1);
            OK(rma_unlock(w.win, 1));
        } else if (job.rank == last) {
            pause_ms(QUEUE_MS);
            for (int i = 0; i < rounds(100); i++) {
                OK(i % 2 ? rma_lock_all(w.win) : rma_lock(w.win, 1, RMA_LOCK_SHARED));
                OK(i % 2 ? rma_unlock_all(w.win) : rma_unlock(w.win, 1));
            }
            word_update(&done, 0, 0, 1, RMA_SUM);
        }
        barrier();
    }
    window_close(&done);
    window_close(&w);
}

CASE(overlapping_readers_do_not_starve_a_writer, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    int last = job.size - 1;
    for (uint64_t lap = 1; lap <= 3; lap++) {
        bool all = lap > 1; /* the writer is then new to the global lock, and next known to it */
        for (uint64_t seen = 0; job.rank > 0 && seen < lap;) {
            OK(all ? rma_lock_all(w.win) : rma_lock(w.win, last, RMA_LOCK_SHARED));
            seen = word_get(&w, last, 0);
            pause_ms(2 + job.rank % 3);
            OK(all ? rma_unlock_all(w.win) : rma_unlock(w.win, last));
        }
        if (job.rank == 0) {
            pause_ms(QUEUE_MS);
            OK(rma_lock(w.win, last, RMA_LOCK_EXCLUSIVE));
            word_put(&w, last, 0, lap);
            OK(rma_unlock(w.win, last));
        }
        barrier();
    }
    window_close(&w);
}

/* The writers take two parts in descending order and move a unit between them, in two steps. */
CASE(lock_all_sees_no_writer_at_work_and_deadlocks_with_none, EACH_FLAVOUR)
{
    NEEDS(job.size >= 2);
    window w = window_open(WORD);
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < rounds(100); round++) {
        if (draw_below(&state, 2)) {
            uint64_t total = 0;
            OK(rma_lock_all(w.win));
            for (int rank = 0; rank < job.size; rank++) total += word_get(&w, rank, 0);
            OK(rma_unlock_all(w.win));
            EQUAL(total, 0);
            continue;
        }
        int high = 1 + (int)draw_below(&state, job.size - 1), low = (int)draw_below(&state, high);
        OK(rma_lock(w.win, high, RMA_LOCK_EXCLUSIVE));
        word_put(&w, high, 0, word_get(&w, high, 0) + 1);
        if (round % 8 == 0) pause_ms(3);
        OK(rma_lock(w.win, low, RMA_LOCK_EXCLUSIVE));
        word_put(&w, low, 0, word_get(&w, low, 0) - 1);
        OK(rma_unlock(w.win, high));
        OK(rma_unlock(w.win, low));
    }
    window_close(&w);
}

CASE(lock_all_excludes_writers_from_parts_that_it_has_not_touched, EACH_FLAVOUR)
{
    NEEDS(job.size >= 2);
    window w = window_open(WORD);
    int last = job.size - 1;
    for (uint64_t lap = 1; lap <= 3; lap++) {
        if (job.rank == 0) OK(rma_lock_all(w.win));
        barrier();
        if (job.rank == 0) {
            pause_ms(QUEUE_MS);
            EQUAL(word_get(&w, last, 0), lap - 1);
            OK(rma_unlock_all(w.win));
        } else if (job.rank == last) {
            OK(rma_lock(w.win, last, RMA_LOCK_EXCLUSIVE));
            w.words[0] = lap;
            OK(rma_unlock(w.win, last));
        }
        barrier();
    }
    window_close(&w);
}

static void count_under_own_lock(int thread, void *argument)
{
    const window *w = argument;
    for (int round = 0; thread < job.size && round < rounds(30); round++) {
        OK(rma_lock(w->win, thread, RMA_LOCK_EXCLUSIVE));
        word_put(w, thread, 0, word_get(w, thread, 0) + 1);
        OK(rma_unlock(w->win, thread));
    }
}

CASE(threads_take_a_windows_first_exclusive_locks_at_once, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    on_threads(count_under_own_lock, &w);
    barrier();
    OK(rma_lock_all(w.win));
    EQUAL(w.words[0], job.rank < THREADS ? rounds(30) * job.size : 0);
    OK(rma_unlock_all(w.win));
    window_close(&w);
}
