/* Makes, reads and resets notification counters. */
#include "counters.h"
#include "lifetime.h"
#include "progress.h"

#include <rma/mpix.h>
#include <utlist.h>

struct threshold {
    struct counters *_Atomic counters; /* whose list it is in; NULL once `reached` is decided */
    int index;
    MPI_Count value;
    bool reached;
    struct threshold *prev, *next;
};

static _Atomic int64_t *counter_at(const struct counters *counters, int index)
{
    return (_Atomic int64_t *)(void *)(counters->memory + (size_t)index * COUNTER_BYTES);
}

/* Pairs with the notification's update, which follows its access. */
static int64_t load(const struct counters *counters, int index)
{
    return atomic_load_explicit(counter_at(counters, index), memory_order_acquire);
}

/* With the lock held. */
static void decide(struct threshold *threshold, bool reached)
{
    threshold->reached = reached;
    DL_DELETE(threshold->counters->thresholds, threshold);
    threshold->counters = NULL;
}

/* Where a neighbour's data comes by message, so should its notification: one that is stored directly would
 * have to wait for the data's acknowledgement. A rank takes its own memory to be like its next neighbour's.
 */
static bool neighbours_send_messages(const struct window *window)
{
    const rma_team *team = rma_win_team(window->engine);
    rma_route route = RMA_ROUTE_MAPPED;
    if (window->attribute.flavour == MPI_WIN_FLAVOR_DYNAMIC) return true;
    for (int step = 1; step < (int)window->ranks && !window->all_mapped; step++) {
        int other = (window->rank + step) % (int)window->ranks;
        if (rma_team_node(team, other) == rma_team_node(team, window->rank))
            return rma_win_route(window->engine, other, &route) == RMA_OK && route != RMA_ROUTE_MAPPED;
    }
    return false;
}

