/* Collectives on random teams and active sets, back to back, against values that each PE works out alone. */
#include <complex.h>

#include "suite.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define SUM(a, b) ((a) + (b))
#define PROD(a, b) ((a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))

/* Small enough for every result to be exact. A negative one tells signed types from unsigned ones. */
static int operand(int pe, int i)
{
    return pe == i % pes ? i % 7 - 3 : pe == (i + 1) % pes ? i % 3 + 2 : 1;
}

#define REDUCES(CALL, T, OP, UNIT)                                                                      \
    for (size_t count = 2; count < 100; count *= 23) {                                                  \
        T *source = area, *dest = source + count;                                                       \
        for (int i = 0; i < (int)count; i++) source[i] = (T)((T)operand(me, i) * UNIT);                 \
        CHECK(CALL(SHMEM_TEAM_WORLD, dest, source, count) == 0);                                        \
        for (int i = 0; i < (int)count; i++) {                                                          \
            T expected = (T)((T)operand(0, i) * UNIT);                                                  \
            for (int pe = 1; pe < pes; pe++) expected = (T)OP(expected, (T)((T)operand(pe, i) * UNIT)); \
            CHECK(dest[i] == expected);                                                                 \
        }                                                                                               \
    }
#define SCANS(N, T, UNIT)                                                                         \
    {                                                                                             \
        T *source = area, *dest = source + 3;                                                     \
        for (int i = 0; i < 3; i++) source[i] = (T)((T)operand(me, i) * UNIT);                    \
        CHECK(shmem_##N##_sum_inscan(SHMEM_TEAM_WORLD, dest, source, 3) == 0);                    \
        CHECK(shmem_sum_exscan(SHMEM_TEAM_WORLD, source, source, 3) == 0);                        \
        for (int i = 0; i < 3; i++) {                                                             \
            T before = 0;                                                                         \
            for (int pe = 0; pe < me; pe++) before = (T)(before + (T)((T)operand(pe, i) * UNIT)); \
            CHECK(source[i] == before && dest[i] == (T)(before + (T)((T)operand(me, i) * UNIT))); \
        }                                                                                         \
    }
#define ORDERED(N, T) \
    REDUCES(shmem_##N##_min_reduce, T, MIN, 1) REDUCES(shmem_##N##_sum_reduce, T, SUM, 1) SCANS(N, T, 1)
#define COMPLEX(N, T)       \
    SCANS(N, T, (T)(1 + I)) \
    REDUCES(shmem_##N##_sum_reduce, T, SUM, (T)(1 + I)) REDUCES(shmem_prod_reduce, T, PROD, (T)(1 + I))

static void every_type_and_op_reduces(void *area)
{
    RMA_TYPES(ORDERED)
    COMPLEXES(COMPLEX)
    REDUCES(shmem_max_reduce, double, MAX, 1)
    REDUCES(shmem_prod_reduce, short, PROD, 1)
    REDUCES(shmem_and_reduce, uint8_t, AND, 1)
    REDUCES(shmem_or_reduce, int64_t, OR, 1)
    REDUCES(shmem_xor_reduce, unsigned, XOR, 1)
}

static void rounding_is_the_same_on_all(double *values)
{
    for (size_t count = 3; count < 100; count *= 11) {
        for (size_t i = 0; i < count; i++) values[i] = 1.0 / (double)((size_t)me * 7 + i + 3);
        shmem_sum_reduce(SHMEM_TEAM_WORLD, values, values, count);
        shmem_fcollect(SHMEM_TEAM_WORLD, values + count, values, count);
        for (size_t i = 0; i < count * (size_t)pes; i++) CHECK(values[count + i] == values[i % count]);
    }
}

/* The members of a team, or if there is none, of an active set. */
typedef struct party {
    shmem_team_t team;
    int start, log_stride, size, index;
    long *sync;
} party;

#define ON(set, TEAM_CALL, SET_CALL, ...)                          \
    ((set)->team ? CHECK(TEAM_CALL((set)->team, __VA_ARGS__) == 0) \
                 : SET_CALL(__VA_ARGS__, (set)->start, (set)->log_stride, (set)->size, (set)->sync))

enum { LONGS = AREA_BYTES / sizeof(long) / 3, UNTOUCHED = -1 };
enum { BROADCAST, COLLECT, FCOLLECT, ALLTOALL, ALLTOALLS, REDUCE, INSCAN, EXSCAN, KINDS };

static long element(int member, size_t i, long salt)
{
    return salt + member * 1000003L + (long)i;
}

static size_t share_of(int member, size_t count)
{
    return count * (size_t)((member + (int)count) % 3) / 2;
}

static void one_collective(const party *set, uint64_t seed, long *source, long *dest, long *expected)
{
    size_t size = (size_t)set->size, mine = (size_t)set->index;
    size_t count = (size_t)draw_size(&seed, LONGS / 3 / set->size), used = 3 * count * size + 1, filled = 0;
    size_t to = (size_t)draw_size(&seed, 3), from = (size_t)draw_size(&seed, 3);
    long salt = draw_below(&seed, 1000000);
    int root = (int)draw_below(&seed, set->size), kind = (int)draw_below(&seed, set->team ? KINDS : INSCAN);
    for (size_t i = 0; i < used; i++)
        source[i] = element(set->index, i, salt), dest[i] = expected[i] = UNTOUCHED;
    switch (kind) {
    case BROADCAST:
        ON(set, shmem_broadcast, shmem_broadcast64, dest, source, count, root);
        for (size_t i = 0; i < count && (set->team || set->index != root); i++)
            expected[i] = element(root, i, salt);
        break;
    case COLLECT:
    case FCOLLECT:
        if (kind == COLLECT)
            ON(set, shmem_collect, shmem_collect64, dest, source, share_of(set->index, count));
        if (kind == FCOLLECT) ON(set, shmem_fcollect, shmem_fcollect64, dest, source, count);
        for (int member = 0; member < set->size; member++)
            for (size_t i = 0; i < (kind == COLLECT ? share_of(member, count) : count); i++)
                expected[filled++] = element(member, i, salt);
        break;
    case ALLTOALL:
    case ALLTOALLS:
        if (kind == ALLTOALL) to = from = 1, ON(set, shmem_alltoall, shmem_alltoall64, dest, source, count);
        if (kind == ALLTOALLS)
            ON(set, shmem_alltoalls, shmem_alltoalls64, dest, source, (long)to, (long)from, count);
        for (size_t i = 0; i < size * count; i++)
            expected[i * to] = element((int)(i / count), (mine * count + i % count) * from, salt);
        break;
    default:
        if (root % 2) source = memcpy(dest, source, count * sizeof *dest);
        if (kind == INSCAN)
            shmem_sum_inscan(set->team, dest, source, count);
        else if (kind == EXSCAN)
            shmem_long_sum_exscan(set->team, dest, source, count);
        else if (set->team)
            shmem_sum_reduce(set->team, dest, source, count);
        else
            shmem_long_sum_to_all(dest, source, (int)count, set->start, set->log_stride, set->size,
                                  dest + LONGS, set->sync);
        for (size_t i = 0; i < count; i++) {
            expected[i] = 0;
            for (int member = 0; member < (kind == REDUCE ? set->size : set->index + (kind == INSCAN));
                 member++)
                expected[i] += element(member, i, salt);
        }
    }
    CHECK(memcmp(dest, expected, used * sizeof *dest) == 0);
}

static void random_collectives_match_a_model(long *area)
{
    long *expected = malloc((LONGS + 1) * sizeof *expected),
         *syncs = area + AREA_BYTES / sizeof(long) - 2 * SHMEM_SYNC_SIZE - 1;
    uint64_t seed = 11;
    for (int turn = 0; turn < 2 + repeats / 10; turn++) {
        party set = {.size = pes, .sync = syncs};
        if (turn >= 2) {
            set.start = (int)draw_below(&seed, (pes + 1) / 2);
            set.log_stride = draw_below(&seed, 3) == 0;
            set.size = (int)MAX(1, ((pes - set.start - 1) >> set.log_stride) + 1 - turn / 2 % 2);
        }
        shmem_team_t team;
        CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, set.start, 1 << set.log_stride, set.size, NULL, 0,
                                       &team) == 0);
        set.index = shmem_team_my_pe(team);
        set.team = turn % 2 ? team : SHMEM_TEAM_INVALID;
        for (int i = 0; i < 24; i++) {
            uint64_t choice = draw_word(&seed);
            if (set.index < 0) continue;
            one_collective(&set, choice, area, area + LONGS + 1, expected);
            for (int j = 0; j < SHMEM_SYNC_SIZE; j++) CHECK(syncs[j] == SHMEM_SYNC_VALUE);
            if (!set.team) shmem_barrier(set.start, set.log_stride, set.size, syncs + SHMEM_SYNC_SIZE);
        }
        shmem_team_destroy(team);
        shmem_barrier_all();
    }
    free(expected);
}

static void barriers_wait_for_all(long *arrivals)
{
    long *sync = arrivals + 1;
    for (long turn = 1; turn <= 2 * repeats; turn++) {
        shmem_atomic_inc(arrivals, pes - 1);
        switch (turn / 8 % 4) {
        case 0: shmem_barrier_all(); break;
        case 1: shmem_barrier(0, 0, pes, sync); break;
        case 2: shmem_quiet(), shmem_sync(SHMEM_TEAM_WORLD); break;
        default: shmem_quiet(), shmem_sync(0, 0, pes, sync);
        }
        CHECK(shmem_atomic_fetch(arrivals, pes - 1) >= turn * pes);
    }
}

static void a_psync_serves_calls_back_to_back(long *area)
{
    long *sync = area, *work = sync + SHMEM_SYNC_SIZE, *mine = work + 1, *results = mine + 1;
    for (long turn = 1; turn <= 2L * repeats; turn++) {
        *mine = turn + me;
        if (turn % 5) {
            shmem_long_sum_to_all(results, mine, 1, 0, 0, pes, work, sync);
            CHECK(*results == turn * pes + pes * (pes - 1) / 2);
        } else {
            shmem_fcollect64(results, mine, 1, 0, 0, pes, sync);
            for (int pe = 0; pe < pes; pe++) CHECK(results[pe] == turn + pe);
        }
    }
}

/* One PE's source is private, so none may read in place. Then a source overlaps its own PE's part of the
 * result. */
static void long_arrays_need_not_be_symmetric_or_apart(long *area)
{
    const size_t count = LONGS / (size_t)pes;
    long *private = malloc(count * sizeof *private), *dest = area + LONGS;
    for (int turn = 0; turn < 2; turn++) {
        long *source = turn ? dest : me == pes - 1 ? private : area;
        for (size_t i = 0; i < count; i++) source[i] = element(me, i, turn);
        shmem_fcollect(SHMEM_TEAM_WORLD, dest, source, count);
        for (size_t i = 0; i < count * (size_t)pes; i++)
            CHECK(dest[i] == element((int)(i / count), i % count, turn));
    }
    free(private);
}

void test_collectives(void *area)
{
    every_type_and_op_reduces(area);
    rounding_is_the_same_on_all(area);
    random_collectives_match_a_model(cleared(area));
    long_arrays_need_not_be_symmetric_or_apart(cleared(area));
    barriers_wait_for_all(cleared(area));
    a_psync_serves_calls_back_to_back(cleared(area));
}
