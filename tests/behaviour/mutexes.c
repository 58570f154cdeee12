/* Mutexes. */
#include "harness.h"

enum { COUNTER = 1 }; /* the word after the mutex */

static rma_mutex mutex_in(const window *w, int home)
{
    return (rma_mutex){w->win, home, 0, sizeof(uint32_t)};
}

CASE(a_mutex_admits_one_rank_at_a_time, EACH_FLAVOUR)
{
    NEEDS(job.flavour < DYNAMIC);
    window w = window_open(2 * WORD);
    rma_mutex mutex = mutex_in(&w, job.size - 1);
    for (int round = 0; round < rounds(200); round++) {
        bool taken = false;
        if (round % 4 == 0) OK(rma_mutex_try_lock(&mutex, &taken));
        if (!taken) OK(rma_mutex_lock(&mutex));
        word_put(&w, 0, COUNTER, word_get(&w, 0, COUNTER) + 1);
        OK(rma_mutex_unlock(&mutex));
    }
    settle(&w);
    EQUAL(w.words[0], 0);
    EQUAL(word_get(&w, 0, COUNTER), job.size * rounds(200));
    window_close(&w);
}

/* Each rank asks once it sees the one before it at the end of the queue. */
CASE(ranks_get_a_mutex_in_the_order_in_which_they_asked, EACH_FLAVOUR)
{
    NEEDS(job.flavour < DYNAMIC);
    window w = window_open(2 * WORD);
    rma_mutex mutex = mutex_in(&w, 0);
    for (int step = 0; step < (job.rank ? 1 : 2); step++) {
        for (uint32_t last = UINT32_MAX; last != (uint32_t)(step ? job.size : job.rank); pause_ms(1)) {
            OK(rma_fetch_op(AT(w, 0, 0), NULL, &last, RMA_UINT32, RMA_NO_OP));
            OK(rma_flush(w.win, 0));
        }
        if (!step) OK(rma_mutex_lock(&mutex));
    }
    EQUAL(word_update(&w, 0, COUNTER, 1, RMA_SUM), job.rank);
    OK(rma_mutex_unlock(&mutex));
    window_close(&w);
}

CASE(misuse_of_a_mutex_is_refused, ONCE)
{
    window w = window_open_on(job.world, ALLOCATED, WORD, 0),
           dynamic = window_open_on(job.world, DYNAMIC, WORD, 0);
    rma_mutex mutex = mutex_in(&w, 0);
    bool taken;
    FAILS(RMA_ERR_SYNC, rma_mutex_unlock(&mutex));
    FAILS(RMA_ERR_FLAVOUR, rma_mutex_lock(&(rma_mutex){dynamic.win, 0, 0, 4}));
    FAILS(RMA_ERR_RANK, rma_mutex_lock(&(rma_mutex){w.win, job.size, 0, 4}));
    FAILS(RMA_ERR_RANGE, rma_mutex_lock(&(rma_mutex){w.win, 0, WORD, 4}));
    FAILS(RMA_ERR_RANGE, rma_mutex_lock(&(rma_mutex){w.win, 0, 0, WORD}));
    FAILS(RMA_ERR_ARG, rma_mutex_lock(&(rma_mutex){w.win, 0, 0, 3}));
    OK(rma_mutex_try_lock(&mutex, &taken));
    EQUAL(sum_over_ranks(taken), 1);
    if (taken) FAILS(RMA_ERR_SYNC, rma_mutex_lock(&mutex));
    if (taken) OK(rma_mutex_unlock(&mutex));
    window_close(&dynamic);
    window_close(&w);
}
