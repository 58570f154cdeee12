/* Deprecated names of routines that have a newer one. */
#include "job.h"

#define UNUSED __attribute__((unused))

/* clang-format off */
ROUTINE_NAMED(void,   start_pes, int npes UNUSED)                 { if (!job.size) pshmem_init(); }
ROUTINE_NAMED(int,    _my_pe, void)                               { return pshmem_my_pe(); }
ROUTINE_NAMED(int,    _num_pes, void)                             { return pshmem_n_pes(); }
ROUTINE_NAMED(void *, shmalloc, size_t size)                      { return pshmem_malloc(size); }
ROUTINE_NAMED(void *, shmemalign, size_t alignment, size_t size)  { return pshmem_align(alignment, size); }
ROUTINE_NAMED(void *, shrealloc, void *ptr, size_t size)          { return pshmem_realloc(ptr, size); }
ROUTINE_NAMED(void,   shfree, void *ptr)                          { pshmem_free(ptr); }
ROUTINE(void, wait, long *ivar, long cmp_value)                   { pshmem_long_wait(ivar, cmp_value); }
ROUTINE(void, wait_until, long *ivar, int cmp, long cmp_value)    { pshmem_long_wait_until(ivar, cmp, cmp_value); }
ROUTINE(long, swap, long *dest, long value, int pe)               { return pshmem_long_swap(dest, value, pe); }

/* Caches are coherent, so these have nothing to do. */
ROUTINE(void, clear_cache_inv, void) {}
ROUTINE(void, set_cache_inv, void) {}
ROUTINE(void, udcflush, void) {}
ROUTINE(void, clear_cache_line_inv, void *dest UNUSED) {}
ROUTINE(void, set_cache_line_inv, void *dest UNUSED) {}
ROUTINE(void, udcflush_line, void *dest UNUSED) {}

#define EXTENDED(N, T, A) \
    ROUTINE(T,    N##_fetch, const T *source, int pe)  { return pshmem_##N##_atomic_fetch(source, pe); } \
    ROUTINE(T,    N##_swap,  T *dest, T value, int pe) { return pshmem_##N##_atomic_swap(dest, value, pe); } \
    ROUTINE(void, N##_set,   T *dest, T value, int pe) { pshmem_##N##_atomic_set(dest, value, pe); }
#define STANDARD(N, T, A) \
    ROUTINE(T,    N##_finc,  T *dest, int pe)          { return pshmem_##N##_atomic_fetch_inc(dest, pe); } \
    ROUTINE(T,    N##_fadd,  T *dest, T value, int pe) { return pshmem_##N##_atomic_fetch_add(dest, value, pe); } \
    ROUTINE(void, N##_inc,   T *dest, int pe)          { pshmem_##N##_atomic_inc(dest, pe); } \
    ROUTINE(void, N##_add,   T *dest, T value, int pe) { pshmem_##N##_atomic_add(dest, value, pe); } \
    ROUTINE(T,    N##_cswap, T *dest, T cond, T value, int pe) \
        { return pshmem_##N##_atomic_compare_swap(dest, cond, value, pe); }
#define WAIT(N, T, A) \
    ROUTINE(void, N##_wait, T *ivar, T cmp_value) { pshmem_##N##_wait_until(ivar, SHMEM_CMP_NE, cmp_value); }

SHMEM_AMO_TYPES_(STANDARD, )
SHMEM_AMO_TYPES_(EXTENDED, )
SHMEM_FLOATS_(EXTENDED, )
SHMEM_AMO_TYPES_(WAIT, )
SHMEM_SHORTS_(WAIT, )
/* clang-format on */
