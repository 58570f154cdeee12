/* Put and get in every form, against a private model of the target's memory. */
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

/* Each call moves its own elements, and the gaps between them must stay 0. */
#define TYPED(N, T)                                                                                  \
    static void N##_elements_move(void *area, shmem_ctx_t ctx)                                       \
    {                                                                                                \
        uint64_t *signal = area;                                                                     \
        T *words = (T *)(signal + 2), given[] = {1, 2, 3, (T)(me % 100)}, got[8] = {0};              \
        const T expected[] = {1, 0, 2, 3, 0, 3, 0, 1, 0, 3, 0, (T)(left % 100), 0, 1, 2, 0};         \
        shmem_##N##_p(words, 1, right);                                                              \
        shmem_put(ctx, words + 2, given + 1, 2, right);                                              \
        shmem_ctx_##N##_put_nbi(ctx, words + 5, given + 2, 1, right);                                \
        shmem_iput(words + 7, given, 2, 2, 2, right);                                                \
        shmem_p(ctx, words + 11, given[3], right);                                                   \
        shmem_##N##_put_signal(words + 13, given, 2, signal, 7, SHMEM_SIGNAL_SET, right);            \
        shmem_ctx_quiet(ctx);                                                                        \
        shmem_barrier_all();                                                                         \
        for (int i = 0; i < 16; i++) CHECK(words[i] == expected[i]);                                 \
        CHECK(shmem_signal_fetch(signal) == 7 && shmem_g((const T *)words + 11, right) == given[3]); \
        shmem_##N##_get(got, words + 2, 2, right);                                                   \
        shmem_ctx_##N##_iget(ctx, got + 3, words + 5, 2, 2, 2, right);                               \
        shmem_get_nbi(got + 7, words + 14, 1, right);                                                \
        shmem_barrier_all();                                                                         \
        for (int i = 0; i < 8; i++) CHECK(got[i] == (T) "\2\3\0\3\0\1\0\2"[i]);                      \
        shmem_ibget(ctx, got, words + 2, 4, 11, 2, 2, right);                                        \
        for (int i = 0; i < 8; i++) CHECK(got[i] == (T) "\2\3\0\3\1\2\0\2"[i]);                      \
        shmem_sync_all();                                                                            \
        shmem_##N##_ibput(words, got, 3, 4, 2, 2, right);                                            \
        shmem_barrier_all();                                                                         \
        for (int i = 0; i < 6; i++) CHECK(words[i] == (T) "\2\3\2\1\2\3"[i]);                        \
        memset(area, 0, 16 + sizeof expected);                                                       \
        shmem_sync_all();                                                                            \
    }
RMA_TYPES(TYPED)

