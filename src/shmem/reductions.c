/* The reductions, on the kernels of librma's op table. */

#include "active_set.h"
#include "team.h"
#include "transfer.h"

enum { CHUNK_BYTES = 1 << 20 }; /* of a partner's array at a time, where it is not mapped */

typedef struct reduction {
    const group *of;
    char *array;
    size_t size;
    rma_type type;
    rma_op op;
} reduction;

/* Elements of the array. */
typedef struct slice {
    size_t first, count;
} slice;

/* Combines a slice of a member's array into this PE's. */
static void absorb(const reduction *work, int member, slice part)
{
    if (!part.count) return;
    char *mine = work->array + part.first * work->size;
    size_t left = part.count * work->size;
    int pe = group_pe(work->of, member);
    const char *mapped = place_pointer(place_of(SHMEM_CTX_DEFAULT, mine, left, pe));
    if (mapped) {
        must(rma_reduce_local(mine, mapped, (int64_t)part.count, work->type, work->op));
        return;
    }
    char *chunk = malloc(left < CHUNK_BYTES ? left : CHUNK_BYTES);
    if (!chunk) job_fail("out of memory");
    for (size_t bytes; left; left -= bytes, mine += bytes) {
        bytes = left < CHUNK_BYTES ? left : CHUNK_BYTES;
        transfer_get(SHMEM_CTX_DEFAULT, chunk, mine, bytes, pe, BLOCKING);
        must(rma_reduce_local(mine, chunk, (int64_t)(bytes / work->size), work->type, work->op));
    }
    free(chunk);
}

static void send(const reduction *work, int member, int round, slice part)
{
    char *start = work->array + part.first * work->size;
    group_signal(work->of, member, round, PAIR, start, start, part.count * work->size);
}

/* Recursive halving leaves each player with one finished slice, and doubling spreads the slices
 * (Rabenseifner). It works in place: a player reads the half that it keeps from a partner that has given that
 * half up. */
static void reduce_large(const reduction *work, size_t count)
{
    const group *of = work->of;
    const slice nothing = {0, 0};
    slice kept[MOST_ROUNDS] = {{0, count}};
    pairing folded = pairing_of(of);
    if (folded.player < 0) {
        send(work, of->me - 1, 0, nothing);
        group_await(of, of->me - 1, 0, PAIR);
        return;
    }
    if (folded.paired) {
        group_await(of, of->me + 1, 0, PAIR);
        absorb(work, of->me + 1, kept[0]);
    }
    for (int round = 1; round <= folded.last; round++) {
        int partner = pairing_partner(folded, round);
        slice whole = kept[round - 1];
        size_t half = whole.count / 2;
        kept[round] =
            of->me < partner ? (slice){whole.first, half} : (slice){whole.first + half, whole.count - half};
        send(work, partner, round, nothing);
        group_await(of, partner, round, PAIR);
        absorb(work, partner, kept[round]);
    }
    for (int round = folded.last; round; round--) {
        send(work, pairing_partner(folded, round), round, kept[round]);
        group_await(of, pairing_partner(folded, round), round, PAIR);
    }
    if (folded.paired) send(work, of->me + 1, 0, kept[0]);
}

static __attribute__((noinline)) int reduce(const group *of, void *dest, const void *source, size_t count,
                                            size_t size, rma_type type, rma_op op)
{
    size_t bytes = bytes_of(count, size);
    if (!bytes) return 0;
    segment_of(dest, bytes);
    if (dest != source) memmove(dest, source, bytes);
    if (bytes <= LETTER_BYTES)
        group_reduce_small(of, dest, count, size, type, op);
    else
        reduce_large(&(reduction){of, dest, size, type, op}, count);
    return 0;
}

static size_t count_of(int nreduce)
{
    if (nreduce < 0) job_fail("a reduction cannot have %d elements", nreduce);
    return (size_t)nreduce;
}

/* clang-format off */
#define BY_SIZE(T, PREFIX) (sizeof(T) == 1 ? PREFIX##8 : sizeof(T) == 2 ? PREFIX##16 : sizeof(T) == 4 ? PREFIX##32 : PREFIX##64)
#define TYPE_OF(T) _Generic((T)0, \
    float: RMA_FLOAT, double: RMA_DOUBLE, long double: RMA_LONG_DOUBLE, \
    float _Complex: RMA_COMPLEX_FLOAT32, double _Complex: RMA_COMPLEX_FLOAT64, \
    default: (long double)(T)-1 < 0 ? BY_SIZE(T, RMA_INT) : BY_SIZE(T, RMA_UINT))

#define REDUCTION(NAME, T, OP) \
    ROUTINE(int, NAME##_reduce, shmem_team_t team, T *dest, const T *source, size_t nreduce) \
        { return reduce(&team_of(team)->group, dest, source, nreduce, sizeof(T), TYPE_OF(T), OP); } \
    ROUTINE(void, NAME##_to_all, T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, int PE_size, \
            T *pWrk __attribute__((unused)), long *pSync) \
        { group set = active_set_group(PE_start, logPE_stride, PE_size, pSync); \
          reduce(&set, dest, source, count_of(nreduce), sizeof(T), TYPE_OF(T), OP); }
#define BITWISE(N, T, A)    REDUCTION(N##_and, T, RMA_BAND) REDUCTION(N##_or, T, RMA_BOR) REDUCTION(N##_xor, T, RMA_BXOR)
#define EXTREMES(N, T, A)   REDUCTION(N##_min, T, RMA_MIN)  REDUCTION(N##_max, T, RMA_MAX)
#define ARITHMETIC(N, T, A) REDUCTION(N##_sum, T, RMA_SUM)  REDUCTION(N##_prod, T, RMA_PROD)

SHMEM_INTEGERS_(BITWISE, )
SHMEM_INTEGER_ALIASES_(BITWISE, )
SHMEM_RMA_TYPES_(EXTREMES, )
SHMEM_RMA_TYPES_(ARITHMETIC, )
SHMEM_COMPLEXES_(ARITHMETIC, )
/* clang-format on */
