/* Every atomic routine on every type, and sums that all PEs contend for. */
#include "suite.h"

/* The word's neighbours must stay 0, also when the sum wraps. */
#define STANDARD(N, T)                                                                       \
    static void N##_words_update(T *word, shmem_ctx_t ctx)                                   \
    {                                                                                        \
        const T top = (T)((uint64_t)1 << (8 * sizeof(T) - 2));                               \
        T old[8] = {0};                                                                      \
        shmem_##N##_atomic_set(word, (T)-1, right);                                          \
        shmem_fence();                                                                       \
        CHECK(shmem_##N##_atomic_fetch_inc(word, right) == (T)-1);                           \
        CHECK(shmem_atomic_fetch_add(ctx, word, top + 6, right) == 0);                       \
        CHECK(shmem_ctx_##N##_atomic_fetch_or(ctx, word, 3, right) == top + 6);              \
        CHECK(shmem_##N##_atomic_fetch_xor(word, 9, right) == top + 7);                      \
        CHECK(shmem_atomic_fetch_and(word, top + 5, right) == top + 14);                     \
        CHECK(shmem_##N##_atomic_compare_swap(word, 4, 1, right) == top + 4);                \
        CHECK(shmem_atomic_compare_swap(word, top + 4, (T)-2, right) == top + 4);            \
        CHECK(shmem_##N##_atomic_swap(word, 10, right) == (T)-2);                            \
        IN_TURN(shmem_##N##_atomic_inc(word, right));                                        \
        IN_TURN(shmem_##N##_atomic_add(word, 3, right));                                     \
        IN_TURN(shmem_##N##_atomic_or(word, 3, right));                                      \
        IN_TURN(shmem_##N##_atomic_xor(word, 17, right));                                    \
        IN_TURN(shmem_##N##_atomic_and(word, 21, right));                                    \
        IN_TURN(shmem_##N##_atomic_fetch_inc_nbi(old, word, right));                         \
        IN_TURN(shmem_##N##_atomic_fetch_add_nbi(old + 1, word, 3, right));                  \
        IN_TURN(shmem_##N##_atomic_fetch_or_nbi(old + 2, word, 9, right));                   \
        IN_TURN(shmem_##N##_atomic_fetch_xor_nbi(old + 3, word, 3, right));                  \
        IN_TURN(shmem_##N##_atomic_fetch_and_nbi(old + 4, word, 11, right));                 \
        IN_TURN(shmem_##N##_atomic_compare_swap_nbi(old + 5, word, 10, 40, right));          \
        IN_TURN(shmem_##N##_atomic_swap_nbi(old + 6, word, 0, right));                       \
        CHECK(memcmp(old, (T[]){20, 21, 24, 25, 26, 10, 40, 0}, sizeof old) == 0);           \
        CHECK(!shmem_atomic_fetch(word - 1, right) && !shmem_atomic_fetch(word + 1, right)); \
    }
#define IN_TURN(call) call, shmem_quiet()
AMO_TYPES(STANDARD)

#define FLOATING(N, T)                                                    \
    static void N##_words_update(T *word, shmem_ctx_t ctx)                \
    {                                                                     \
        T old = 0;                                                        \
        shmem_atomic_set(ctx, word, (T)-0.375, right);                    \
        shmem_ctx_fence(ctx);                                             \
        CHECK(shmem_atomic_swap(ctx, word, (T)1e20, right) == (T)-0.375); \
        IN_TURN(shmem_atomic_fetch_nbi(&old, word, right));               \
        CHECK(old == (T)1e20 && shmem_swap(word, 0, right) == old);       \
    }
FLOATS(FLOATING)

static void old_names_update(long *word)
{
    IN_TURN(shmem_set(word, 5, right));
    IN_TURN(shmem_inc(word, right));
    IN_TURN(shmem_long_add(word, 4, right));
    CHECK(shmem_finc(word, right) == 10 && shmem_fadd(word, 2, right) == 11);
    CHECK(shmem_cswap(word, 13, 20, right) == 13 && shmem_fetch(word, right) == 20);
}

static void no_update_is_lost(long *words)
{
    long *tickets = words, *sum = words + 1, *swapped = words + 2, *drawn = words + 3, mine = 0;
    long turns = 5L * repeats, total = turns * pes;
    for (long turn = 0; turn < turns; turn++) {
        mine += shmem_atomic_fetch_inc(tickets, 0);
        shmem_atomic_add(sum, 3, 0);
        shmem_atomic_fetch_add(sum, -1, 0);
        for (long guess = 0, seen; (seen = shmem_atomic_compare_swap(swapped, guess, guess + 1, 0)) != guess;)
            guess = seen;
    }
    shmem_atomic_add(drawn, mine, 0);
    shmem_barrier_all();
    CHECK(me != 0 ||
          (*tickets == total && *sum == 2 * total && *swapped == total && *drawn == total * (total - 1) / 2));
}

void test_atomics(void *area)
{
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(0, &ctx) == 0);
#define CALL(N, T) N##_words_update((T *)area + 1, ctx);
    AMO_TYPES(CALL)
    FLOATS(CALL)
    shmem_ctx_destroy(ctx);
    old_names_update(area);
    no_update_is_lost(cleared(area));
}