typedef void contiguous_call(void *, const void *, size_t, int);
typedef void strided_call(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, int);
typedef void blocks_call(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, size_t, int);
#define SIZED(BITS)                            \
    {BITS / 8,                                 \
     {shmem_put##BITS, shmem_put##BITS##_nbi}, \
     {shmem_get##BITS, shmem_get##BITS##_nbi}, \
     shmem_iput##BITS,                         \
     shmem_iget##BITS,                         \
     shmem_ibput##BITS,                        \
     shmem_ibget##BITS},
static const struct sized {
    int64_t size;
    contiguous_call *put[2], *get[2];
    strided_call *iput, *iget;
    blocks_call *ibput, *ibget;
} by_size[] = {SIZED(8) SIZED(16) SIZED(32) SIZED(64) SIZED(128)};

/* Where the first of `count` blocks may lie. */
static int64_t draw_first(uint64_t *seed, int64_t count, int64_t stride, int64_t block, int64_t size)
{
    int64_t reach = (count - 1) * llabs(stride);
    return (draw_below(seed, AREA_BYTES / size - reach - block + 1) + (stride < 0 ? reach : 0)) * size;
}

static void random_transfers_match_a_model(char *area)
{
    static const int64_t steps[] = {1, 2, 3, 7, -1, -3};
    char *there = calloc(3, AREA_BYTES), *here = there + AREA_BYTES, *buffer = here + AREA_BYTES;
    uint64_t seed = (uint64_t)me;
    draw_bytes(&seed, here, AREA_BYTES);
    memcpy(buffer, here, AREA_BYTES);
    for (int turn = 0; turn < 3 * repeats; turn++) {
        const struct sized *calls = &by_size[draw_below(&seed, 5)];
        bool strided = draw_below(&seed, 2), put = draw_below(&seed, 2), later = draw_below(&seed, 2);
        int64_t block = strided && draw_below(&seed, 2) ? draw_size(&seed, 300) : 1;
        int64_t size = calls->size, count = draw_size(&seed, AREA_BYTES / size / block / (strided ? 8 : 1));
        int64_t far_step = strided ? block * steps[draw_below(&seed, 6)] : 1,
                near_step = strided ? block * steps[draw_below(&seed, 6)] : 1;
        if (block > 1 && far_step > 0) far_step++;
        int64_t far = draw_first(&seed, count, far_step, block, size),
                near = draw_first(&seed, count, near_step, block, size);
        if (block > 1 && put)
            calls->ibput(area + far, buffer + near, far_step, near_step, (size_t)block, (size_t)count, right);
        if (block > 1 && !put)
            calls->ibget(buffer + near, area + far, near_step, far_step, (size_t)block, (size_t)count, right);
        if (strided && block == 1 && put)
            calls->iput(area + far, buffer + near, far_step, near_step, (size_t)count, right);
        if (strided && block == 1 && !put)
            calls->iget(buffer + near, area + far, near_step, far_step, (size_t)count, right);
        if (!strided && put) calls->put[later](area + far, buffer + near, (size_t)count, right);
        if (!strided && !put) calls->get[later](buffer + near, area + far, (size_t)count, right);
        if (later) shmem_pe_quiet(&right, 1);
        for (int64_t i = 0; i < count; i++) {
            char *remote = there + far + i * far_step * size, *local = here + near + i * near_step * size;
            memcpy(put ? remote : local, put ? local : remote, (size_t)(block * size));
        }
        CHECK(memcmp(buffer, here, AREA_BYTES) == 0);
        draw_bytes(&seed, buffer + near,
                   size); /* the buffer is free, although the put may not have arrived */
        memcpy(here + near, buffer + near, (size_t)size);
        shmem_quiet();
    }
    shmem_getmem(buffer, area, AREA_BYTES, right);
    CHECK(memcmp(buffer, there, AREA_BYTES) == 0);
    free(there);
}

/* The flag and the data may lie in different windows, and so travel by different routes. */
static void data_arrives_before_its_flag(char *area, uint64_t *flag)
{
    char *block = malloc(AREA_BYTES);
    uint64_t seed = 5;
    *flag = 0;
    shmem_barrier_all();
    for (uint64_t turn = 1; turn <= (uint64_t)repeats; turn++) {
        size_t bytes = (size_t)draw_size(&seed, AREA_BYTES);
        memset(block, (int)turn, bytes);
        switch (turn % 4) {
        case 0: shmem_putmem_signal(area, block, bytes, flag, 1, SHMEM_SIGNAL_ADD, right); break;
        case 1: shmem_putmem_signal_nbi(area, block, bytes, flag, turn, SHMEM_SIGNAL_SET, right); break;
        default:
            shmem_putmem_nbi(area, block, bytes, right);
            shmem_fence();
            if (turn % 8 == 2) shmem_signal_add(flag, 1, right);
            if (turn % 8 == 3) shmem_signal_set(SHMEM_CTX_DEFAULT, flag, turn, right);
            if (turn % 8 > 3) (turn % 2 ? shmem_uint64_p : shmem_uint64_atomic_set)(flag, turn, right);
        }
        CHECK(shmem_signal_wait_until(flag, SHMEM_CMP_GE, turn) == turn);
        CHECK(memcmp(area, block, bytes) == 0);
        shmem_barrier_all();
    }
    free(block);
}

/* The team's PEs are the world's in reverse. A sync completes nothing. */
static void a_quiet_of_some_pes_completes_a_session(uint64_t *words)
{
    enum { BURST = 100 };
    shmem_team_t reversed;
    shmem_ctx_t ctx;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, NULL, 0, &reversed) == 0);
    CHECK(shmem_team_create_ctx(reversed, 0, &ctx) == 0);
    const int targets[] = {pes - 1 - right, pes - 1 - left};
    uint64_t got = 0;
    words[2] = (uint64_t)me + 1;
    shmem_barrier_all();
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, &(shmem_ctx_session_config_t){BURST},
                            SHMEM_CTX_SESSION_TOTAL_OPS);
    for (int i = 0; i < BURST; i++) shmem_signal_add(ctx, &words[i % 2], 3, targets[i % 2]);
    shmem_ctx_session_stop(ctx);
    shmem_get_nbi(ctx, &got, &words[2], 1, targets[1]);
    shmem_ctx_pe_quiet(ctx, targets, 2);
    CHECK(got == (uint64_t)left + 1);
    shmem_pe_quiet(NULL, 0);
    shmem_sync_all();
    CHECK(words[0] == 3 * BURST / 2 && words[1] == 3 * BURST / 2);
    shmem_team_destroy(reversed);
}

static void pointers_reach_what_puts_reach(int *word)
{
    static const int constant[] = {4, 5, 6};
    int private = 0;
    *word = me;
    shmem_barrier_all();
    for (int pe = 0; pe < pes; pe++) {
        const int *pointer = shmem_ptr(word, pe);
        CHECK(shmem_pe_accessible(pe) && shmem_addr_accessible(word, pe) &&
              (pointer ? *pointer == pe : pe != me));
        CHECK(!shmem_addr_accessible(&private, pe) && !shmem_ptr(&private, pe));
        CHECK(shmem_int_g(&constant[1], pe) == 5);
    }
    CHECK(!shmem_pe_accessible(pes) && !shmem_pe_accessible(-1) && !shmem_ptr(word, pes));
    shmem_putmem(NULL, NULL, 0, right);
    shmem_int_iget(NULL, NULL, 1, 1, 0, right);
}

static void a_child_has_its_own_variables(void)
{
    static volatile int variable = 1;
    pid_t child = fork();
    if (child == 0) _exit(variable = 2);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 2 && variable == 1);
}

void test_transfers(void *area)
{
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
#define CALL(N, T) N##_elements_move(area, ctx);
    RMA_TYPES(CALL)
    shmem_ctx_destroy(ctx);
    random_transfers_match_a_model(cleared(area));

    static uint64_t static_flag;
    uint64_t *heap_flag = shmem_malloc_with_hints(sizeof *heap_flag, SHMEM_MALLOC_SIGNAL_REMOTE);
    data_arrives_before_its_flag(area, &static_flag);
    data_arrives_before_its_flag(area, heap_flag);
    shmem_free(heap_flag);
    a_quiet_of_some_pes_completes_a_session(cleared(area));
    pointers_reach_what_puts_reach(cleared(area));
    a_child_has_its_own_variables();
}
