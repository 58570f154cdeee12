/* The life of a context, its memory, and the round of progress that every thread shares. */
#include "team/context.h"

#include "base/backoff.h"
#include "base/error.h"
#include "base/remote_fence.h"
#include "runtime/bootstrap.h"
#include "team/channel.h"
#include "team/fork.h"
#include "team/monitor.h"
#include "team/team.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
    LOOKS_PER_CLOCK = 64,
    LINGER_NS = 1500,
    LONGEST_STAY_NS = 30000,
    LONGEST_PAUSE_NS = 40000,
    POLLS_TO_DISARM = 256,
    ROUNDS_PER_HOLD = 16, /* of the lock by the progress thread */
    STALL_NS = 50000,     /* how long it waits for a peer to make room, before it leaves that to a tick */
};

/* Tries again at once while nothing else needs the thread or its core, since the way round a wait delays a
 * message. */
static NOINLINE bool poll_networks(rma_context *context, int tries)
{
    bool worked = false;
    do {
        for (int kind = TRANSPORT_SHM + 1; kind < TRANSPORT_KINDS; kind++) {
            transport *open = context->transports[kind];
            if (open) worked |= open->ops->poll(open);
        }
    } while (!worked && --tries > 0 && !context->pending && !latch_is_wanted(&context->lock) &&
             !backoff_is_crowded() && shm_seems_quiet(context->transports[TRANSPORT_SHM]));
    return worked;
}

static ALWAYS_INLINE bool poll_round(rma_context *context, int tries)
{
    transport *near = context->transports[TRANSPORT_SHM];
    bool worked = near && near->ops->poll(near);
    if (UNLIKELY(context->networked)) worked |= poll_networks(context, worked ? 1 : tries);
    if (UNLIKELY(context->service_waits)) context->service_waits = context->service->poll(context);
    if (context->pending) worked |= channels_advance(context);
    context->unsettled = context->service_waits || context->pending;
    atomic_store_explicit(&context->eventful, context->unsettled || context->networked, memory_order_relaxed);
    if (!worked) return false;
    atomic_store_explicit(&context->worked, atomic_load_explicit(&context->worked, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (UNLIKELY(context->sleepers)) futex_wake(&context->worked, INT32_MAX);
    return true;
}

/* The program polls, so peers need not wake the progress thread. It arms again when it next looks up. */
static void disarm_all(rma_context *context)
{
    progress_soon(&context->thread);
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        transport *open = context->transports[kind];
        if (open && open->ops->disarm) open->ops->disarm(open);
    }
    context->armed = false;
}

bool context_poll_up_to(rma_context *context, int tries)
{
    unsigned count = atomic_load_explicit(&context->polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&context->polls, count, memory_order_relaxed);
    bool worked = poll_round(context, tries);
    if (context->networked || count % LOOKS_PER_POLL == 0) {
        progress_note_polling(&context->thread);
        if (UNLIKELY(context->armed) && count % POLLS_TO_DISARM == 0) disarm_all(context);
    }
    /* The work may have used up the wake-up of the progress thread, which must then arm again. */
    if (context->unsettled || (worked && context->armed)) progress_soon(&context->thread);
    return worked;
}

/* Only the window layer's records come in streams that are worth staying for. */
typedef enum poll_outcome { POLL_IDLE, POLL_WORKED, POLL_SERVED } poll_outcome;

static poll_outcome poll_if_free(rma_context *context, int tries)
{
    if (!latch_try(&context->lock)) return POLL_IDLE;
    context->stream.serving = false;
    poll_outcome outcome = !context_poll_up_to(context, tries) ? POLL_IDLE
                           : context->stream.serving           ? POLL_SERVED
                                                               : POLL_WORKED;
    context_unlock(context);
    return outcome;
}

/* A request is mostly followed by another within a round trip, sooner than an embedder's loop returns. */
static NOINLINE void linger(rma_context *context)
{
    int64_t start = clock_ns(), worked_at = start;
    for (int64_t now = start; now - worked_at < LINGER_NS && now - start < LONGEST_STAY_NS;) {
        int look = 0;
        for (; look < LOOKS_PER_CLOCK && context_seems_quiet(context); look++) cpu_relax();
        bool worked = look < LOOKS_PER_CLOCK && poll_if_free(context, 1) != POLL_IDLE;
        now = clock_ns();
        if (worked) worked_at = now;
    }
}

/* Over a network the pause between requests is long, and an embedder's loop makes system calls of its own.
 * So it runs during the first part of the pause, and then this polls until the next request is overdue. */
static NOINLINE bool poll_when_due(rma_context *context)
{
    int64_t last = atomic_load_explicit(&context->stream.worked_at, memory_order_relaxed);
    int64_t expected = atomic_load_explicit(&context->stream.pause, memory_order_relaxed);
    for (backoff pace = {.slow = true};; backoff_turn(&pace)) {
        int64_t pause = clock_ns() - last;
        bool due = pause >= expected / 4 && pause < 2 * expected;
        poll_outcome outcome = poll_if_free(context, due ? NETWORK_TRIES : 1);
        if (outcome != POLL_IDLE) {
            if (due) pause = max64(pause, expected); /* the tries took an unknown time */
            atomic_store_explicit(&context->stream.pause,
                                  outcome == POLL_SERVED && pause < LONGEST_PAUSE_NS ? pause : 0,
                                  memory_order_relaxed);
            atomic_store_explicit(&context->stream.worked_at, clock_ns(), memory_order_relaxed);
            return true;
        }
        if (!due) return false;
    }
}

bool rma_progress(rma_context *context)
{
    if (!context || context_can_skip_poll(context)) return false;
    bool serves = !shm_seems_quiet(context->transports[TRANSPORT_SHM]);
    if (!serves && atomic_load_explicit(&context->networked, memory_order_relaxed))
        return poll_when_due(context);
    poll_outcome outcome = poll_if_free(context, 1);
    if (serves && outcome == POLL_SERVED) linger(context);
    return outcome != POLL_IDLE;
}

static bool arm_all(rma_context *context)
{
    context->armed = true;
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        transport *open = context->transports[kind];
        if (open && !open->ops->arm(open)) return false;
    }
    return true;
}

