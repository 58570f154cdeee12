/* MPI's one-sided calls that are still drafts, for programs that run under rma-mpi on any MPI.
 *
 * A program links nothing for them: each call finds the shim when it is first made. Without the shim it says
 * so on standard error, and raises MPI_ERR_UNSUPPORTED_OPERATION on its window. docs/mpi.md has the rules,
 * and mpix.f90 beside this file has the same calls for Fortran. */
#ifndef RMA_MPIX_H
#define RMA_MPIX_H

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

/* The class of a counter's index that the target does not have. */
#define MPIX_ERR_RMA_NOTIFICATION MPI_ERR_ARG

/* The most counters that a rank can have in a window. */
#define MPIX_MAX_NUM_NOTIFY (1 << 20)

/* A host's mpi.h may declare some of these names, as Intel MPI's does. */
#define MPIX_Put_notify rma_mpix_Put_notify
#define MPIX_Put_notify_c rma_mpix_Put_notify_c
#define MPIX_Rput_notify rma_mpix_Rput_notify
#define MPIX_Rput_notify_c rma_mpix_Rput_notify_c
#define MPIX_Get_notify rma_mpix_Get_notify
#define MPIX_Get_notify_c rma_mpix_Get_notify_c
#define MPIX_Rget_notify rma_mpix_Rget_notify
#define MPIX_Rget_notify_c rma_mpix_Rget_notify_c
#define MPIX_Accumulate_notify rma_mpix_Accumulate_notify
#define MPIX_Accumulate_notify_c rma_mpix_Accumulate_notify_c
#define MPIX_Raccumulate_notify rma_mpix_Raccumulate_notify
#define MPIX_Raccumulate_notify_c rma_mpix_Raccumulate_notify_c
#define MPIX_Get_accumulate_notify rma_mpix_Get_accumulate_notify
#define MPIX_Get_accumulate_notify_c rma_mpix_Get_accumulate_notify_c
#define MPIX_Rget_accumulate_notify rma_mpix_Rget_accumulate_notify
#define MPIX_Rget_accumulate_notify_c rma_mpix_Rget_accumulate_notify_c
#define MPIX_Win_set_num_notify rma_mpix_Win_set_num_notify
#define MPIX_Win_get_num_notify rma_mpix_Win_get_num_notify
#define MPIX_Win_get_notify_value rma_mpix_Win_get_notify_value
#define MPIX_Win_reset_notify_value rma_mpix_Win_reset_notify_value
#define MPIX_Win_get_notify_request rma_mpix_Win_get_notify_request
#define MPIX_Rfetch_and_op rma_mpix_Rfetch_and_op
#define MPIX_Rcompare_and_swap rma_mpix_Rcompare_and_swap

/* The address of the shim's function for a call, or NULL after the message and the window's error handler. */
static inline void *rma_mpix_find(const char *name, MPI_Win win)
{
    void *(*entry)(const char *);
    void *program = dlopen(NULL, RTLD_LAZY);
    void *found = program ? dlsym(program, "rma_mpix_entry") : NULL;
    memcpy(&entry, &found, sizeof found);
    if (program) dlclose(program);
    if (found && (found = entry(name)) != NULL) return found;
    (void)fprintf(stderr, "librma: %s needs librma's shim; run the program under rma-mpi\n", name);
    MPI_Win_call_errhandler(win, MPI_ERR_UNSUPPORTED_OPERATION);
    return NULL;
}

