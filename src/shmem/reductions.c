/* The reductions and scans. Each is a call of librma's on the team, unless it reads in place. */
#include "../copy/copy.h"
#include "active_set.h"
#include "in_place.h"
#include "segment.h"

typedef rma_status combining(rma_team *, const void *, void *, int64_t, rma_type, rma_op);

static size_t length_from(size_t start, size_t slice, size_t bytes)
{
    return start >= bytes ? 0 : bytes - start < slice ? bytes - start : slice;
}

/* Each member reduces one slice of all the arrays, and then copies the others' slices. */
static int reduce_in_place(const struct shmem_team *of, char *dest, const char *source, size_t bytes,
                           size_t size, rma_type type, rma_op op)
{
    size_t slice = (bytes / (size_t)of->size + CACHE_LINE) & -(size_t)CACHE_LINE;
    size_t start = (size_t)of->me * slice, length = length_from(start, slice, bytes);
    if (length && dest != source) copy_run(dest + start, source + start, length);
    for (int i = 1; length && i < of->size; i++)
        must(rma_reduce_local(dest + start, in_place_at(of, (of->me + i) % of->size, source + start),
                              (int64_t)(length / size), type, op));
    JOIN(rma_barrier(of->team));
    for (int i = 1; i < of->size; i++) {
        int member = (of->me + i) % of->size;
        start = (size_t)member * slice;
        length = length_from(start, slice, bytes);
        if (length) copy_run(dest + start, in_place_at(of, member, dest + start), length);
    }
    JOIN(rma_barrier(of->team));
    return 0;
}

static __attribute__((noinline)) int combine(combining *call, const struct shmem_team *of, void *dest,
                                             const void *source, size_t count, size_t size, rma_type type,
                                             rma_op op)
{
    size_t bytes = bytes_of(count, size);
    if (!bytes) return 0;
    segment_of(dest, bytes);
    /* librma takes arrays that are the same or apart. */
    if (UNLIKELY((uintptr_t)dest - (uintptr_t)source + bytes - 1 < 2 * bytes - 1) && dest != source)
        source = memmove(dest, source, bytes);
    if (call == rma_allreduce && in_place_begin(of, bytes, source, bytes, dest, dest == source ? 0 : bytes))
        return reduce_in_place(of, dest, source, bytes, size, type, op);
    JOIN(call(of->team, source, dest, (int64_t)count, type, op));
    if (call == rma_exscan && of->me == 0) memset(dest, 0, bytes); /* the empty sum */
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
        { return combine(rma_allreduce, team_of(team), dest, source, nreduce, sizeof(T), TYPE_OF(T), OP); } \
    ROUTINE(void, NAME##_to_all, T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, int PE_size, \
            T *pWrk __attribute__((unused)), long *pSync) \
        { combine(rma_allreduce, active_set_team(PE_start, logPE_stride, PE_size, pSync), \
                  dest, source, count_of(nreduce), sizeof(T), TYPE_OF(T), OP); }
#define SCAN(NAME, T, CALL) \
    ROUTINE(int, NAME, shmem_team_t team, T *dest, const T *source, size_t nelems) \
        { return combine(CALL, team_of(team), dest, source, nelems, sizeof(T), TYPE_OF(T), RMA_SUM); }
#define BITWISE(N, T, A)    REDUCTION(N##_and, T, RMA_BAND) REDUCTION(N##_or, T, RMA_BOR) REDUCTION(N##_xor, T, RMA_BXOR)
#define EXTREMES(N, T, A)   REDUCTION(N##_min, T, RMA_MIN)  REDUCTION(N##_max, T, RMA_MAX)
#define ARITHMETIC(N, T, A) REDUCTION(N##_sum, T, RMA_SUM)  REDUCTION(N##_prod, T, RMA_PROD) \
                            SCAN(N##_sum_inscan, T, rma_scan) SCAN(N##_sum_exscan, T, rma_exscan)

SHMEM_INTEGERS_(BITWISE, )
SHMEM_INTEGER_ALIASES_(BITWISE, )
SHMEM_RMA_TYPES_(EXTREMES, )
SHMEM_RMA_TYPES_(ARITHMETIC, )
SHMEM_COMPLEXES_(ARITHMETIC, )
/* clang-format on */
