/* The reductions and scans. Each is a call of librma's on the team. */
#include "active_set.h"
#include "segment.h"
#include "team.h"

typedef rma_status combining(rma_team *, const void *, void *, int64_t, rma_type, rma_op);

static __attribute__((noinline)) int combine(combining *call, rma_team *team, void *dest, const void *source,
                                             size_t count, size_t size, rma_type type, rma_op op)
{
    size_t bytes = bytes_of(count, size);
    if (!bytes) return 0;
    segment_of(dest, bytes);
    /* librma takes arrays that are the same or apart. */
    if (UNLIKELY((uintptr_t)dest - (uintptr_t)source + bytes - 1 < 2 * bytes - 1) && dest != source)
        source = memmove(dest, source, bytes);
    JOIN(call(team, source, dest, (int64_t)count, type, op));
    if (call == rma_exscan && rma_team_rank(team) == 0) memset(dest, 0, bytes); /* the empty sum */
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
        { return combine(rma_allreduce, team_of(team)->team, dest, source, nreduce, sizeof(T), TYPE_OF(T), OP); } \
    ROUTINE(void, NAME##_to_all, T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, int PE_size, \
            T *pWrk __attribute__((unused)), long *pSync) \
        { combine(rma_allreduce, active_set_team(PE_start, logPE_stride, PE_size, pSync), \
                  dest, source, count_of(nreduce), sizeof(T), TYPE_OF(T), OP); }
#define SCAN(NAME, T, CALL) \
    ROUTINE(int, NAME, shmem_team_t team, T *dest, const T *source, size_t nelems) \
        { return combine(CALL, team_of(team)->team, dest, source, nelems, sizeof(T), TYPE_OF(T), RMA_SUM); }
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
