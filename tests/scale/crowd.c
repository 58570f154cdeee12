/* Far more ranks than cores, all at the same targets. */
#include "scale.h"

#include <sys/resource.h>

/* Adds one to word 0 of rank 0 with a get and a put, and notes the caller's rank at the old count. */
static void sign_in(const window *w)
{
    OK(rma_lock(w->win, 0, RMA_LOCK_EXCLUSIVE));
    uint64_t count = word_get(w, 0, 0);
    OK(rma_put(AT(*w, 0, (1 + (int64_t)count) * WORD), &(uint64_t){(uint64_t)job.rank}, WORD));
    word_put(w, 0, 0, count + 1);
    OK(rma_unlock(w->win, 0));
}

CASE(a_lock_that_all_ranks_want_loses_no_update, EACH_FLAVOUR)
{
    enum { EACH = 4 };
    window w = window_open((1 + (int64_t)EACH * job.size) * WORD);
    for (int i = 0; i < EACH; i++) sign_in(&w);
    barrier();
    if (job.rank == 0) {
        EQUAL(w.words[0], EACH * job.size);
        int *times = zeroes(job.size * (int64_t)sizeof *times);
        for (int i = 0; i < EACH * job.size; i++) times[w.words[1 + i] % (uint64_t)job.size]++;
        for (int rank = 0; rank < job.size; rank++) EQUAL(times[rank], EACH);
    }
    window_close(&w);
}

typedef struct queue_length {
    const rma_win *win;
    uint32_t tickets;
} queue_length;

static bool has_queued(void *argument)
{
    const queue_length *awaited = argument;
    return inside_lock_tickets(awaited->win) == awaited->tickets;
}

/* Rank 0 holds the lock, and lets the others ask for it one by one, in a shuffled order. */
CASE(exclusive_lockers_are_served_in_the_order_that_they_came, EACH_FLAVOUR)
{
    window w = window_open(job.size * WORD), calls = window_open_on(job.world, ALLOCATED, WORD, 0);
    int *order = zeroes(job.size * (int64_t)sizeof *order);
    uint64_t state = seeded(0);
    for (int i = 1; i < job.size; i++) {
        int other = 1 + (int)draw_below(&state, i);
        order[i] = order[other];
        order[other] = i;
    }
    if (job.rank == 0) {
        OK(rma_lock(w.win, 0, RMA_LOCK_EXCLUSIVE));
        for (int i = 1; i < job.size; i++) {
            word_update(&calls, order[i], 0, 1, RMA_REPLACE);
            OK(rma_wait_until(job.context, NULL, -1, has_queued, &(queue_length){w.win, (uint32_t)i}));
        }
        OK(rma_unlock(w.win, 0));
    } else {
        OK(rma_wait_signal(calls.win, 0, RMA_EQ, 1, NULL));
        sign_in(&w);
    }
    barrier();
    for (int i = 1; i < job.size && job.rank == 0; i++) EQUAL(w.words[i], order[i]);
    window_close(&calls);
    window_close(&w);
}

/* Rank r adds (r + 1) * (i + 1) to word i of every rank: as one array, and word 0 once more alone. */
CASE(every_rank_accumulates_into_every_other, EACH_FLAVOUR)
{
    enum { WORDS = 32, PASSES = 2 };
    window w = window_open(WORDS * WORD);
    uint64_t mine[WORDS];
    for (int i = 0; i < WORDS; i++) mine[i] = (uint64_t)(job.rank + 1) * (uint64_t)(i + 1);
    for (int step = 0; step < PASSES * job.size; step++) {
        int rank = (job.rank + step) % job.size;
        OK(rma_accumulate(AT(w, rank, 0), mine, WORDS, RMA_UINT64, RMA_SUM));
        OK(rma_accumulate(AT(w, rank, 0), mine, 1, RMA_UINT64, RMA_SUM));
    }
    settle(&w);
    for (int i = 0; i < WORDS; i++)
        EQUAL(w.words[i], (int64_t)PASSES * job.size * (job.size + 1) / 2 * (i ? i + 1 : 2));
    window_close(&w);
}

CASE(the_limit_on_descriptors_grows_with_the_ranks_on_other_nodes, ONCE)
{
    enum { LOW = 100 };
    struct rlimit before, after;
    rma_team *team;
    EQUAL(getrlimit(RLIMIT_NOFILE, &before), 0);
    NEEDS(!job.one_node && job.size >= 8 && before.rlim_max >= 1024);
    EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LOW, before.rlim_max}), 0);
    OK(team_like(job.world, job.context, &team));
    EQUAL(getrlimit(RLIMIT_NOFILE, &after), 0);
    CHECK(after.rlim_cur > LOW);
    rma_team_free(team);
    EQUAL(setrlimit(RLIMIT_NOFILE, &before), 0);
}
