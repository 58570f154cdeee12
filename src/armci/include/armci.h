/* ARMCI on librma. Its types are laid out as ARMCI-MPI's are, so code that was compiled for that links with
 * this.
 *
 * A process is named by its rank in the communicator that ARMCI was started on. An address in another process
 * is one that ARMCI_Malloc() has given for it. A call that cannot be carried out says why and ends the job,
 * so those that return a status return 0. */
#ifndef RMA_ARMCI_H
#define RMA_ARMCI_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Declares a call, and the name under which a profiler reaches it. */
#define RMA_ARMCI_CALL(type, name, ...)                                    \
    __attribute__((visibility("default"))) type ARMCI_##name(__VA_ARGS__); \
    __attribute__((visibility("default"))) type PARMCI_##name(__VA_ARGS__)
#define RMA_ARMCI_API __attribute__((visibility("default")))

typedef long armci_size_t;

/* Starting and ending. Collective. Starts nest, and the first also starts MPI if the program has not. Any
 * thread that may call MPI may call ARMCI. */

RMA_ARMCI_CALL(int, Init, void);
RMA_ARMCI_CALL(int, Init_args, int *argc, char ***argv);
RMA_ARMCI_CALL(int, Init_thread, int level);
RMA_ARMCI_CALL(int, Init_thread_comm, int level, MPI_Comm comm);
RMA_ARMCI_CALL(int, Init_mpi_comm, MPI_Comm comm);
RMA_ARMCI_CALL(int, Initialized, void);
RMA_ARMCI_CALL(int, Finalize, void);

/* Does nothing, since nothing outlives the process. */
RMA_ARMCI_CALL(void, Cleanup, void);

/* Prints the message and ends the job. */
RMA_ARMCI_CALL(void, Error, const char *message, int code);

/* Groups. A copy of the struct names the same group. A process that is no member gets MPI_COMM_NULL and a
 * size of 0. */

typedef struct {
    MPI_Comm comm;
    MPI_Comm noncoll_pgroup_comm; /* unused */
    int *grp_to_abs, *abs_to_grp;
    int rank, size;
} ARMCI_Group;

/* `ranks` are in the default group, or in `parent`. Collective over the members; others may call it too. */
RMA_ARMCI_CALL(void, Group_create, int count, int *ranks, ARMCI_Group *made);
RMA_ARMCI_CALL(void, Group_create_child, int count, int *ranks, ARMCI_Group *made, ARMCI_Group *parent);
RMA_ARMCI_CALL(void, Group_free, ARMCI_Group *group);
RMA_ARMCI_CALL(int, Group_rank, ARMCI_Group *group, int *rank);
RMA_ARMCI_CALL(void, Group_size, ARMCI_Group *group, int *size);
RMA_ARMCI_CALL(void, Group_set_default, ARMCI_Group *group);
RMA_ARMCI_CALL(void, Group_get_default, ARMCI_Group *group);
RMA_ARMCI_CALL(void, Group_get_world, ARMCI_Group *group);
RMA_ARMCI_CALL(int, Absolute_id, ARMCI_Group *group, int rank);

/* Memory. Allocating and freeing are collective. `parts` gets an address for each rank of the group, which is
 * NULL if that asked for 0 bytes. The caller may load and store at those of its own domain. */

RMA_ARMCI_CALL(int, Malloc, void **parts, armci_size_t bytes);
RMA_ARMCI_CALL(int, Malloc_group, void **parts, armci_size_t bytes, ARMCI_Group *group);
RMA_ARMCI_CALL(int, Free, void *own);
RMA_ARMCI_CALL(int, Free_group, void *own, ARMCI_Group *group);

/* The same; `device` is a hint that is not used. */
RMA_ARMCI_CALL(int, Malloc_memdev, void **parts, armci_size_t bytes, const char *device);
RMA_ARMCI_CALL(int, Malloc_group_memdev, void **parts, armci_size_t bytes, ARMCI_Group *group,
               const char *device);
RMA_ARMCI_CALL(int, Free_memdev, void *own);

/* Local. NULL if there is no memory. */
RMA_ARMCI_CALL(void *, Malloc_local, armci_size_t bytes);
RMA_ARMCI_CALL(int, Free_local, void *memory);

/* Memory fences, for around direct loads and stores. */
RMA_ARMCI_CALL(void, Access_begin, void *memory);
RMA_ARMCI_CALL(void, Access_end, void *memory);

/* Memory is taken as it is asked for, so the limit is not used. */
RMA_ARMCI_CALL(void, Set_shm_limit, unsigned long bytes);

/* Domains: runs of consecutive ranks that share memory, all of one length. A negative `id` means the
 * caller's. */

enum { ARMCI_DOMAIN_SMP };
typedef int armci_domain_t;

RMA_ARMCI_API int armci_domain_count(armci_domain_t domain);
RMA_ARMCI_API int armci_domain_id(armci_domain_t domain, int process);
RMA_ARMCI_API int armci_domain_my_id(armci_domain_t domain);
RMA_ARMCI_API int armci_domain_same_id(armci_domain_t domain, int process);
RMA_ARMCI_API int armci_domain_nprocs(armci_domain_t domain, int id);
RMA_ARMCI_API int armci_domain_glob_proc_id(armci_domain_t domain, int id, int index);
RMA_ARMCI_CALL(int, Same_node, int process);

/* Whether any two processes of the job, or of the group, share a domain. */
RMA_ARMCI_CALL(int, Uses_shm, void);
RMA_ARMCI_CALL(int, Uses_shm_grp, ARMCI_Group *group);

