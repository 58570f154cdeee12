/* Part of <shmem.h>: the C11 forms, which choose a routine by the type that an argument points to. */
#ifndef SHMEM_GENERIC_H
#define SHMEM_GENERIC_H

/* clang-format off */
#define SHMEM_CASE_(N, T, SUFFIX) , T: shmem_##N##SUFFIX
#define SHMEM_CTX_CASE_(N, T, SUFFIX) , T: shmem_ctx_##N##SUFFIX
#define SHMEM_FIRST_(first, ...) (first)
#define SHMEM_SECOND_(first, second, ...) (second)
#define SHMEM_AFTER_CTX_(first, second, ...) _Generic((first), shmem_ctx_t: (second), default: (first))

/* The pointer comes first, after a team, or after an optional context. */
#define SHMEM_BY_FIRST_(TYPES, SUFFIX, ...) \
    _Generic(*SHMEM_FIRST_(__VA_ARGS__, 0) TYPES(SHMEM_CASE_, SUFFIX))(__VA_ARGS__)
#define SHMEM_BY_SECOND_(TYPES, SUFFIX, ...) \
    _Generic(*SHMEM_SECOND_(__VA_ARGS__, 0) TYPES(SHMEM_CASE_, SUFFIX))(__VA_ARGS__)
#define SHMEM_BY_CTX_(TYPES, SUFFIX, ...) \
    _Generic(SHMEM_FIRST_(__VA_ARGS__, 0), \
        shmem_ctx_t: _Generic(*SHMEM_AFTER_CTX_(__VA_ARGS__, 0) TYPES(SHMEM_CTX_CASE_, SUFFIX)), \
        default:     _Generic(*SHMEM_AFTER_CTX_(__VA_ARGS__, 0) TYPES(SHMEM_CASE_, SUFFIX)))(__VA_ARGS__)

#define SHMEM_EXTENDED_(X, A) SHMEM_WORDS_(X, A) SHMEM_FLOATS_(X, A)
#define SHMEM_WATCHED_(X, A) SHMEM_WORDS_(X, A) SHMEM_SHORTS_(X, A)
#define SHMEM_NUMBERS_(X, A) SHMEM_REALS_(X, A) SHMEM_COMPLEXES_(X, A)

#define shmem_p(...)                       SHMEM_BY_CTX_(SHMEM_REALS_, _p, __VA_ARGS__)
#define shmem_g(...)                       SHMEM_BY_CTX_(SHMEM_REALS_, _g, __VA_ARGS__)
#define shmem_put(...)                     SHMEM_BY_CTX_(SHMEM_REALS_, _put, __VA_ARGS__)
#define shmem_put_nbi(...)                 SHMEM_BY_CTX_(SHMEM_REALS_, _put_nbi, __VA_ARGS__)
#define shmem_get(...)                     SHMEM_BY_CTX_(SHMEM_REALS_, _get, __VA_ARGS__)
#define shmem_get_nbi(...)                 SHMEM_BY_CTX_(SHMEM_REALS_, _get_nbi, __VA_ARGS__)
#define shmem_iput(...)                    SHMEM_BY_CTX_(SHMEM_REALS_, _iput, __VA_ARGS__)
#define shmem_iget(...)                    SHMEM_BY_CTX_(SHMEM_REALS_, _iget, __VA_ARGS__)
#define shmem_ibput(...)                   SHMEM_BY_CTX_(SHMEM_REALS_, _ibput, __VA_ARGS__)
#define shmem_ibget(...)                   SHMEM_BY_CTX_(SHMEM_REALS_, _ibget, __VA_ARGS__)
#define shmem_put_signal(...)              SHMEM_BY_CTX_(SHMEM_REALS_, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...)          SHMEM_BY_CTX_(SHMEM_REALS_, _put_signal_nbi, __VA_ARGS__)
#define shmem_signal_add(...) \
    _Generic(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_ctx_t: shmem_ctx_signal_add, default: shmem_signal_add)(__VA_ARGS__)
#define shmem_signal_set(...) \
    _Generic(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_ctx_t: shmem_ctx_signal_set, default: shmem_signal_set)(__VA_ARGS__)

