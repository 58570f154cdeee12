/* Several threads on one window, on streams of it, and on windows of their own. */
#include "harness.h"

enum { SLOT = 64 * KIB };

/* A thread's slot follows the counter that all threads share. */
static void write_read_and_count(const window *w, int thread)
{
    uint64_t state = seeded(job.rank * THREADS + thread);
    int64_t offset = WORD + (job.rank * THREADS + thread) * (int64_t)SLOT;
    char *data = pattern(thread, 2 * (int64_t)SLOT), *got = zeroes(SLOT);
    for (int round = 0; round < rounds(60); round++) {
        int target = (int)draw_below(&state, job.size);
        int64_t bytes = draw_size(&state, SLOT);
        const char *source = data + draw_below(&state, SLOT);
        rma_request *request;
        OK(rma_put(AT(*w, target, offset), source, bytes));
        OK(round % 2 ? rma_flush(w->win, target) : rma_flush_all(w->win));
        OK(rma_rget(AT(*w, target, offset), got, bytes, &request));
        OK(rma_request_wait(&request));
        SAME(got, source, bytes);
        word_update(w, target, 0, 1, RMA_SUM);
        rma_progress(job.context);
    }
}

static void on_the_window(int thread, void *w)
{
    write_read_and_count(w, thread);
}

static void on_a_stream(int thread, void *w)
{
    window stream = *(window *)w;
    OK(rma_win_stream(stream.win, &stream.win));
    write_read_and_count(&stream, thread);
    OK(rma_win_free(stream.win));
}

static void run_and_count(void (*body)(int, void *))
{
    window w = window_open(WORD + (int64_t)job.size * THREADS * SLOT);
    on_threads(body, &w);
    barrier();
    EQUAL(sum_over_ranks(w.words[0]), job.size * THREADS * rounds(60));
    window_close(&w);
}

CASE(threads_share_a_window, EACH_FLAVOUR)
{
    run_and_count(on_the_window);
}

CASE(threads_make_and_use_their_own_streams, EACH_FLAVOUR)
{
    run_and_count(on_a_stream);
}

CASE(freeing_a_stream_or_its_window_completes_it, EACH_FLAVOUR)
{
    window w = window_open(2 * WORD), freed = w, kept = w;
    OK(rma_win_stream(w.win, &freed.win));
    OK(rma_win_stream(w.win, &kept.win));
    uint64_t five = 5, got = 0;
    OK(rma_put(AT(freed, job.next, 0), &five, WORD));
    OK(rma_win_free(freed.win));
    barrier();
    EQUAL(w.words[0], five);
    OK(rma_get(AT(kept, job.next, 0), &got, WORD));
    window_close(&w);
    EQUAL(got, five);
}

/* A lock belongs to the process, so each thread keeps to targets of its own. */
static void lock_own_targets(int thread, void *argument)
{
    const window *w = argument;
    for (int round = 0; round < rounds(20); round++) {
        for (int target = thread; target < job.size; target += THREADS) {
            OK(rma_lock(w->win, target, RMA_LOCK_EXCLUSIVE));
            word_put(w, target, 0, word_get(w, target, 0) + 1);
            OK(rma_unlock(w->win, target));
        }
    }
}

CASE(threads_lock_different_targets_at_once, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    on_threads(lock_own_targets, &w);
    barrier();
    EQUAL(w.words[0], job.size * rounds(20));
    window_close(&w);
}

static void make_windows_and_fence(int thread, void *teams)
{
    for (int round = 0; round < rounds(10); round++) {
        window w = window_open_on(((rma_team **)teams)[thread], job.flavour, WORD, 0);
        uint64_t value = (uint64_t)round * THREADS + (uint64_t)thread + 1;
        OK(rma_put(AT(w, job.next, 0), &value, WORD));
        OK(rma_fence(w.win));
        EQUAL(w.words[0], value);
        window_close(&w);
    }
}

CASE(threads_run_collectives_on_different_teams, EACH_FLAVOUR)
{
    rma_team *teams[THREADS];
    for (int i = 0; i < THREADS; i++) OK(rma_team_split(job.world, 0, 0, &teams[i]));
    on_threads(make_windows_and_fence, teams);
    for (int i = 0; i < THREADS; i++) rma_team_free(teams[i]);
}

static void fence_own_window(int thread, void *windows)
{
    const window *w = (window *)windows + thread;
    for (uint64_t round = 1; round <= (uint64_t)rounds(30); round++) {
        OK(rma_put(AT(*w, job.next, (int64_t)(round % 2) * WORD), &round, WORD));
        OK(rma_fence(w->win));
        EQUAL(w->words[round % 2], round);
    }
}

CASE(each_window_of_a_team_has_its_own_order_of_fences, EACH_FLAVOUR)
{
    window windows[THREADS];
    for (int i = 0; i < THREADS; i++) windows[i] = window_open(2 * WORD);
    on_threads(fence_own_window, windows);
    for (int i = 0; i < THREADS; i++) window_close(&windows[i]);
}
