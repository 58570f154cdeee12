/* Waits and tests, against C's own comparisons. */
#include "suite.h"

#define COMPARISONS(X) X(EQ, ==) X(NE, !=) X(LT, <) X(LE, <=) X(GT, >) X(GE, >=)
#define AGREES(NAME, OPERATOR)                                                  \
    CHECK(shmem_test(word, SHMEM_CMP_##NAME, value) == (*word OPERATOR value)); \
    if (*word OPERATOR value) shmem_wait_until(word, SHMEM_CMP_##NAME, value);

#define TYPED(N, T)                                                                     \
    static void N##_words_compare(T *word)                                              \
    {                                                                                   \
        const uint64_t sign = (uint64_t)1 << (8 * sizeof(T) - 1);                       \
        T edges[] = {0, 1, (T)-1, (T)sign, (T)(sign - 1), (T)(sign >> 1)};              \
        for (int i = 0; i < 36; i++) {                                                  \
            T value = edges[i % 6];                                                     \
            *word = edges[i / 6];                                                       \
            COMPARISONS(AGREES)                                                         \
        }                                                                               \
        size_t found[6];                                                                \
        memcpy(word, edges, sizeof edges);                                              \
        word[4] = 1;                                                                    \
        CHECK(shmem_##N##_test(word, SHMEM_CMP_EQ, 0));                                 \
        CHECK(shmem_##N##_test_any_vector(word, 6, NULL, SHMEM_CMP_NE, edges) == 4);    \
        CHECK(shmem_##N##_wait_until_some(word, 6, found, NULL, SHMEM_CMP_EQ, 1) == 2); \
        CHECK(found[0] == 1 && found[1] == 4);                                          \
    }
AMO_TYPES(TYPED)
SHORTS(TYPED)

static void masks_exclude_words(int *words)
{
    int values[] = {5, 0, 5, 9}, second_out[] = {0, 1, 0, 0}, all_out[] = {1, 1, 1, -1};
    size_t found[4];
    memcpy(words, (int[]){5, 6, 5, 9}, sizeof values);
    CHECK(!shmem_test_all_vector(words, 4, NULL, SHMEM_CMP_EQ, values));
    CHECK(shmem_test_all_vector(words, 4, second_out, SHMEM_CMP_EQ, values));
    shmem_wait_until_all_vector(words, 4, second_out, SHMEM_CMP_EQ, values);
    CHECK(shmem_test_any(words, 4, second_out, SHMEM_CMP_EQ, 6) == SIZE_MAX);
    CHECK(shmem_test_some(words, 4, found, second_out, SHMEM_CMP_GT, 5) == 1 && found[0] == 3);
    CHECK(shmem_test_some_vector(words, 4, found, NULL, SHMEM_CMP_LT, values) == 0);
    CHECK(shmem_wait_until_any(words, 4, all_out, SHMEM_CMP_EQ, 0) == SIZE_MAX);
    CHECK(shmem_wait_until_some_vector(words, 4, found, all_out, SHMEM_CMP_EQ, values) == 0);
    CHECK(shmem_int_test_all(NULL, 0, NULL, SHMEM_CMP_EQ, 0));

    unsigned returned = 0;
    for (int turn = 0; turn < 200; turn++)
        returned |= 1U << shmem_wait_until_any(words, 4, NULL, SHMEM_CMP_NE, 6);
    CHECK(returned == 0xd);
}

static void waits_end_when_words_arrive(long *words)
{
    int *heard = calloc((size_t)pes, sizeof *heard);
    for (long turn = 1; turn <= repeats; turn++) {
        for (int pe = 0; pe < pes; pe++) shmem_atomic_set(words + me, turn, pe);
        memset(heard, 0, (size_t)pes * sizeof *heard);
        if (turn % 3 == 0) shmem_wait_until_all(words, (size_t)pes, NULL, SHMEM_CMP_GE, turn);
        while (turn % 3 == 1 && !shmem_test_all(words, (size_t)pes, NULL, SHMEM_CMP_GE, turn)) continue;
        for (int i = 0; turn % 3 == 2 && i < pes; i++)
            heard[shmem_wait_until_any(words, (size_t)pes, heard, SHMEM_CMP_GE, turn)] = 1;
        for (int pe = 0; pe < pes; pe++) CHECK(shmem_atomic_fetch(words + pe, me) >= turn);
    }
    free(heard);
}

void test_waits(void *area)
{
#define CALL(N, T) N##_words_compare(area);
    AMO_TYPES(CALL)
    SHORTS(CALL)
    masks_exclude_words(area);
    waits_end_when_words_arrive(cleared(area));
}