static int allocate(const struct window *window, int count, struct counters **made)
{
    if (count < 0 || count > MPIX_MAX_NUM_NOTIFY)
        return FAIL(MPI_ERR_ARG, "a rank can have 0 to %d counters, not %d", MPIX_MAX_NUM_NOTIFY, count);
    struct counters *counters = *made = malloc(sizeof *counters);
    TRY(error_unless_allocated(counters));
    *counters = (struct counters){.shared = !neighbours_send_messages(window),
                                  .own = count,
                                  .fewest = count,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    size_t bytes = (size_t)(count ? count : 1) * COUNTER_BYTES;
    if (counters->shared)
        TRY(error_from_engine(rma_mem_alloc(lifetime_context, (int64_t)bytes, 0, &counters->memory)));
    else
        TRY(error_unless_allocated(counters->memory = aligned_alloc(COUNTER_BYTES, bytes)));
    memset(counters->memory, 0, bytes);
    return MPI_SUCCESS;
}

/* After its window, so that no notification is still to come. */
static void release(struct counters *counters)
{
    if (!counters) return;
    pthread_mutex_lock(&counters->lock);
    for (struct threshold *first; (first = counters->thresholds);)
        decide(first, load(counters, first->index) >= first->value);
    pthread_mutex_unlock(&counters->lock);
    if (counters->shared)
        (void)rma_mem_free(lifetime_context, counters->memory);
    else
        free(counters->memory);
    free(counters);
}

int counters_free(struct window *window)
{
    struct counters *counters = window->counters;
    if (!counters) return MPI_SUCCESS;
    window->counters = NULL;
    int code = error_from_engine(rma_win_free(counters->engine));
    release(counters);
    return code;
}

/* A rank's note is its count, or the negated class of its failure. */
static int learn_fewest(const struct window *window, rma_win *engine, int *fewest)
{
    for (int rank = 0; rank < (int)window->ranks; rank++) {
        uint64_t note = 0;
        TRY(error_from_engine(rma_win_note(engine, rank, &note)));
        if ((int)note < 0) return FAIL(-(int)note, "the call failed on rank %d", rank);
        if ((int)note < *fewest) *fewest = (int)note;
    }
    return MPI_SUCCESS;
}

int counters_replace(struct window *window, int count, int code)
{
    struct counters *made = NULL;
    rma_win *engine = NULL;
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    if (code == MPI_SUCCESS) code = allocate(window, count, &made);
    bool ready = code == MPI_SUCCESS;
    options.flags = RMA_WIN_HOST_BUFFERS;
    options.note = (uint64_t)(ready ? count : -code);
    rma_status status =
        rma_win_create(rma_win_team(window->engine), ready ? made->memory : NULL,
                       ready ? (int64_t)(count ? count : 1) * COUNTER_BYTES : 0, &options, &engine);
    if (ready)
        code = status == RMA_OK ? learn_fewest(window, engine, &made->fewest) : error_from_engine(status);
    if (code != MPI_SUCCESS) {
        if (engine) (void)rma_win_free(engine);
        release(made);
        return code;
    }
    made->engine = engine;
    rma_check_promise(engine, RMA_PROMISE_ATOMIC, 0, "MPIX_Win_set_num_notify");
    code = counters_free(window);
    window->counters = made;
    return code;
}

int counters_count(const struct window *window, int rank, int *count)
{
    uint64_t note = 0;
    TRY(error_unless_given(count, "num_notifications"));
    TRY(window_check_rank(window, rank));
    if (window->counters) TRY(error_from_engine(rma_win_note(window->counters->engine, rank, &note)));
    *count = (int)note;
    return MPI_SUCCESS;
}

int counters_check(const struct window *window, int rank, int index)
{
    int count = 0;
    if (LIKELY(window->counters && (unsigned)index < (unsigned)window->counters->fewest)) return MPI_SUCCESS;
    TRY(counters_count(window, rank, &count));
    if (index >= 0 && index < count) return MPI_SUCCESS;
    return FAIL(MPIX_ERR_RMA_NOTIFICATION, "there is no counter %d among the %d of rank %d%s", index, count,
                rank, window->counters ? "" : "; MPIX_Win_set_num_notify makes them");
}

/* Serves peers once, and notices their deaths. rma_progress() might stay for more when the counter has
 * changed. */
static int poll_once(const struct counters *counters, int index)
{
    const rma_signal change = {counters->engine, (int64_t)index * COUNTER_BYTES, RMA_NE,
                               (uint64_t)load(counters, index)};
    TRY(error_from_engine(rma_wait_signals(&change, 1, 0, &(int){0}, NULL)));
    rma_check_poll();
    return MPI_SUCCESS;
}

/* On mapped memory a notification is a store, so most turns of a loop need not poll. */
static int before_reading(const struct window *window, int index, const MPI_Count *value)
{
    TRY(error_unless_given(value, "value"));
    TRY(counters_check(window, window->rank, index));
    if (progress_polled || progress_countdown <= 0) TRY(poll_once(window->counters, index));
    progress_host_if_due();
    return MPI_SUCCESS;
}

int counters_read(const struct window *window, int index, MPI_Count *value)
{
    TRY(before_reading(window, index, value));
    *value = load(window->counters, index);
    return MPI_SUCCESS;
}

int counters_exchange(const struct window *window, int index, MPI_Count value, MPI_Count *old)
{
    TRY(before_reading(window, index, old));
    struct counters *counters = window->counters;
    /* A loop of resets must leave the cache line to the notifier. */
    if ((*old = load(counters, index)) == value) return MPI_SUCCESS;
    struct threshold *each = NULL;
    struct threshold *next = NULL;
    pthread_mutex_lock(&counters->lock);
    *old = atomic_exchange(counter_at(counters, index), value);
    DL_FOREACH_SAFE (counters->thresholds, each, next)
        if (each->index == index && *old >= each->value) decide(each, true);
    pthread_mutex_unlock(&counters->lock);
    return MPI_SUCCESS;
}

int counters_flush_slowly(const struct window *window, int rank)
{
    rma_win *engine = window->counters->engine;
    return error_from_engine(rank < 0 ? rma_flush_all(engine) : rma_flush(engine, rank));
}

int threshold_new(const struct window *window, int index, MPI_Count value, struct threshold **made)
{
    TRY(counters_check(window, window->rank, index));
    struct counters *counters = window->counters;
    TRY(error_unless_allocated(*made = malloc(sizeof **made)));
    **made = (struct threshold){counters, index, value, false, NULL, NULL};
    pthread_mutex_lock(&counters->lock);
    DL_APPEND(counters->thresholds, *made);
    pthread_mutex_unlock(&counters->lock);
    return MPI_SUCCESS;
}

bool threshold_is_ready(struct threshold *threshold)
{
    const struct counters *counters = threshold->counters;
    return !counters || load(counters, threshold->index) >= threshold->value;
}

static bool is_ready(void *argument)
{
    struct threshold *threshold = argument;
    const struct counters *counters = threshold->counters;
    if (!counters || threshold_is_ready(threshold)) return true;
    rma_wait_describe(&(rma_signal){counters->engine, (int64_t)threshold->index * COUNTER_BYTES, RMA_GE,
                                    (uint64_t)threshold->value},
                      (uint64_t)load(counters, threshold->index));
    return false;
}

void threshold_free(struct threshold *threshold)
{
    struct counters *counters = threshold ? threshold->counters : NULL;
    if (counters) {
        pthread_mutex_lock(&counters->lock);
        if (threshold->counters) decide(threshold, false);
        pthread_mutex_unlock(&counters->lock);
    }
    free(threshold);
}

int threshold_finish(struct threshold **threshold, bool wait)
{
    struct threshold *self = *threshold;
    const struct counters *counters = self->counters;
    int code = MPI_SUCCESS;
    bool ready = threshold_is_ready(self);
    /* The wait also ends if another team has failed. The poll tells whether the failure concerns this window.
     */
    while (!ready && code == MPI_SUCCESS) {
        if (wait &&
            (ready = rma_wait_until(lifetime_context, "a notification", -1, is_ready, self) == RMA_OK))
            break;
        code = poll_once(counters, self->index);
        ready = threshold_is_ready(self);
        if (!wait && !ready && code == MPI_SUCCESS) return MPI_SUCCESS;
    }
    rma_check_poll();
    if (!self->counters && !self->reached)
        code = FAIL(MPIX_ERR_RMA_NOTIFICATION, "counter %d was freed before it reached %lld", self->index,
                    (long long)self->value);
    threshold_free(self);
    *threshold = NULL;
    return code;
}
