/* The names that the shims export. A test holds this list against the shims and the hosts. */
#pragma once

// clang-format off
/* Each is exported after MPI and after PMPI. */
#define C_CALLS(X)                                                                                          \
    X(_Accumulate) X(_Accumulate_c) X(_Alloc_mem) X(_Compare_and_swap) X(_Errhandler_free)                  \
    X(_Fetch_and_op) X(_Finalize) X(_Free_mem) X(_Get) X(_Get_accumulate) X(_Get_accumulate_c) X(_Get_c)    \
    X(_Group_free) X(_Put) X(_Put_c) X(_Raccumulate) X(_Raccumulate_c) X(_Request_free)                     \
    X(_Request_get_status) X(_Request_get_status_all) X(_Request_get_status_any)                            \
    X(_Request_get_status_some) X(_Rget) X(_Rget_accumulate) X(_Rget_accumulate_c) X(_Rget_c) X(_Rput)      \
    X(_Rput_c) X(_Session_finalize) X(_Session_init) X(_Test) X(_Testall) X(_Testany) X(_Testsome)          \
    X(_Type_free) X(_Type_set_name) X(_Wait) X(_Waitall) X(_Waitany) X(_Waitsome) X(_Win_allocate)          \
    X(_Win_allocate_c) X(_Win_allocate_shared) X(_Win_allocate_shared_c) X(_Win_attach) X(_Win_c2f)         \
    X(_Win_call_errhandler) X(_Win_complete) X(_Win_create) X(_Win_create_c) X(_Win_create_dynamic)         \
    X(_Win_create_errhandler) X(_Win_create_keyval) X(_Win_delete_attr) X(_Win_detach) X(_Win_f2c)          \
    X(_Win_fence) X(_Win_flush) X(_Win_flush_all) X(_Win_flush_local) X(_Win_flush_local_all) X(_Win_free)  \
    X(_Win_free_keyval) X(_Win_fromint) X(_Win_get_attr) X(_Win_get_errhandler) X(_Win_get_group)           \
    X(_Win_get_info) X(_Win_get_name) X(_Win_lock) X(_Win_lock_all) X(_Win_post) X(_Win_set_attr)           \
    X(_Win_set_errhandler) X(_Win_set_info) X(_Win_set_name) X(_Win_shared_query) X(_Win_shared_query_c)    \
    X(_Win_start) X(_Win_sync) X(_Win_test) X(_Win_toint) X(_Win_unlock) X(_Win_unlock_all) X(_Win_wait)    \
    X(_Error_string) X(_Comm_spawn) X(_Comm_spawn_multiple) X(X_Request_is_complete) X(X_Win_create_errhandler_x)

/* The same, by every shim but Open MPI's. */
#define BLOCKING_CALLS(X)                                                                                   \
    X(_Allgather) X(_Allgatherv) X(_Allreduce) X(_Alltoall) X(_Alltoallv) X(_Barrier) X(_Bcast) X(_Exscan)  \
    X(_Gather) X(_Gatherv) X(_Improbe) X(_Iprobe) X(_Mprobe) X(_Probe) X(_Recv) X(_Reduce)                  \
    X(_Reduce_scatter_block) X(_Rsend) X(_Scan) X(_Scatter) X(_Scatterv) X(_Send) X(_Sendrecv) X(_Ssend)   \
    X(_Comm_disconnect) X(_Comm_free)

/* The same, by MPICH's shim, for Intel MPI. */
#define INTEL_CALLS(X)                                                                                      \
    X(X_Get_notify) X(X_Get_notify_c) X(X_Put_notify) X(X_Put_notify_c) X(X_Win_create_notify)              \
    X(X_Win_free_notify) X(X_Win_get_notify) X(X_Win_get_notify_request) X(X_Win_set_notify)

#define MPICH_INTERNAL_CALLS(X) X(MPII_Keyval_set_proxy) X(MPII_Win_get_attr) X(MPII_Win_set_attr)

#define FORTRAN_CALLS(X)                                                                                    \
    X(win_get_attr, WIN_GET_ATTR) X(win_set_attr, WIN_SET_ATTR) X(win_create_keyval, WIN_CREATE_KEYVAL)     \
    X(win_create_errhandler, WIN_CREATE_ERRHANDLER)

/* Every compiler's spelling of a Fortran call, and the name that Open MPI's mpi_f08 calls it by. */
#define FORTRAN_NAMES(X, name, NAME, argument)                                                              \
    X(mpi_##name, argument) X(mpi_##name##_, argument) X(mpi_##name##__, argument) X(MPI_##NAME, argument)  \
    X(pmpi_##name, argument) X(pmpi_##name##_, argument) X(pmpi_##name##__, argument)                       \
    X(PMPI_##NAME, argument) X(ompi_##name##_f, argument)
// clang-format on

/* The function for a call of <rma/mpix.h>, by its name; NULL if the shim has none. */
__attribute__((visibility("default"))) void *rma_mpix_entry(const char *name);
