/* Part of <shmem.h>: the tables of types, and the families of routines that exist for each row. */
#ifndef SHMEM_TYPED_H
#define SHMEM_TYPED_H

/* clang-format off */

/* A table calls X(TYPENAME, TYPE, A) for each row. C11 selects among the tables of distinct types; those
 * of aliases name some of the same types again. */
#define SHMEM_WORDS_(X, A) \
    X(int, int, A)           X(long, long, A)           X(longlong, long long, A) \
    X(uint, unsigned int, A) X(ulong, unsigned long, A) X(ulonglong, unsigned long long, A)
#define SHMEM_WORD_ALIASES_(X, A) \
    X(int32, int32_t, A)   X(int64, int64_t, A)   X(ptrdiff, ptrdiff_t, A) \
    X(uint32, uint32_t, A) X(uint64, uint64_t, A) X(size, size_t, A)
#define SHMEM_SHORTS_(X, A) X(short, short, A) X(ushort, unsigned short, A)
#define SHMEM_INTEGERS_(X, A) \
    X(char, char, A) X(schar, signed char, A) X(uchar, unsigned char, A) SHMEM_SHORTS_(X, A) SHMEM_WORDS_(X, A)
#define SHMEM_INTEGER_ALIASES_(X, A) \
    X(int8, int8_t, A) X(int16, int16_t, A) X(uint8, uint8_t, A) X(uint16, uint16_t, A) SHMEM_WORD_ALIASES_(X, A)
#define SHMEM_FLOATS_(X, A) X(float, float, A) X(double, double, A)
#define SHMEM_REALS_(X, A) SHMEM_INTEGERS_(X, A) SHMEM_FLOATS_(X, A) X(longdouble, long double, A)
#define SHMEM_COMPLEXES_(X, A) X(complexf, float _Complex, A) X(complexd, double _Complex, A)

#define SHMEM_RMA_TYPES_(X, A) SHMEM_REALS_(X, A) SHMEM_INTEGER_ALIASES_(X, A)
#define SHMEM_AMO_TYPES_(X, A) SHMEM_WORDS_(X, A) SHMEM_WORD_ALIASES_(X, A)
#define SHMEM_SIZES_(X) X(8) X(16) X(32) X(64) X(128)