#define shmem_atomic_set(...)              SHMEM_BY_CTX_(SHMEM_EXTENDED_, _atomic_set, __VA_ARGS__)
#define shmem_atomic_fetch(...)            SHMEM_BY_CTX_(SHMEM_EXTENDED_, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...)        SHMEM_BY_CTX_(SHMEM_EXTENDED_, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_swap(...)             SHMEM_BY_CTX_(SHMEM_EXTENDED_, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...)         SHMEM_BY_CTX_(SHMEM_EXTENDED_, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...)     SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...)              SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_add(...)              SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_add, __VA_ARGS__)
#define shmem_atomic_and(...)              SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_and, __VA_ARGS__)
#define shmem_atomic_or(...)               SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_or, __VA_ARGS__)
#define shmem_atomic_xor(...)              SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...)        SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...)    SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_add(...)        SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...)    SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_and(...)        SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...)    SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_or(...)         SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...)     SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...)        SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...)    SHMEM_BY_CTX_(SHMEM_WORDS_, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...)              SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...)          SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...)   SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...)          SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...)   SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...)         SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...)  SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...)                    SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test, __VA_ARGS__)
#define shmem_test_all(...)                SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...)         SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...)                SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...)         SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...)               SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...)        SHMEM_BY_FIRST_(SHMEM_WATCHED_, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...)               SHMEM_BY_SECOND_(SHMEM_REALS_, _broadcast, __VA_ARGS__)
#define shmem_collect(...)                 SHMEM_BY_SECOND_(SHMEM_REALS_, _collect, __VA_ARGS__)
#define shmem_fcollect(...)                SHMEM_BY_SECOND_(SHMEM_REALS_, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...)                SHMEM_BY_SECOND_(SHMEM_REALS_, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...)               SHMEM_BY_SECOND_(SHMEM_REALS_, _alltoalls, __VA_ARGS__)
#define shmem_min_reduce(...)              SHMEM_BY_SECOND_(SHMEM_REALS_, _min_reduce, __VA_ARGS__)
#define shmem_max_reduce(...)              SHMEM_BY_SECOND_(SHMEM_REALS_, _max_reduce, __VA_ARGS__)
#define shmem_and_reduce(...)              SHMEM_BY_SECOND_(SHMEM_INTEGERS_, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...)               SHMEM_BY_SECOND_(SHMEM_INTEGERS_, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...)              SHMEM_BY_SECOND_(SHMEM_INTEGERS_, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...)              SHMEM_BY_SECOND_(SHMEM_NUMBERS_, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...)             SHMEM_BY_SECOND_(SHMEM_NUMBERS_, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...)              SHMEM_BY_SECOND_(SHMEM_NUMBERS_, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...)              SHMEM_BY_SECOND_(SHMEM_NUMBERS_, _sum_exscan, __VA_ARGS__)
#define shmem_sync(...) \
    _Generic(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)

/* Deprecated */
#define shmem_fetch(...)                   SHMEM_BY_FIRST_(SHMEM_EXTENDED_, _atomic_fetch, __VA_ARGS__)
#define shmem_set(...)                     SHMEM_BY_FIRST_(SHMEM_EXTENDED_, _atomic_set, __VA_ARGS__)
#define shmem_swap(...)                    SHMEM_BY_FIRST_(SHMEM_EXTENDED_, _atomic_swap, __VA_ARGS__)
#define shmem_cswap(...)                   SHMEM_BY_FIRST_(SHMEM_WORDS_, _atomic_compare_swap, __VA_ARGS__)
#define shmem_finc(...)                    SHMEM_BY_FIRST_(SHMEM_WORDS_, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_fadd(...)                    SHMEM_BY_FIRST_(SHMEM_WORDS_, _atomic_fetch_add, __VA_ARGS__)
#define shmem_inc(...)                     SHMEM_BY_FIRST_(SHMEM_WORDS_, _atomic_inc, __VA_ARGS__)
#define shmem_add(...)                     SHMEM_BY_FIRST_(SHMEM_WORDS_, _atomic_add, __VA_ARGS__)
#define shmem_wait(...)                    SHMEM_BY_FIRST_(SHMEM_WATCHED_, _wait, __VA_ARGS__)
/* clang-format on */

#endif