/* The progress thread's turn. */
static progress_outcome serve(void *argument)
{
    rma_context *context = argument;
    int64_t worked_at = 0;
    if (!latch_try(&context->lock)) {
        if (progress_not_needed(&context->thread, true)) return PROGRESS_LEFT;
        context_lock(context);
    }
    for (unsigned round = 1;; round++) {
        if (poll_round(context, 1))
            worked_at = clock_ns();
        else if ((!context->pending || clock_ns() - worked_at > STALL_NS) && arm_all(context))
            break;
        if (round % ROUNDS_PER_HOLD == 0) {
            context_unlock(context);
            if (progress_not_needed(&context->thread, false)) return PROGRESS_LEFT;
            context_lock(context);
        }
    }
    bool unsettled = context->unsettled;
    context_unlock(context);
    return unsettled ? PROGRESS_UNSETTLED : PROGRESS_ARMED;
}

rma_status options_read(void *into, size_t bytes, const void *options)
{
    if (!options) return RMA_OK;
    size_t given;
    memcpy(&given, options, sizeof given);
    if (given < sizeof given || given > 4096)
        return FAIL(RMA_ERR_ARG, "options have size %zu; start from their _INIT macro", given);
    for (size_t i = bytes; i < given; i++)
        if (((const char *)options)[i])
            return FAIL(RMA_ERR_ARG, "options use a field that librma " RMA_VERSION " lacks");
    memcpy(into, options, given < bytes ? given : bytes);
    return RMA_OK;
}

