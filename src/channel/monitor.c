/* Counts a context's operations and waits for RMA_STATS, and passes them on for RMA_TRACE. */
#include "channel/monitor.h"

#include "base/error.h"

enum {
    /* Less than both takes milliseconds on any route, and is not worth advice. */
    ADVICE_OPERATIONS = 1000,
    ADVICE_BYTES = 16 << 20,
    SPIN_MAX_NS = 4000, /* in one turn */
    TURN_GAP_NS = 2000, /* a longer time between two turns of one waiter was spent on work */
};

typedef struct traffic {
    uint64_t operations, bytes;
} traffic;

struct monitor {
    bool reports, sees_all;
    int64_t rank;
    trace *events; /* NULL without RMA_TRACE */
    uint64_t serial;
    tally *_Atomic tallies;
    tally spare; /* shared by the threads that find no memory for one, whose counts may then fall short */
};

_Thread_local tally_use thread_tally __attribute__((tls_model("initial-exec")));

/* When the thread's latest turn ended; 0 if it has started an operation since. */
static _Thread_local int64_t turned_at __attribute__((tls_model("initial-exec")));

rma_status monitor_open(const settings *values, monitor **opened)
{
    *opened = NULL;
    bool sees_all = *values->trace || values->profile || values->check;
    if (!values->stats && !sees_all) return RMA_OK;
    monitor *watcher = calloc(1, sizeof *watcher);
    if (!watcher) return FAIL(RMA_ERR_NO_MEMORY, "no memory for RMA_STATS or RMA_TRACE");
    static _Atomic uint64_t opened_so_far;
    watcher->serial = ++opened_so_far;
    watcher->reports = values->stats;
    watcher->sees_all = sees_all;
    watcher->tallies = &watcher->spare;
    rma_status status = *values->trace ? trace_open(values, &watcher->events) : RMA_OK;
    if (status == RMA_OK)
        *opened = watcher;
    else
        free(watcher);
    return status;
}

uint64_t monitor_serial(const monitor *watcher)
{
    return watcher ? watcher->serial : 0;
}

bool monitor_sees_all(const monitor *watcher)
{
    return watcher && watcher->sees_all;
}

void monitor_label(monitor *watcher, int64_t rank)
{
    if (!watcher) return;
    watcher->rank = rank;
    atomic_compare_exchange_strong(&process_label, &(int64_t){-1}, rank);
    if (watcher->events) trace_name(watcher->events, rank);
}

int64_t monitor_clock(const monitor *watcher)
{
    return watcher->events ? clock_ns() : 0;
}

/* A new thread takes over the tally of an ended one that had its address. */
static tally *tally_of_thread(monitor *watcher)
{
    if (LIKELY(thread_tally.serial == watcher->serial)) return thread_tally.counts;
    tally *own = watcher->tallies;
    while (own && own->thread != &thread_tally) own = own->next;
    if (!own) {
        if (!(own = aligned_alloc(CACHE_LINE, (size_t)round_up(sizeof *own, CACHE_LINE))))
            return &watcher->spare;
        *own = (tally){.thread = &thread_tally, .next = watcher->tallies};
        while (!atomic_compare_exchange_weak(&watcher->tallies, &own->next, own)) {
        }
    }
    if (!watcher->sees_all) thread_tally = (tally_use){watcher->serial, own};
    return own;
}

void monitor_access(monitor *watcher, const trace_slice *slice, lane taken)
{
    tally *own = tally_of_thread(watcher);
    turned_at = 0;
    tally_add(&own->lanes[taken].operations, 1);
    tally_add(&own->lanes[taken].bytes, slice->bytes);
    thread_caller.bytes += slice->bytes;
    if (watcher->events) trace_add(watcher->events, slice, false);
}