/* shmem_NAME(...) and shmem_ctx_NAME(ctx, ...) */
#define SHMEM_WITH_CTX_(RESULT, NAME, ...) \
    SHMEM_ROUTINE_(RESULT, NAME, __VA_ARGS__) SHMEM_ROUTINE_(RESULT, ctx_##NAME, shmem_ctx_t ctx, __VA_ARGS__)

/* Put and get, as shmem_int_put, shmem_put32 and shmem_putmem */
#define SHMEM_CONTIGUOUS_(PUT, GET, T) \
    SHMEM_WITH_CTX_(void, PUT,       T *dest, const T *source, size_t nelems, int pe) \
    SHMEM_WITH_CTX_(void, PUT##_nbi, T *dest, const T *source, size_t nelems, int pe) \
    SHMEM_WITH_CTX_(void, GET,       T *dest, const T *source, size_t nelems, int pe) \
    SHMEM_WITH_CTX_(void, GET##_nbi, T *dest, const T *source, size_t nelems, int pe) \
    SHMEM_WITH_CTX_(void, PUT##_signal,     T *dest, const T *source, size_t nelems, \
                    uint64_t *sig_addr, uint64_t sig_value, int sig_op, int pe) \
    SHMEM_WITH_CTX_(void, PUT##_signal_nbi, T *dest, const T *source, size_t nelems, \
                    uint64_t *sig_addr, uint64_t sig_value, int sig_op, int pe)
#define SHMEM_STRIDED_(IPUT, IGET, T) \
    SHMEM_WITH_CTX_(void, IPUT, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe) \
    SHMEM_WITH_CTX_(void, IGET, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)
#define SHMEM_BLOCKS_(NAME, T) \
    SHMEM_WITH_CTX_(void, NAME, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, \
                    int pe)
#define SHMEM_SIGNALS_ \
    SHMEM_WITH_CTX_(void, signal_add, uint64_t *sig_addr, uint64_t signal, int pe) \
    SHMEM_WITH_CTX_(void, signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
#define SHMEM_TYPED_RMA_(N, T, A) \
    SHMEM_CONTIGUOUS_(N##_put, N##_get, T) \
    SHMEM_STRIDED_(N##_iput, N##_iget, T) SHMEM_BLOCKS_(N##_ibput, T) SHMEM_BLOCKS_(N##_ibget, T) \
    SHMEM_WITH_CTX_(void, N##_p, T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(T,    N##_g, const T *source, int pe)
#define SHMEM_SIZED_RMA_(BITS) \
    SHMEM_CONTIGUOUS_(put##BITS, get##BITS, void) SHMEM_STRIDED_(iput##BITS, iget##BITS, void) \
    SHMEM_BLOCKS_(ibput##BITS, void) SHMEM_BLOCKS_(ibget##BITS, void)

/* Atomics, as shmem_int_atomic_fetch_add */
#define SHMEM_FETCHING_(NAME, T, ...) \
    SHMEM_WITH_CTX_(T, NAME, __VA_ARGS__) SHMEM_WITH_CTX_(void, NAME##_nbi, T *fetch, __VA_ARGS__)
#define SHMEM_EXTENDED_AMO_(N, T, A) \
    SHMEM_FETCHING_(N##_atomic_fetch, T, const T *source, int pe) \
    SHMEM_FETCHING_(N##_atomic_swap,  T, T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_set, T *dest, T value, int pe)
#define SHMEM_STANDARD_AMO_(N, T, A) \
    SHMEM_FETCHING_(N##_atomic_compare_swap, T, T *dest, T cond, T value, int pe) \
    SHMEM_FETCHING_(N##_atomic_fetch_inc, T, T *dest, int pe) \
    SHMEM_FETCHING_(N##_atomic_fetch_add, T, T *dest, T value, int pe) \
    SHMEM_FETCHING_(N##_atomic_fetch_and, T, T *dest, T value, int pe) \
    SHMEM_FETCHING_(N##_atomic_fetch_or,  T, T *dest, T value, int pe) \
    SHMEM_FETCHING_(N##_atomic_fetch_xor, T, T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_inc, T *dest, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_add, T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_and, T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_or,  T *dest, T value, int pe) \
    SHMEM_WITH_CTX_(void, N##_atomic_xor, T *dest, T value, int pe)
#define SHMEM_OLD_EXTENDED_AMO_(N, T, A) \
    SHMEM_ROUTINE_(T,    N##_fetch, const T *source, int pe) \
    SHMEM_ROUTINE_(T,    N##_swap,  T *dest, T value, int pe) \
    SHMEM_ROUTINE_(void, N##_set,   T *dest, T value, int pe)
#define SHMEM_OLD_STANDARD_AMO_(N, T, A) \
    SHMEM_ROUTINE_(T,    N##_cswap, T *dest, T cond, T value, int pe) \
    SHMEM_ROUTINE_(T,    N##_finc,  T *dest, int pe) \
    SHMEM_ROUTINE_(T,    N##_fadd,  T *dest, T value, int pe) \
    SHMEM_ROUTINE_(void, N##_inc,   T *dest, int pe) \
    SHMEM_ROUTINE_(void, N##_add,   T *dest, T value, int pe)

/* Waits and tests, as shmem_int_wait_until_any and shmem_int_test_any_vector */
#define SHMEM_WITH_VECTOR_(RESULT, NAME, T, ...) \
    SHMEM_ROUTINE_(RESULT, NAME,          T *ivars, size_t nelems, __VA_ARGS__, int cmp, T cmp_value) \
    SHMEM_ROUTINE_(RESULT, NAME##_vector, T *ivars, size_t nelems, __VA_ARGS__, int cmp, const T *cmp_values)
#define SHMEM_WATCHING_(RESULT, NAME, T) \
    SHMEM_ROUTINE_(RESULT, NAME, T *ivar, int cmp, T cmp_value) \
    SHMEM_WITH_VECTOR_(RESULT, NAME##_all,  T, const int *status) \
    SHMEM_WITH_VECTOR_(size_t, NAME##_any,  T, const int *status) \
    SHMEM_WITH_VECTOR_(size_t, NAME##_some, T, size_t *indices, const int *status)
#define SHMEM_WAITS_(N, T, A) \
    SHMEM_WATCHING_(void, N##_wait_until, T) \
    SHMEM_WATCHING_(int,  N##_test, T) \
    SHMEM_ROUTINE_(void, N##_wait, T *ivar, T cmp_value)

/* Collectives, as shmem_int_broadcast, shmem_broadcastmem and shmem_broadcast32 */
#define SHMEM_COLLECTIVES_(PREFIX, SUFFIX, T) \
    SHMEM_ROUTINE_(int, PREFIX##broadcast##SUFFIX, shmem_team_t team, T *dest, const T *source, size_t nelems, \
                   int PE_root) \
    SHMEM_ROUTINE_(int, PREFIX##collect##SUFFIX,   shmem_team_t team, T *dest, const T *source, size_t nelems) \
    SHMEM_ROUTINE_(int, PREFIX##fcollect##SUFFIX,  shmem_team_t team, T *dest, const T *source, size_t nelems) \
    SHMEM_ROUTINE_(int, PREFIX##alltoall##SUFFIX,  shmem_team_t team, T *dest, const T *source, size_t nelems) \
    SHMEM_ROUTINE_(int, PREFIX##alltoalls##SUFFIX, shmem_team_t team, T *dest, const T *source, \
                   ptrdiff_t dst, ptrdiff_t sst, size_t nelems)
#define SHMEM_TYPED_COLLECTIVES_(N, T, A) SHMEM_COLLECTIVES_(N##_, , T)
#define SHMEM_ON_SET_(NAME, ...) \
    SHMEM_ROUTINE_(void, NAME, void *dest, const void *source, __VA_ARGS__, \
                   int PE_start, int logPE_stride, int PE_size, long *pSync)
#define SHMEM_OLD_COLLECTIVES_(BITS) \
    SHMEM_ON_SET_(broadcast##BITS, size_t nelems, int PE_root) \
    SHMEM_ON_SET_(collect##BITS,   size_t nelems) \
    SHMEM_ON_SET_(fcollect##BITS,  size_t nelems) \
    SHMEM_ON_SET_(alltoall##BITS,  size_t nelems) \
    SHMEM_ON_SET_(alltoalls##BITS, ptrdiff_t dst, ptrdiff_t sst, size_t nelems)

/* Reductions and scans, as shmem_int_sum_reduce, shmem_int_sum_to_all and shmem_int_sum_inscan */
#define SHMEM_REDUCTION_(NAME, T) \
    SHMEM_ROUTINE_(int,  NAME##_reduce, shmem_team_t team, T *dest, const T *source, size_t nreduce) \
    SHMEM_ROUTINE_(void, NAME##_to_all, T *dest, const T *source, int nreduce, \
                   int PE_start, int logPE_stride, int PE_size, T *pWrk, long *pSync)
#define SHMEM_BITWISE_(N, T, A) \
    SHMEM_REDUCTION_(N##_and, T) SHMEM_REDUCTION_(N##_or, T) SHMEM_REDUCTION_(N##_xor, T)
#define SHMEM_EXTREMES_(N, T, A)   SHMEM_REDUCTION_(N##_min, T) SHMEM_REDUCTION_(N##_max, T)
#define SHMEM_ARITHMETIC_(N, T, A) SHMEM_REDUCTION_(N##_sum, T) SHMEM_REDUCTION_(N##_prod, T) \
    SHMEM_ROUTINE_(int, N##_sum_inscan, shmem_team_t team, T *dest, const T *source, size_t nelems) \
    SHMEM_ROUTINE_(int, N##_sum_exscan, shmem_team_t team, T *dest, const T *source, size_t nelems)

/* Calls SHMEM_ROUTINE_(RESULT, NAME, PARAMETER...) for each routine. */
#define SHMEM_TYPED_ROUTINES_ \
    SHMEM_RMA_TYPES_(SHMEM_TYPED_RMA_, ) SHMEM_SIZES_(SHMEM_SIZED_RMA_) SHMEM_CONTIGUOUS_(putmem, getmem, void) \
    SHMEM_SIGNALS_ SHMEM_AMO_TYPES_(SHMEM_STANDARD_AMO_, ) \
    SHMEM_AMO_TYPES_(SHMEM_EXTENDED_AMO_, ) SHMEM_FLOATS_(SHMEM_EXTENDED_AMO_, ) \
    SHMEM_AMO_TYPES_(SHMEM_OLD_STANDARD_AMO_, ) \
    SHMEM_AMO_TYPES_(SHMEM_OLD_EXTENDED_AMO_, ) SHMEM_FLOATS_(SHMEM_OLD_EXTENDED_AMO_, ) \
    SHMEM_AMO_TYPES_(SHMEM_WAITS_, ) SHMEM_SHORTS_(SHMEM_WAITS_, ) \
    SHMEM_RMA_TYPES_(SHMEM_TYPED_COLLECTIVES_, ) SHMEM_COLLECTIVES_(, mem, void) \
    SHMEM_OLD_COLLECTIVES_(32) SHMEM_OLD_COLLECTIVES_(64) \
    SHMEM_INTEGERS_(SHMEM_BITWISE_, ) SHMEM_INTEGER_ALIASES_(SHMEM_BITWISE_, ) \
    SHMEM_RMA_TYPES_(SHMEM_EXTREMES_, ) \
    SHMEM_RMA_TYPES_(SHMEM_ARITHMETIC_, ) SHMEM_COMPLEXES_(SHMEM_ARITHMETIC_, )

/* clang-format on */

#endif
