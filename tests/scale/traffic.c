/* Known traffic, for the script `observing` to find in what RMA_STATS and RMA_TRACE make of it. */
#include "scale.h"

#include <signal.h>

static void put_often(const window *w, int count, int64_t bytes)
{
    const void *source = zeroes(bytes);
    for (int i = 0; i < count; i++) OK(rma_put(AT(*w, job.next, 0), source, bytes));
    settle(w);
}

CASE(two_thousand_puts_and_one_of_each_other_call, EACH_FLAVOUR | BY_NAME_ONLY)
{
    window w = window_open(4 * WORD);
    uint64_t words[4] = {0}, old[3];
    put_often(&w, 2000, WORD);
    OK(rma_get(AT(w, job.next, 0), old, 3 * WORD));
    OK(rma_flush(w.win, job.next));
    OK(rma_accumulate(AT(w, job.next, 0), words, 4, RMA_UINT64, RMA_SUM));
    OK(rma_fetch_op(AT(w, job.next, 0), words, &old[0], RMA_UINT64, RMA_SUM));
    OK(rma_compare_swap(AT(w, job.next, 0), words, words, &old[1], RMA_UINT32));
    OK(rma_put_notify(AT(w, job.next, 0), NULL, 0, w.win, at(&w, job.next, WORD), 1, RMA_SUM));
    FAILS(RMA_ERR_RANK, rma_put(w.win, job.size, 0, words, WORD));
    settle(&w);
    window_close(&w);
}

CASE(most_operations_are_mapped_and_most_bytes_are_not, BY_NAME_ONLY)
{
    window mapped = window_open_on(job.world, ALLOCATED, WORD, 0);
    window private = window_open_on(job.world, ON_MALLOC, MIB, 0);
    put_often(&mapped, 2000, WORD);
    put_often(&private, 20, MIB);
    window_close(&mapped);
    window_close(&private);
}

/* The time runs from the first look, so that even a thread that was held up has to wait. */
static bool third_of_a_second_is_over(void *argument)
{
    int64_t *began = argument, now = clock_ns();
    if (!*began) *began = now;
    return now - *began > 333000000;
}

CASE(rank_0_waits_for_a_third_of_a_second, BY_NAME_ONLY)
{
    if (job.rank == 0) OK(rma_wait_until(job.context, NULL, -1, third_of_a_second_is_over, &(int64_t){0}));
}

static bool has_looked_twice(void *looks)
{
    return ++*(int *)looks > 1;
}

CASE(a_wait_has_an_awkward_name, BY_NAME_ONLY)
{
    OK(rma_wait_until(job.context, "the \"flag\"\\\n%s\xc3\xa9\xff of", 0, has_looked_twice, &(int){0}));
}

CASE(a_rank_is_killed_in_a_long_wait, BY_NAME_ONLY)
{
    window w = window_open_on(job.world, ALLOCATED, WORD, 0);
    put_often(&w, 5, WORD);
    OK(rma_wait_until(job.context, NULL, -1, third_of_a_second_is_over, &(int64_t){0}));
    put_often(&w, 1, WORD);
    EQUAL(raise(SIGKILL), 0);
}

CASE(a_rank_exits_after_six_puts, BY_NAME_ONLY)
{
    static window w; /* for the leak checker to find */
    w = window_open_on(job.world, ALLOCATED, WORD, 0);
    put_often(&w, 6, WORD);
    exit(EXIT_SUCCESS);
}

static void put_from_a_thread(int thread, void *w)
{
    for (int i = 0; i < 700; i++)
        OK(rma_put(AT(*(window *)w, job.next, thread * WORD), &(uint64_t){1}, WORD));
}

/* Two contexts beside the job's, and the second only after the first has gone. */
CASE(threads_put_in_further_contexts, BY_NAME_ONLY)
{
    for (int i = 0; i < 2; i++) {
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(team_like(job.world, context, &team));
        window w = window_open_on(team, ON_MALLOC, THREADS * WORD, 0);
        on_threads(put_from_a_thread, &w);
        window_close(&w);
        barrier();
        OK(rma_context_destroy(context));
    }
}

CASE(a_long_run_takes_no_more_memory_than_a_short_one, BY_NAME_ONLY)
{
    window w = window_open_on(job.world, ALLOCATED, WORD, 0);
    put_often(&w, 2000, WORD);
    int64_t before = inside_bytes_held(job.context);
    put_often(&w, 100000, WORD);
    if (MEASURES_MEMORY) AT_MOST(inside_bytes_held(job.context) - before, 64 * KIB);
    window_close(&w);
}
