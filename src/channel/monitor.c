/* Counts a context's operations and waits for RMA_STATS, and passes them on for RMA_TRACE. */
#include "channel/monitor.h"

#include "base/error.h"

enum {
    /* Less than both takes milliseconds on any route, and is not worth advice. */
    ADVICE_OPERATIONS = 1000,
    ADVICE_BYTES = 16 << 20,
    TURN_GAP_NS = 2000, /* a longer time between two turns of one waiter was spent on work */
};

typedef struct traffic {
    _Atomic uint64_t operations, bytes;
} traffic;

struct monitor {
    bool reports;
    int64_t rank;
    trace *events; /* NULL without RMA_TRACE */
    traffic by_route[TRANSPORT_KINDS], by_detour[DETOUR_KINDS];
    _Atomic int64_t waited;
};

/* When the thread's latest turn ended; 0 if it has started an operation since. */
static _Thread_local int64_t turned_at;

rma_status monitor_open(const settings *values, monitor **opened)
{
    *opened = NULL;
    if (!values->stats && !*values->trace) return RMA_OK;
    monitor *watcher = calloc(1, sizeof *watcher);
    if (!watcher) return FAIL(RMA_ERR_NO_MEMORY, "no memory for RMA_STATS or RMA_TRACE");
    watcher->reports = values->stats;
    rma_status status = *values->trace ? trace_open(values, &watcher->events) : RMA_OK;
    if (status == RMA_OK)
        *opened = watcher;
    else
        free(watcher);
    return status;
}

void monitor_label(monitor *watcher, int64_t rank)
{
    if (!watcher) return;
    watcher->rank = rank;
    if (watcher->events) trace_name(watcher->events, rank);
}

int64_t monitor_clock(const monitor *watcher)
{
    return watcher->events ? clock_ns() : 0;
}

static void count(traffic *total, int64_t bytes)
{
    atomic_fetch_add_explicit(&total->operations, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&total->bytes, (uint64_t)bytes, memory_order_relaxed);
}

void monitor_access(monitor *watcher, const trace_slice *slice, transport_kind route, detour cause)
{
    turned_at = 0;
    count(&watcher->by_route[route], slice->bytes);
    if (cause) count(&watcher->by_detour[cause], slice->bytes);
    if (watcher->events) trace_add(watcher->events, slice, false);
}

void monitor_turn(monitor *watcher, const char *what, int rank, int64_t start, bool first)
{
    bool continues = !first && start - turned_at < TURN_GAP_NS;
    trace_slice slice = {
        .name = what, .start = continues ? turned_at : start, .end = clock_ns(), .rank = rank};
    turned_at = slice.end;
    atomic_fetch_add_explicit(&watcher->waited, slice.end - slice.start, memory_order_relaxed);
    if (watcher->events) trace_add(watcher->events, &slice, continues);
}

/* Names the commonest detour, if detours took most of the operations or most of the bytes. */
static void advise(monitor *watcher, uint64_t operations, uint64_t bytes)
{
#define DETOUR_ADVICE(name, advice) advice,
    static const char *const advice[DETOUR_KINDS] = {NULL, DETOURS(DETOUR_ADVICE)};
    uint64_t slow_operations = 0, slow_bytes = 0, most = 0;
    for (int cause = 1; cause < DETOUR_KINDS; cause++) {
        slow_operations += watcher->by_detour[cause].operations;
        slow_bytes += watcher->by_detour[cause].bytes;
    }
    bool by_count = slow_operations >= ADVICE_OPERATIONS && slow_operations > operations / 2;
    if (!by_count && (slow_bytes < ADVICE_BYTES || slow_bytes <= bytes / 2)) return;
    int commonest = 0;
    for (int cause = 1; cause < DETOUR_KINDS; cause++) {
        uint64_t part = by_count ? watcher->by_detour[cause].operations : watcher->by_detour[cause].bytes;
        if (part > most) commonest = cause;
        if (part > most) most = part;
    }
    fprintf(stderr, "librma: advice for rank %" PRId64 ": %d%% of its %s went to %s\n", watcher->rank,
            (int)((__uint128_t)most * 100 / (by_count ? operations : bytes)),
            by_count ? "operations" : "bytes", advice[commonest]);
}

void monitor_report(monitor *watcher)
{
    if (!watcher || !watcher->reports) return;
    uint64_t all_operations = 0, all_bytes = 0;
    char counts[TRANSPORT_KINDS * 48], sizes[sizeof counts];
    int counted = 0, sized = 0;
    for (transport_kind route = 0; route < TRANSPORT_KINDS; route++) {
        uint64_t operations = watcher->by_route[route].operations, bytes = watcher->by_route[route].bytes;
        counted += sprintf(counts + counted, " %s=%" PRIu64, transport_name(route), operations);
        sized += sprintf(sizes + sized, " %s_bytes=%" PRIu64, transport_name(route), bytes);
        all_operations += operations;
        all_bytes += bytes;
    }
    int64_t microseconds = watcher->waited / 1000;
    /* One call, so that the lines of ranks do not mix. */
    fprintf(stderr, "librma: rank %" PRId64 "%s%s waited=%" PRId64 ".%06ds\n", watcher->rank, counts, sizes,
            microseconds / 1000000, (int)(microseconds % 1000000));
    advise(watcher, all_operations, all_bytes);
}

void monitor_close(monitor *watcher)
{
    if (watcher && watcher->events) trace_close(watcher->events);
    free(watcher);
}