static rma_status open_transport(rma_context *context, transport_kind kind)
{
    if (context->transports[kind]) return RMA_OK;
    transport *opened;
    listeners known;
    if (kind != TRANSPORT_SHM) listeners_find(&known, NULL, NULL, 0);
    TRY(transport_open(kind, &context->host, &opened));
    rma_status status = progress_watch(&context->thread, opened->descriptor);
    if (status != RMA_OK) {
        opened->ops->close(opened);
        return status;
    }
    context->transports[kind] = opened;
    if (kind == TRANSPORT_SHM) return RMA_OK;
    context->networked = true;
    listeners_find(&context->listeners[kind], &known, opened->address, opened->address_bytes);
    descriptors_close_on_exec(opened->descriptor, &context->listeners[kind]);
    return RMA_OK;
}

rma_status context_open_transport(rma_context *context, transport_kind kind)
{
    context_lock(context);
    return context_leave(context, open_transport(context, kind));
}

static rma_status context_start(rma_context *context, const rma_context_options *options)
{
    TRY(options_read(&context->options, sizeof context->options, options));
    TRY(settings_read(&context->settings));
    TRY(monitor_open(&context->settings, &context->monitor));
    if (context->options.label >= 0) monitor_label(context->monitor, context->options.label);
    context->node = topology_node();
    context->host = (transport_host){
        .settings = &context->settings,
        .argument = context,
        .deliver = channel_deliver,
        .lost = peer_lost,
        .describe_error = error_describe,
        .device_distances = topology_device_distances,
    };
    if (getrandom(&context->host.self, sizeof context->host.self, 0) < 0)
        return FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    context->host.self |= 1;
    remote_fence_enlist();
    TRY(progress_start(&context->thread, serve, context));
    rma_status status = context_open_transport(context, TRANSPORT_SHM);
    if (status != RMA_OK) progress_stop(&context->thread);
    return status;
}

rma_status rma_context_create(const rma_context_options *options, rma_context **made)
{
    if (!made) return FAIL(RMA_ERR_ARG, "rma_context_create: no place for the context");
    rma_context *context = calloc(1, sizeof *context);
    if (!context) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a context");
    context->options = (rma_context_options)RMA_CONTEXT_OPTIONS_INIT;
    rma_status status = context_start(context, options);
    if (status == RMA_OK) {
        fork_watch(context);
        *made = context;
    } else {
        monitor_close(context->monitor);
        free(context);
    }
    return status;
}

rma_status rma_context_close(rma_context *context)
{
    if (!context) return FAIL(RMA_ERR_ARG, "the context to end is NULL");
    if (context->forked || context->leaving) return RMA_OK;
    context->options.wait_hook = NULL; /* its owner may be half gone */
    context_lock(context);
    context->leaving = true;
    channels_take_leave(context);
    context_unlock(context);
    progress_stop(&context->thread);
    context->thread.descriptors = context->thread.timer = -1; /* for a later fork */
    monitor_report(context->monitor);
    monitor_close(context->monitor);
    return RMA_OK;
}

rma_status rma_context_destroy(rma_context *context)
{
    TRY(rma_context_close(context));
    if (context->forked) return RMA_OK;
    fork_forget(context);
    if (context->service) context->service->destroy(context);
    for (int kind = TRANSPORT_KINDS - 1; kind >= 0; kind--)
        if (context->transports[kind]) context->transports[kind]->ops->close(context->transports[kind]);
    teams_destroy(context);
    channels_destroy(context);
    peers_destroy(context);
    if (context->job.bootstrap) bootstrap_close(context->job.bootstrap);
    free(context);
    return RMA_OK;
}

rma_status rma_mem_alloc(rma_context *context, int64_t bytes, int64_t alignment, void *memory)
{
    if (!context || !memory) return FAIL(RMA_ERR_ARG, "rma_mem_alloc: a NULL argument");
    void *block;
    TRY(heap_lend(context_heap(context), bytes, alignment, &block));
    memcpy(memory, &block, sizeof block);
    return RMA_OK;
}

rma_status rma_mem_free(rma_context *context, void *memory)
{
    if (!context) return FAIL(RMA_ERR_ARG, "rma_mem_free: the context is NULL");
    if (!memory || heap_take_back(context_heap(context), memory)) return RMA_OK;
    return FAIL(RMA_ERR_ARG, "%p did not come from rma_mem_alloc, or is free already", memory);
}