#define RMA_MPIX_CALL(name, parameters, arguments)                                                  \
    static inline __attribute__((unused)) int rma_mpix_##name parameters                            \
    {                                                                                               \
        static void *known;                                                                         \
        __typeof__(rma_mpix_##name) *call;                                                          \
        void *found = __atomic_load_n(&known, __ATOMIC_ACQUIRE);                                    \
        if (!found) {                                                                               \
            if (!(found = rma_mpix_find("MPIX_" #name, win))) return MPI_ERR_UNSUPPORTED_OPERATION; \
            __atomic_store_n(&known, found, __ATOMIC_RELEASE);                                      \
        }                                                                                           \
        memcpy(&call, &found, sizeof found);                                                        \
        return call arguments;                                                                      \
    }

/* Gives the caller `count` counters, all 0, in place of those that it had. Collective, outside access epochs.
 * The count may differ between ranks. No key of `info` has an effect. */
RMA_MPIX_CALL(Win_set_num_notify, (MPI_Win win, MPI_Info info, int count), (win, info, count))

/* How many counters `rank` has. Local. */
RMA_MPIX_CALL(Win_get_num_notify, (MPI_Win win, int rank, int *count), (win, rank, count))

/* Reads one of the caller's counters. The accesses that it has counted are over, and their data is visible.
 */
RMA_MPIX_CALL(Win_get_notify_value, (MPI_Win win, int index, MPI_Count *value), (win, index, value))

/* The same, and sets the counter to 0 in one atomic step. */
RMA_MPIX_CALL(Win_reset_notify_value, (MPI_Win win, int index, MPI_Count *value), (win, index, value))

/* A request that is complete once one of the caller's counters has reached `value`. */
RMA_MPIX_CALL(Win_get_notify_request, (MPI_Win win, int index, MPI_Count value, MPI_Request *request),
              (win, index, value, request))

/* MPI_Fetch_and_op and MPI_Compare_and_swap, with a request that is complete when the result is there. */
RMA_MPIX_CALL(Rfetch_and_op,
              (const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint displacement,
               MPI_Op op, MPI_Win win, MPI_Request *request),
              (origin, result, type, rank, displacement, op, win, request))
RMA_MPIX_CALL(Rcompare_and_swap,
              (const void *origin, const void *compare, void *result, MPI_Datatype type, int rank,
               MPI_Aint displacement, MPI_Win win, MPI_Request *request),
              (origin, compare, result, type, rank, displacement, win, request))

/* Each notified call takes the arguments of its plain form, with the `index` of a counter before `win`. It
 * adds 1 to that counter of the target's after its access. Each has a request form, and both have a _c form
 * with large counts. */
#define RMA_MPIX_NOTIFIED(name, request_name, PARAMETERS, ...)                        \
    RMA_MPIX_PAIR(name##_notify, request_name##_notify, PARAMETERS(int), __VA_ARGS__) \
    RMA_MPIX_PAIR(name##_notify_c, request_name##_notify_c, PARAMETERS(MPI_Count), __VA_ARGS__)
#define RMA_MPIX_PAIR(name, request_name, parameters, ...)                                  \
    RMA_MPIX_CALL(name, (parameters, int index, MPI_Win win), (__VA_ARGS__, index, win))    \
    RMA_MPIX_CALL(request_name, (parameters, int index, MPI_Win win, MPI_Request *request), \
                  (__VA_ARGS__, index, win, request))

#define RMA_MPIX_ORIGIN(Count) const void *origin, Count origin_count, MPI_Datatype origin_type
#define RMA_MPIX_RESULT(Count) void *result, Count result_count, MPI_Datatype result_type
#define RMA_MPIX_TARGET(Count) int rank, MPI_Aint displacement, Count count, MPI_Datatype type
#define RMA_MPIX_PUT(Count) RMA_MPIX_ORIGIN(Count), RMA_MPIX_TARGET(Count)
#define RMA_MPIX_GET(Count) RMA_MPIX_RESULT(Count), RMA_MPIX_TARGET(Count)
#define RMA_MPIX_ACCUMULATE(Count) RMA_MPIX_PUT(Count), MPI_Op op
#define RMA_MPIX_GET_ACCUMULATE(Count) RMA_MPIX_ORIGIN(Count), RMA_MPIX_GET(Count), MPI_Op op

RMA_MPIX_NOTIFIED(Put, Rput, RMA_MPIX_PUT, origin, origin_count, origin_type, rank, displacement, count, type)
RMA_MPIX_NOTIFIED(Get, Rget, RMA_MPIX_GET, result, result_count, result_type, rank, displacement, count, type)
RMA_MPIX_NOTIFIED(Accumulate, Raccumulate, RMA_MPIX_ACCUMULATE, origin, origin_count, origin_type, rank,
                  displacement, count, type, op)
RMA_MPIX_NOTIFIED(Get_accumulate, Rget_accumulate, RMA_MPIX_GET_ACCUMULATE, origin, origin_count, origin_type,
                  result, result_count, result_type, rank, displacement, count, type, op)

#endif
