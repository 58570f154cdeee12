/* Threads work at once, each with a context and a team of its own, and share the default context. */
#include <pthread.h>

#include "suite.h"

enum { THREADS = 3 };

typedef struct worker {
    pthread_t thread;
    shmem_team_t team;
    long *words, *counter;
} worker;

static void *work(void *argument)
{
    const worker *self = argument;
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(self->team, SHMEM_CTX_PRIVATE, &ctx) == 0);
    for (long turn = 1; turn <= repeats / 2; turn++) {
        shmem_atomic_inc(self->counter, 0);
        shmem_p(ctx, self->words, turn * me, right);
        shmem_ctx_quiet(ctx);
        shmem_team_sync(self->team);
        CHECK(shmem_g(self->words, me) == turn * left);
        shmem_sum_reduce(self->team, self->words + 1, self->words, 1);
        CHECK(self->words[1] == turn * pes * (pes - 1) / 2);
    }
    shmem_ctx_destroy(ctx);
    return NULL;
}

void test_threads(void *area)
{
    worker workers[THREADS];
    long *counter = area;
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.words = counter + 8 * (i + 1), .counter = counter};
        CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &workers[i].team) == 0);
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(workers[i].thread, NULL) == 0);
    for (int i = 0; i < THREADS; i++) shmem_team_destroy(workers[i].team);
    shmem_barrier_all();
    CHECK(me != 0 || *counter == (long)THREADS * (repeats / 2) * pes);
}
