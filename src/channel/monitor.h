/* What RMA_STATS and RMA_TRACE learn of a context. It has a monitor only if one of them, RMA_PROFILE or
 * RMA_CHECK is on. The fast paths count for RMA_STATS, and stay closed under the others. Thread-safe. */
#pragma once

#include "runtime/trace.h"
#include "transport/transport.h"

/* X(name, advice): why an operation took a slower route than it might have. */
#define DETOURS(X)                                                                                         \
    X(PRIVATE, "private memory of ranks on this node; memory from MPI_Win_allocate, MPI_Alloc_mem, "       \
               "shmem_malloc, rma_win_allocate or rma_mem_alloc is reached by loads and stores")           \
    X(DYNAMIC, "dynamic windows, by messages; regions from MPI_Alloc_mem or rma_mem_alloc take loads and " \
               "stores within a node, and a window with fixed memory takes RDMA between nodes")            \
    X(FORCED, "ranks on this node through the network; without RMA_TRANSPORT they would share memory")     \
    X(EMULATED, "other nodes without RDMA; if they have adapters, \"rma-info transports\" says why those " \
                "are not used, and if not, keep ranks that talk much on one node")

#define DETOUR_NAME(name, advice) DETOUR_##name,
typedef enum detour { DETOUR_NONE, DETOURS(DETOUR_NAME) DETOUR_KINDS } detour;

typedef struct monitor monitor;

/* A route and a detour, which an operation is counted under. */
typedef uint8_t lane;
enum { LANE_MAPPED = 0, LANES = TRANSPORT_KINDS * DETOUR_KINDS };

static inline lane lane_of(transport_kind route, detour cause)
{
    return (lane)(route * DETOUR_KINDS + cause);
}

/* One thread's counts for one monitor. They are atomic only for the report to read. */
typedef struct tally {
    struct {
        _Atomic int64_t operations, bytes;
    } lanes[LANES];
    _Atomic int64_t waited;
    const void *thread;
    struct tally *next;
} tally;

/* The tally that a thread has used last, and the serial number of its monitor. */
typedef struct tally_use {
    uint64_t serial;
    tally *counts;
} tally_use;

extern _Thread_local tally_use thread_tally __attribute__((tls_model("initial-exec"), visibility("hidden")));

static ALWAYS_INLINE void tally_add(_Atomic int64_t *count, int64_t more)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

/* The short form of monitor_access(), for the monitor with that serial number. It makes no call. False, with
 * nothing done, if the long form is needed. */
static ALWAYS_INLINE bool monitor_try_count(uint64_t serial, lane taken, int64_t operations, int64_t bytes)
{
    if (LIKELY(!serial)) return true;
    if (UNLIKELY(thread_tally.serial != serial)) return false;
    tally_add(&thread_tally.counts->lanes[taken].operations, operations);
    tally_add(&thread_tally.counts->lanes[taken].bytes, bytes);
    return true;
}

/* Gives NULL if all four settings are off. */
rma_status monitor_open(const settings *values, monitor **opened);

/* These two take NULL, whose serial number is 0. No other number is used twice. */
uint64_t monitor_serial(const monitor *watcher);
bool monitor_sees_all(const monitor *watcher);

/* The rank to report. Called at most once. */
void monitor_label(monitor *watcher, int64_t rank);

/* The time for a slice of the trace; 0 without one, since counting needs no clock. */
int64_t monitor_clock(const monitor *watcher);

/* An operation that the calling thread has just started. */
void monitor_access(monitor *watcher, const trace_slice *slice, lane taken);

/* The whole of the program's call that the thread is about to leave. It takes NULL. */
void monitor_call(monitor *watcher, int64_t start, int64_t end);

/* A turn of a wait, from `start` until now. `first` is whether the wait began with it. Its spinning
 * counts `weight` times. */
void monitor_turn(monitor *watcher, const char *what, int rank, int64_t start, bool first, int weight);

/* Prints the lines of RMA_STATS, if it is on. */
void monitor_report(monitor *watcher);

void monitor_close(monitor *watcher);
