/* When the operations of contexts are complete. */
#include <pthread.h>
#include <stdatomic.h>

#include "suite.h"

enum { BARRIER_ALL, ACTIVE_SET, MALLOC, REALLOC, FREE, BARRIERS };

static void barrier(int kind)
{
    static long work[SHMEM_BARRIER_SYNC_SIZE];
    static void *block;
    if (kind == BARRIER_ALL) shmem_barrier_all();
    if (kind == ACTIVE_SET) shmem_barrier(0, 0, pes, work);
    if (kind == MALLOC) block = shmem_malloc(64);
    if (kind == REALLOC) block = shmem_realloc(block, 32);
    if (kind == FREE) shmem_free(block);
}

typedef struct bystander {
    long *counter, added;
    atomic_bool stop;
} bystander;

static void *use_contexts(void *argument)
{
    bystander *self = argument;
    for (; !self->stop && self->added < 10L * repeats; self->added++) {
        shmem_ctx_t ctx;
        CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
        shmem_atomic_inc(ctx, self->counter, right);
        shmem_ctx_destroy(ctx);
    }
    return NULL;
}

static void barriers_complete_every_context(void *area)
{
    enum { PUT, SUM, OWN, COUNTER, ADDED };
    long *words = area;
    int far = (me + pes / 2) % pes; /* a barrier's first signal would push the data ahead to the neighbour */
    shmem_ctx_t first, second;
    CHECK(shmem_ctx_create(0, &first) == 0 && shmem_ctx_create(SHMEM_CTX_PRIVATE, &second) == 0);
    bystander other = {.counter = words + COUNTER};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, use_contexts, &other) == 0);
    for (long turn = 1; turn <= BARRIERS * (repeats / 10L); turn++) {
        long got = 0;
        words[OWN] = turn * (me + 1);
        shmem_sync_all();
        shmem_p(first, words + PUT, turn, far);
        shmem_atomic_inc(second, words + SUM, left);
        shmem_get_nbi(second, &got, words + OWN, 1, far);
        barrier((int)((turn - 1) % BARRIERS));
        CHECK(words[PUT] == turn && words[SUM] == turn && got == turn * (far + 1));
        shmem_sync_all();
    }
    other.stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
    shmem_p(first, words + ADDED, other.added, right);
    shmem_barrier_all();
    CHECK(words[COUNTER] == words[ADDED]);
    shmem_ctx_destroy(first);
    shmem_ctx_destroy(second);
}

enum { LANES = 4, LANE_WORDS = 4096, MOST_FETCHES = 16 };

/* A context and its share of the neighbour's memory. It writes to the first half, counts in the word after
 * that, and reads the rest, which never changes. Only this PE touches the share, so it knows every word. */
typedef struct lane {
    shmem_ctx_t ctx;
    long *remote;
    long model[LANE_WORDS], got[LANE_WORDS];
    int written, read; /* words since the last quiet */
    long olds[MOST_FETCHES];
    int fetches;
} lane;

enum { COUNT_AT = LANE_WORDS / 2, FIXED_AT = COUNT_AT + 1 };

/* Another context looks, since this one's own order would hide a put that is still on its way. */
static void quiet_and_check(lane *on, shmem_ctx_t witness, bool looks)
{
    size_t read_bytes = (size_t)on->read * sizeof(long);
    shmem_ctx_quiet(on->ctx);
    CHECK(memcmp(on->got + FIXED_AT, on->model + FIXED_AT, read_bytes) == 0);
    memset(on->got + FIXED_AT, 0, read_bytes);
    unsigned seen = 0; /* the fetches may have taken effect in any order */
    for (int i = 0; i < on->fetches; i++) {
        long age = on->model[COUNT_AT] - on->olds[i];
        CHECK(age >= 1 && age <= on->fetches && !(seen >> age & 1));
        seen |= 1U << age;
    }
    on->written = on->read = on->fetches = 0;
    if (!looks) return;
    shmem_get(witness, on->got, on->remote, FIXED_AT, right);
    CHECK(memcmp(on->got, on->model, FIXED_AT * sizeof(long)) == 0);
}

static void take_step(lane *on, shmem_ctx_t other, uint64_t *random)
{
    int count = (int)draw_size(random, LANE_WORDS / 4), at;
    switch (draw_below(random, 6)) {
    case 0:
        at = on->written;
        if (at + count > COUNT_AT) break;
        draw_bytes(random, on->model + at, count * (int64_t)sizeof(long));
        shmem_put_nbi(on->ctx, on->remote + at, on->model + at, (size_t)count, right);
        on->written += count;
        break;
    case 1:
        at = FIXED_AT + on->read;
        if (at + count > LANE_WORDS) break;
        shmem_get_nbi(on->ctx, on->got + at, on->remote + at, (size_t)count, right);
        on->read += count;
        break;
    case 2:
        if (on->fetches == MOST_FETCHES) break;
        on->olds[on->fetches] = -1;
        shmem_atomic_fetch_inc_nbi(on->ctx, on->olds + on->fetches++, on->remote + COUNT_AT, right);
        on->model[COUNT_AT]++;
        break;
    case 3: shmem_ctx_fence(on->ctx); break;
    default: quiet_and_check(on, other, draw_below(random, 4) == 0);
    }
}

static void interleaved_contexts_match_a_model(long *area)
{
    static lane lanes[LANES];
    uint64_t random = (uint64_t)me;
    for (long i = 0; i < LANES; i++) {
        lanes[i] = (lane){.ctx = SHMEM_CTX_DEFAULT, .remote = area + i * LANE_WORDS};
        CHECK(!i || shmem_ctx_create(0, &lanes[i].ctx) == 0);
        for (long word = FIXED_AT; word < LANE_WORDS; word++) {
            lanes[i].remote[word] = (word * LANES + i) * pes + me;
            lanes[i].model[word] = (word * LANES + i) * pes + right;
        }
    }
    shmem_barrier_all();
    for (int step = 0; step < 30 * repeats; step++) {
        int64_t i = draw_below(&random, LANES);
        take_step(&lanes[i], lanes[(i + 1) % LANES].ctx, &random);
    }
    for (int i = 0; i < LANES; i++) quiet_and_check(&lanes[i], SHMEM_CTX_DEFAULT, true);
    for (int i = 1; i < LANES; i++) shmem_ctx_destroy(lanes[i].ctx);
}

void test_contexts(void *area)
{
    barriers_complete_every_context(area);
    interleaved_contexts_match_a_model(cleared(area));
}
