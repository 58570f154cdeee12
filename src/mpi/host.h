/* The host MPI: its header, and its functions and objects as found at run time.
 *
 * The shim does not link to the host, so it suits any release of the family and any moment of loading.
 * It defines many PMPI_ names itself, and so reaches the host only through `host`. */
#pragma once

#include <assert.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define VISIBLE __attribute__((visibility("default")))
/* For variables that several files share, so that reaching one takes no indirection. */
#define INTERNAL extern __attribute__((visibility("hidden")))

/* Opens the definition of an MPI call under both its names: Fortran bindings and profilers call PMPI_. */
#define EXPORT(type, name, parameters) EXPORT_AS(type, MPI_##name, parameters)
#define EXPORT_AS(type, name, parameters)                                 \
    VISIBLE type name parameters __attribute__((weak, alias("P" #name))); \
    VISIBLE type P##name parameters

/* Some of MPICH's headers make these casts. */
#undef PMPI_Errhandler_c2f
#undef MPI_Win_c2f
#undef MPI_Win_f2c
#undef PMPI_Win_c2f
#undef PMPI_Win_f2c

/* What every host has. */
// clang-format off
#define HOST_CALLS(X)                                                                                       \
    X(Abort) X(Allgather) X(Alloc_mem) X(Allreduce) X(Comm_call_errhandler) X(Comm_create_keyval)           \
    X(Comm_get_attr) X(Comm_get_errhandler) X(Comm_get_parent) X(Comm_group) X(Comm_rank) X(Comm_set_attr)  \
    X(Comm_size) X(Comm_spawn) X(Comm_spawn_multiple) X(Comm_test_inter) X(Errhandler_free) X(Error_class)  \
    X(Error_string) X(Finalize) X(Finalized) X(Free_mem) X(Get_version) X(Grequest_complete)                \
    X(Grequest_start) X(Group_free) X(Group_range_incl) X(Group_size) X(Group_translate_ranks)              \
    X(Info_create) X(Info_delete) X(Info_dup) X(Info_free) X(Info_get) X(Info_set) X(Initialized) X(Isend)  \
    X(Query_thread) X(Request_free) X(Request_get_status) X(Status_set_cancelled) X(Status_set_elements)    \
    X(Test) X(Testall) X(Testany) X(Testsome) X(Type_create_keyval) X(Type_free) X(Type_get_contents)       \
    X(Type_get_envelope) X(Type_get_extent) X(Type_get_name) X(Type_set_attr) X(Type_set_name) X(Type_size) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Win_create_errhandler) X(Win_create_keyval)                 \
    X(Win_free_keyval) X(Comm_remote_group) HOST_BLOCKING_CALLS(X)

/* What blocking.c and arrivals.c need. Open MPI's own waits poll the engine. */
#ifdef OPEN_MPI
#define HOST_BLOCKING_CALLS(X)
#else
#define HOST_BLOCKING_CALLS(X)                                                                              \
    X(Allgatherv) X(Alltoall) X(Alltoallv) X(Barrier) X(Bcast) X(Cancel) X(Comm_disconnect) X(Comm_free) \
    X(Exscan) X(Gather) X(Gatherv) X(Improbe)    \
    X(Iprobe) X(Irecv) X(Irsend) X(Issend) X(Mprobe) X(Probe) X(Recv) X(Reduce) X(Reduce_scatter_block) X(Rsend)     \
    X(Scan) X(Scatter) X(Scatterv) X(Send) X(Sendrecv) X(Ssend)
#endif
// clang-format on

/* Types of MPICH's extensions, which not every header of the family declares. */
typedef void host_errhandler_x(MPI_Win win, int code, void *state);
typedef int host_delete_proxy(void (*function)(void), int handle, int key, int kind, void *value,
                              void *state);

/* What only some hosts have; NULL in the others. */
#define HOST_EXTRAS(X)                                                                                       \
    X(PMPI_Errhandler_c2f, int, (MPI_Errhandler))                                                            \
    X(PMPI_Errhandler_toint, int, (MPI_Errhandler))                                                          \
    X(PMPI_Op_f2c, MPI_Op, (int))                                                                            \
    X(PMPI_Op_fromint, MPI_Op, (int))                                                                        \
    X(PMPI_Type_f2c, MPI_Datatype, (int))                                                                    \
    X(PMPI_Type_fromint, MPI_Datatype, (int))                                                                \
    X(PMPI_Request_c2f, int, (MPI_Request))                                                                  \
    X(PMPI_Request_toint, int, (MPI_Request))                                                                \
    X(PMPI_Request_get_status_all, int, (int, const MPI_Request *, int *, MPI_Status *))                     \
    X(PMPI_Request_get_status_any, int, (int, const MPI_Request *, int *, int *, MPI_Status *))              \
    X(PMPI_Request_get_status_some, int, (int, const MPI_Request *, int *, int *, MPI_Status *))             \
    X(PMPI_Session_init, int, (MPI_Info, MPI_Errhandler, void *))                                            \
    X(PMPI_Session_finalize, int, (void *))                                                                  \
    X(PMPI_Type_get_envelope_c, int,                                                                         \
      (MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *, int *))                             \
    X(PMPI_Type_get_contents_c, int,                                                                         \
      (MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int *, MPI_Aint *, MPI_Count *,             \
       MPI_Datatype *))                                                                                      \
    X(PMPIX_Async_start, int, (int (*)(void *), void *, int))                                                \
    X(PMPIX_Request_is_complete, int, (MPI_Request))                                                         \
    X(PMPIX_Win_create_errhandler_x, int, (host_errhandler_x *, void (*)(void *), void *, MPI_Errhandler *)) \
    X(MPII_Keyval_set_proxy, void, (int, void (*)(void), host_delete_proxy *))                               \
    X(ucp_worker_progress, unsigned, (void *))                                                               \
    X(opal_progress, void, (void))                                                                           \
    X(opal_progress_register, int, (int (*)(void)))                                                          \
    X(opal_progress_unregister, int, (int (*)(void)))

/* Open MPI's predefined handles are the addresses of objects; mpi.h is made to take them from `host`. */
#ifdef OPEN_MPI
// clang-format off
#define HOST_OBJECTS(X)                                                                                     \
    X(ompi_mpi_byte) X(ompi_mpi_comm_null) X(ompi_mpi_comm_self) X(ompi_mpi_comm_world)                     \
    X(ompi_mpi_datatype_null) X(ompi_mpi_errhandler_null) X(ompi_mpi_errors_abort)                          \
    X(ompi_mpi_errors_are_fatal) X(ompi_mpi_errors_return) X(ompi_mpi_group_null) X(ompi_mpi_info_null)     \
    X(ompi_mpi_op_band) X(ompi_mpi_op_bor) X(ompi_mpi_op_bxor) X(ompi_mpi_op_land) X(ompi_mpi_op_lor)       \
    X(ompi_mpi_op_lxor) X(ompi_mpi_op_max) X(ompi_mpi_op_maxloc) X(ompi_mpi_op_min) X(ompi_mpi_op_minloc)   \
    X(ompi_mpi_op_no_op) X(ompi_mpi_op_prod) X(ompi_mpi_op_replace) X(ompi_mpi_op_sum)                      \
    X(ompi_mpi_int) X(ompi_mpi_integer) X(ompi_mpi_win_null) X(ompi_request_null)
// clang-format on
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)host.global)
#undef MPI_ERRORS_ABORT
#define MPI_ERRORS_ABORT OMPI_PREDEFINED_GLOBAL(MPI_Errhandler, ompi_mpi_errors_abort)
#else
#define HOST_OBJECTS(X)
#endif

#define HOST_CALL_FIELD(name) __typeof__(PMPI_##name) *name;
#define HOST_EXTRA_FIELD(name, type, parameters) type(*name) parameters;
#define HOST_OBJECT_FIELD(name) void *name;

struct host {
    atomic_bool bound;
    HOST_OBJECTS(HOST_OBJECT_FIELD)
    HOST_CALLS(HOST_CALL_FIELD)
    HOST_EXTRAS(HOST_EXTRA_FIELD)
};
INTERNAL struct host host;

void host_bind_once(void);

/* Fills in `host`. Every call that can come before the first window begins with this. */
static inline void host_bind(void)
{
    /* Pairs with the release in host.c. */
    if (UNLIKELY(!atomic_load_explicit(&host.bound, memory_order_acquire))) host_bind_once();
}

/* Whether MPI_COMM_WORLD and MPI_COMM_SELF exist; a program of sessions has neither. */
bool host_has_world(void);

/* Starts a generalised request with an empty status. The host calls `release` when it frees the request. */
int host_start_request(MPI_Grequest_free_function *release, void *state, MPI_Request *handle);

/* MPI_COMM_NULL_COPY_FN, which in Open MPI is a function of the host's. */
MPI_Comm_copy_attr_function host_do_not_copy;