/* Transfers. A blocking call's buffer is free on return. That of a non-blocking one is after a wait for its
 * handle, which may be NULL and may stand for any number of calls. A process's operations on one place take
 * effect in order. */

typedef struct armci_hdl_s {
    unsigned first, end;
} armci_hdl_t;

/* An accumulate adds `scale` times the source, atomically for each element. */
enum { ARMCI_ACC_INT, ARMCI_ACC_LNG, ARMCI_ACC_FLT, ARMCI_ACC_DBL, ARMCI_ACC_CPL, ARMCI_ACC_DCP };

/* Blocks of one length. */
typedef struct {
    void **src_ptr_array, **dst_ptr_array;
    int bytes, ptr_array_len;
} armci_giov_t;

/* The arguments of the contiguous, strided and vector calls. `counts[0]` is the bytes of a block, and each of
 * the `levels` has a stride in bytes and a further count. */
#define RMA_ARMCI_SHAPE void *source, void *destination, int bytes
#define RMA_ARMCI_SHAPE_S \
    void *source, int *source_strides, void *destination, int *destination_strides, int *counts, int levels
#define RMA_ARMCI_SHAPE_V armci_giov_t *vectors, int count

#define RMA_ARMCI_TRANSFERS(form, ...)                                               \
    RMA_ARMCI_CALL(int, Put##form, __VA_ARGS__, int process);                        \
    RMA_ARMCI_CALL(int, Get##form, __VA_ARGS__, int process);                        \
    RMA_ARMCI_CALL(int, Acc##form, int type, void *scale, __VA_ARGS__, int process); \
    RMA_ARMCI_CALL(int, NbPut##form, __VA_ARGS__, int process, armci_hdl_t *handle); \
    RMA_ARMCI_CALL(int, NbGet##form, __VA_ARGS__, int process, armci_hdl_t *handle); \
    RMA_ARMCI_CALL(int, NbAcc##form, int type, void *scale, __VA_ARGS__, int process, armci_hdl_t *handle)

/* ARMCI_Put(), ARMCI_NbGetS(), ARMCI_AccV() and so on. */
RMA_ARMCI_TRANSFERS(, RMA_ARMCI_SHAPE);
RMA_ARMCI_TRANSFERS(S, RMA_ARMCI_SHAPE_S);
RMA_ARMCI_TRANSFERS(V, RMA_ARMCI_SHAPE_V);

/* A put, and after it an atomic store of `value` to `flag` in the same process. */
RMA_ARMCI_CALL(int, Put_flag, RMA_ARMCI_SHAPE, int *flag, int value, int process);
RMA_ARMCI_CALL(int, PutS_flag, RMA_ARMCI_SHAPE_S, int *flag, int value, int process);

#define RMA_ARMCI_VALUES(X) X(Int, int) X(Long, long) X(Float, float) X(Double, double)
#define RMA_ARMCI_VALUE_CALLS(Name, T)                                                                   \
    RMA_ARMCI_CALL(int, PutValue##Name, T value, void *destination, int process);                        \
    RMA_ARMCI_CALL(int, NbPutValue##Name, T value, void *destination, int process, armci_hdl_t *handle); \
    RMA_ARMCI_CALL(T, GetValue##Name, void *source, int process);
RMA_ARMCI_VALUES(RMA_ARMCI_VALUE_CALLS)

/* Fetches the int or long at `remote` into `local`, and adds `value` to it or swaps it with what `local`
 * held. */
enum { ARMCI_FETCH_AND_ADD, ARMCI_FETCH_AND_ADD_LONG, ARMCI_SWAP, ARMCI_SWAP_LONG };
RMA_ARMCI_CALL(int, Rmw, int op, void *local, void *remote, int value, int process);

/* Local copies: plain, from a strided array to `packed`, and back. */
RMA_ARMCI_CALL(void, Copy, RMA_ARMCI_SHAPE);
RMA_ARMCI_API void armci_write_strided(void *array, int levels, int *strides, int *counts, char *packed);
RMA_ARMCI_API void armci_read_strided(void *array, int levels, int *strides, int *counts, char *packed);

/* Completion. Operations share messages by themselves, so the calls on aggregation do nothing but wait at its
 * end. */

RMA_ARMCI_CALL(void, INIT_HANDLE, armci_hdl_t *handle);
RMA_ARMCI_CALL(void, SET_AGGREGATE_HANDLE, armci_hdl_t *handle);
RMA_ARMCI_CALL(void, UNSET_AGGREGATE_HANDLE, armci_hdl_t *handle);
RMA_ARMCI_CALL(int, Wait, armci_hdl_t *handle);
RMA_ARMCI_CALL(int, WaitProc, int process);
RMA_ARMCI_CALL(int, WaitAll, void);

/* Does not wait. Returns 0 once the handle's operations are complete. */
RMA_ARMCI_CALL(int, Test, armci_hdl_t *handle);

/* These complete the caller's operations at their targets too. The last is collective. */
RMA_ARMCI_CALL(void, Fence, int process);
RMA_ARMCI_CALL(void, AllFence, void);
RMA_ARMCI_CALL(void, Barrier, void);

/* Mutexes, of which each process has its own `count`. The first two are collective. An unlock completes the
 * caller's operations first. */

RMA_ARMCI_CALL(int, Create_mutexes, int count);
RMA_ARMCI_CALL(int, Destroy_mutexes, void);
RMA_ARMCI_CALL(void, Lock, int mutex, int process);
RMA_ARMCI_CALL(void, Unlock, int mutex, int process);

#ifdef __cplusplus
}
#endif

#include <message.h>

#endif
