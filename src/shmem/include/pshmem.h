/* The profiling interface of OpenSHMEM: every routine again, under its name with a "p" in front. */
#ifndef PSHMEM_H
#define PSHMEM_H

#include <shmem.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* clang-format off */
#define SHMEM_SHIFT_(NAME) extern __typeof__(NAME) p##NAME;
SHMEM_SHIFT_(shmem_init) SHMEM_SHIFT_(shmem_init_thread) SHMEM_SHIFT_(shmem_query_thread)
SHMEM_SHIFT_(shmem_finalize) SHMEM_SHIFT_(shmem_my_pe) SHMEM_SHIFT_(shmem_n_pes)
SHMEM_SHIFT_(shmem_pe_accessible) SHMEM_SHIFT_(shmem_addr_accessible) SHMEM_SHIFT_(shmem_ptr)
SHMEM_SHIFT_(shmem_info_get_version) SHMEM_SHIFT_(shmem_info_get_name) SHMEM_SHIFT_(shmem_pcontrol)
SHMEM_SHIFT_(shmem_malloc) SHMEM_SHIFT_(shmem_malloc_with_hints) SHMEM_SHIFT_(shmem_calloc)
SHMEM_SHIFT_(shmem_align) SHMEM_SHIFT_(shmem_realloc) SHMEM_SHIFT_(shmem_free) SHMEM_SHIFT_(shmem_team_my_pe)
SHMEM_SHIFT_(shmem_team_n_pes) SHMEM_SHIFT_(shmem_team_get_config) SHMEM_SHIFT_(shmem_team_translate_pe)
SHMEM_SHIFT_(shmem_team_split_strided) SHMEM_SHIFT_(shmem_team_split_2d) SHMEM_SHIFT_(shmem_team_destroy)
SHMEM_SHIFT_(shmem_team_ptr) SHMEM_SHIFT_(shmem_ctx_create) SHMEM_SHIFT_(shmem_team_create_ctx)
SHMEM_SHIFT_(shmem_ctx_destroy) SHMEM_SHIFT_(shmem_ctx_get_team) SHMEM_SHIFT_(shmem_fence)
SHMEM_SHIFT_(shmem_ctx_fence) SHMEM_SHIFT_(shmem_quiet) SHMEM_SHIFT_(shmem_ctx_quiet)
SHMEM_SHIFT_(shmem_barrier_all) SHMEM_SHIFT_(shmem_sync_all) SHMEM_SHIFT_(shmem_team_sync)
SHMEM_SHIFT_(shmem_signal_fetch) SHMEM_SHIFT_(shmem_signal_wait_until) SHMEM_SHIFT_(shmem_set_lock)
SHMEM_SHIFT_(shmem_test_lock) SHMEM_SHIFT_(shmem_clear_lock) SHMEM_SHIFT_(start_pes) SHMEM_SHIFT_(_my_pe)
SHMEM_SHIFT_(_num_pes) SHMEM_SHIFT_(shmalloc) SHMEM_SHIFT_(shmemalign) SHMEM_SHIFT_(shrealloc)
SHMEM_SHIFT_(shfree) SHMEM_SHIFT_(shmem_barrier) SHMEM_SHIFT_(shmem_sync) SHMEM_SHIFT_(shmem_wait)
SHMEM_SHIFT_(shmem_wait_until) SHMEM_SHIFT_(shmem_swap) SHMEM_SHIFT_(shmem_clear_cache_inv)
SHMEM_SHIFT_(shmem_set_cache_inv) SHMEM_SHIFT_(shmem_udcflush) SHMEM_SHIFT_(shmem_clear_cache_line_inv)
SHMEM_SHIFT_(shmem_set_cache_line_inv) SHMEM_SHIFT_(shmem_udcflush_line)
SHMEM_SHIFT_(shmem_query_initialized) SHMEM_SHIFT_(shmem_pe_quiet) SHMEM_SHIFT_(shmem_ctx_pe_quiet)
SHMEM_SHIFT_(shmem_ctx_session_start) SHMEM_SHIFT_(shmem_ctx_session_stop)
#undef SHMEM_SHIFT_
__attribute__((__noreturn__)) void pshmem_global_exit(int status);
/* clang-format on */

#define SHMEM_ROUTINE_(RESULT, NAME, ...) RESULT pshmem_##NAME(__VA_ARGS__);
SHMEM_TYPED_ROUTINES_
#undef SHMEM_ROUTINE_

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
