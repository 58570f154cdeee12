/* What RMA_STATS and RMA_TRACE learn of a context. It has a monitor only if one of them is on, and then
 * the fast paths stay closed. Thread-safe. */
#pragma once

#include "runtime/trace.h"
#include "transport/transport.h"

/* X(name, advice): why an operation took a slower route than it might have. */
#define DETOURS(X)                                                                                         \
    X(PRIVATE, "private memory of ranks on this node; memory from MPI_Win_allocate, MPI_Alloc_mem, "       \
               "shmem_malloc, rma_win_allocate or rma_mem_alloc is reached by loads and stores")           \
    X(DYNAMIC, "dynamic windows, which only messages reach; a window with fixed memory takes loads and "   \
               "stores, or RDMA")                                                                          \
    X(FORCED, "ranks on this node through the network; without RMA_TRANSPORT they would share memory")     \
    X(EMULATED, "other nodes without RDMA; if they have adapters, \"rma-info transports\" says why those " \
                "are not used, and if not, keep ranks that talk much on one node")

#define DETOUR_NAME(name, advice) DETOUR_##name,
typedef enum detour { DETOUR_NONE, DETOURS(DETOUR_NAME) DETOUR_KINDS } detour;

typedef struct monitor monitor;

/* Gives NULL if both settings are off. */
rma_status monitor_open(const settings *values, monitor **opened);

/* The rank to report. Called at most once. */
void monitor_label(monitor *watcher, int64_t rank);

/* The time for a slice of the trace; 0 without one, since counting needs no clock. */
int64_t monitor_clock(const monitor *watcher);

/* An operation that the calling thread has just started. Loads and stores count as TRANSPORT_NODE. */
void monitor_access(monitor *watcher, const trace_slice *slice, transport_kind route, detour cause);

/* A turn of a wait, from `start` until now. `first` is whether the wait began with it. */
void monitor_turn(monitor *watcher, const char *what, int rank, int64_t start, bool first);

/* Prints the lines of RMA_STATS, if it is on. */
void monitor_report(monitor *watcher);

void monitor_close(monitor *watcher);