void monitor_call(monitor *watcher, int64_t start, int64_t end)
{
    if (!watcher || !watcher->events) return;
    trace_slice slice = {.name = thread_caller.name,
                         .window = thread_caller.window,
                         .is_call = true,
                         .start = start,
                         .end = end};
    trace_add(watcher->events, &slice, false);
}

void monitor_turn(monitor *watcher, const char *what, int rank, int64_t start, bool first, int weight)
{
    bool continues = !first && start - turned_at < TURN_GAP_NS;
    trace_slice slice = {.name = what,
                         .window = thread_caller.window,
                         .start = continues ? turned_at : start,
                         .end = clock_ns(),
                         .rank = rank};
    turned_at = slice.end;
    int64_t took = slice.end - slice.start;
    tally_add(&tally_of_thread(watcher)->waited, took + (weight - 1) * min64(took, SPIN_MAX_NS));
    if (watcher->events) trace_add(watcher->events, &slice, continues);
}

/* Names the commonest detour, if detours took most of the operations or most of the bytes. */
static void advise(const monitor *watcher, const traffic *by_detour, uint64_t operations, uint64_t bytes)
{
#define DETOUR_ADVICE(name, advice) advice,
    static const char *const advice[DETOUR_KINDS] = {NULL, DETOURS(DETOUR_ADVICE)};
    uint64_t slow_operations = 0, slow_bytes = 0, most = 0;
    for (int cause = 1; cause < DETOUR_KINDS; cause++) {
        slow_operations += by_detour[cause].operations;
        slow_bytes += by_detour[cause].bytes;
    }
    bool by_count = slow_operations >= ADVICE_OPERATIONS && slow_operations > operations / 2;
    if (!by_count && (slow_bytes < ADVICE_BYTES || slow_bytes <= bytes / 2)) return;
    int commonest = 0;
    for (int cause = 1; cause < DETOUR_KINDS; cause++) {
        uint64_t part = by_count ? by_detour[cause].operations : by_detour[cause].bytes;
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
    traffic by_route[TRANSPORT_KINDS] = {0}, by_detour[DETOUR_KINDS] = {0};
    int64_t waited = 0;
    for (const tally *each = watcher->tallies; each; each = each->next) {
        waited += each->waited;
        for (int taken = 0; taken < LANES; taken++) {
            traffic *sums[] = {&by_route[taken / DETOUR_KINDS], &by_detour[taken % DETOUR_KINDS]};
            for (size_t i = 0; i < LENGTH(sums); i++) {
                sums[i]->operations += (uint64_t)each->lanes[taken].operations;
                sums[i]->bytes += (uint64_t)each->lanes[taken].bytes;
            }
        }
    }
    uint64_t all_operations = 0, all_bytes = 0;
    char counts[TRANSPORT_KINDS * 48], sizes[sizeof counts];
    int counted = 0, sized = 0;
    for (transport_kind route = 0; route < TRANSPORT_KINDS; route++) {
        uint64_t operations = by_route[route].operations, bytes = by_route[route].bytes;
        counted += sprintf(counts + counted, " %s=%" PRIu64, transport_name(route), operations);
        sized += sprintf(sizes + sized, " %s_bytes=%" PRIu64, transport_name(route), bytes);
        all_operations += operations;
        all_bytes += bytes;
    }
    int64_t microseconds = waited / 1000;
    /* One call, so that the lines of ranks do not mix. */
    fprintf(stderr, "librma: rank %" PRId64 "%s%s waited=%" PRId64 ".%06ds\n", watcher->rank, counts, sizes,
            microseconds / 1000000, (int)(microseconds % 1000000));
    advise(watcher, by_detour, all_operations, all_bytes);
}

void monitor_close(monitor *watcher)
{
    if (!watcher) return;
    if (thread_caller.monitor == watcher) thread_caller.monitor = NULL;
    if (watcher->events) trace_close(watcher->events);
    for (tally *each = watcher->tallies, *next; each != &watcher->spare; each = next) {
        next = each->next;
        free(each);
    }
    free(watcher);
}
