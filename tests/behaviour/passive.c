/* Progress: operations complete while their target, or their origin, makes no call to the library. */
#include "harness.h"

#include <sched.h>
#include <time.h>

static void watch_word(const window *w, int64_t index, uint64_t value, bool asleep)
{
    while (__atomic_load_n(&w->words[index], __ATOMIC_ACQUIRE) != value) {
        if (asleep) pause_ms(2);
        if (job.size > 2) sched_yield(); /* so that spinning ranks do not crowd out the one at work */
    }
    rma_check_poll();
}

/* Rank 0 uses every kind of operation on the others, which stay outside the library until it has done. */
static void serve_from_outside(bool asleep)
{
    enum { DONE, COUNTER, DATA };
    int64_t bytes = job.quick ? 100 * KIB : 3 * MIB;
    window w = window_open(DATA * WORD + bytes);
    if (job.rank > 0) watch_word(&w, DONE, 1, asleep);
    for (int rank = job.size - 1; job.rank == 0 && rank >= 0; rank--) {
        char *data = pattern(rank, bytes), *got = zeroes(bytes);
        pause_ms(3); /* until the target has left its last call, and its progress thread sleeps */
        OK(rma_lock(w.win, rank, RMA_LOCK_EXCLUSIVE));
        OK(rma_put(AT(w, rank, DATA * WORD), data, bytes));
        OK(rma_unlock(w.win, rank));
        OK(rma_get(AT(w, rank, DATA * WORD), got, bytes));
        OK(rma_flush(w.win, rank));
        SAME(got, data, bytes);
        for (int i = 0; i < 5; i++) EQUAL(word_update(&w, rank, COUNTER, 1, RMA_SUM), i);
        word_put(&w, rank, DONE, 1);
    }
    SAME(&w.words[DATA], pattern(job.rank, bytes), bytes);
    window_close(&w);
}

CASE(operations_complete_while_the_target_computes, EACH_FLAVOUR)
{
    serve_from_outside(false);
}

CASE(operations_complete_while_the_target_sleeps, EACH_FLAVOUR)
{
    serve_from_outside(true);
}

/* A token goes round the ring. Each rank passes it on with one call, and then only watches its memory. */
CASE(a_buffered_operation_leaves_with_no_further_call, EACH_FLAVOUR)
{
    static const uint64_t tokens[] = {1, 2, 3, 4, 5, 6};
    window w = window_open(WORD);
    for (int lap = 0; lap < COUNT_OF(tokens); lap++) {
        if (job.rank > 0) watch_word(&w, 0, tokens[lap], true);
        if (lap % 2)
            OK(rma_accumulate(AT(w, job.next, 0), &tokens[lap], 1, RMA_UINT64, RMA_MAX));
        else
            OK(rma_put(AT(w, job.next, 0), &tokens[lap], WORD));
        if (job.rank == 0) watch_word(&w, 0, tokens[lap], true);
    }
    window_close(&w);
}

CASE(a_large_put_arrives_with_no_further_call, EACH_FLAVOUR)
{
    window w = window_open(job.quick ? 300 * KIB : 5 * MIB);
    const char *theirs = pattern(job.previous, w.bytes);
    OK(rma_put(AT(w, job.next, 0), pattern(job.rank, w.bytes), w.bytes));
    while (memcmp(w.base, theirs, (size_t)w.bytes) != 0) pause_ms(2);
    window_close(&w);
}

static int64_t processor_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* A thread that spun would use all of the time; the bound tells sleep from that, not fast from slow. */
CASE(idle_and_waiting_ranks_sleep, ONCE)
{
    /* An emulator, which gets more patience, counts the time that its host takes away as used. */
    const int spell_ms = job.patience > 120 ? 1500 : 300;
    window w = window_open_on(job.world, ON_MALLOC, WORD, 0);
    word_put(&w, job.next, 0, 1);
    settle(&w);
    int64_t before = processor_ms();
    if (job.rank == 0) pause_ms(spell_ms);
    barrier();
    CHECK(processor_ms() - before < spell_ms * 2 / 3);
    window_close(&w);
}

typedef struct embedder {
    rma_context *context;
    int calls;
} embedder;

static void count_and_progress(void *argument)
{
    embedder *e = argument;
    e->calls++;
    rma_progress(e->context);
}

static bool hook_has_run(void *argument)
{
    return ((embedder *)argument)->calls >= 20;
}

CASE(waits_call_the_hook_which_may_make_progress, ONCE)
{
    embedder e = {0};
    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    options.wait_hook = count_and_progress;
    options.wait_argument = &e;
    OK(rma_context_create(&options, &e.context));
    OK(rma_wait_until(e.context, NULL, -1, hook_has_run, &e));
    CHECK(hook_has_run(&e));

    rma_team *team;
    OK(team_like(job.world, e.context, &team));
    window w = window_open_on(team, ON_MALLOC, WORD, 0);
    for (int i = 0; i < 20; i++) EQUAL(word_update(&w, job.next, 0, 1, RMA_SUM), i);
    window_close(&w);
    barrier();
    OK(rma_context_destroy(e.context));
}
