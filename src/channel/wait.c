/* The one way to wait. */
#include "channel/wait.h"

#include "base/error.h"
#include "base/futex.h"
#include "channel/monitor.h"
#include "channel/poll.h"
#include "channel/private.h"

enum {
    HOOK_NS = 50000,       /* most waits are over by then, and the embedder's hook would only slow them */
    TOUCH_NS = 1000000,    /* and few last this long, so getting in touch is rare */
    TURNS_PER_REST = 32,   /* of a wait that keeps finding work, or that polls for others' sake alone */
    WAITS_PER_SAMPLE = 13, /* a prime, so as not to fall in step with a loop */
    YOUNG_TURNS = 256,
    TURNS_TO_TOUCH = 1024 * TURNS_PER_REST,
};

static rma_status has_left(const waiter *wait)
{
    return FAIL(RMA_ERR_PEER, "rank %d has destroyed its context", wait->rank);
}

static ALWAYS_INLINE rma_status failure(const waiter *wait)
{
    if (!wait->group) return RMA_OK;
    TRY(group_status(wait->group));
    return wait->rank < 0 || wait->group->members[wait->rank]->state != PEER_LEFT ? RMA_OK : has_left(wait);
}

rma_status wait_check(waiter *wait)
{
    TRY(failure(wait));
    if (!wait->group || wait->rank < 0 || wait->rank == wait->group->rank) return RMA_OK;
    channel *to;
    /* The caller may have a place in a queue, or owe others its next step. */
    TRY(group_fail_on_error(wait->group, channel_to_member(wait->worker, wait->group, wait->rank, &to)));
    if (to->closed) return has_left(wait);
    if (!wait->connected) wait->connected = channel_room(to, 1) != 0; /* an empty batch, for the next poll */
    return RMA_OK;
}

void wait_report_stall(const waiter *wait, int64_t *report_at)
{
    const rma_context *context = wait->worker->context;
    if (!context->settings.stall) return;
    int64_t now = clock_ns();
    if (!*report_at) *report_at = now + context->settings.stall * 1000000000;
    if (now < *report_at) return;
    *report_at = INT64_MAX;
    char whom[80] = "";
    if (wait->rank >= 0 && wait->group)
        snprintf(whom, sizeof whom, " rank %d (it is rank %d in that team of %d)", wait->rank,
                 wait->group->rank, wait->group->size);
    else if (wait->rank >= 0)
        snprintf(whom, sizeof whom, " rank %d", wait->rank);
    const caller *call = &thread_caller;
    char where[2 * WINDOW_NAME + 64] = "";
    if (call->name && *call->window)
        snprintf(where, sizeof where, ", in %.64s on window \"%.63s\"", call->name, call->window);
    else if (call->name)
        snprintf(where, sizeof where, ", in %.64s", call->name);
    fprintf(stderr, "librma: rank %" PRId64 " has waited %" PRId64 " s for %s%s%s%s\n",
            max64(context->options.label, 0), context->settings.stall, wait->what, whom, where,
            call->awaited);
}

static void call_hook(const rma_context *context)
{
    if (context->options.wait_hook && !thread_caller.is_library)
        context->options.wait_hook(context->options.wait_argument);
}

static uint32_t work_count(const worker *self)
{
    return atomic_load_explicit(&self->worked, memory_order_relaxed);
}

/* Without the lock, after a poll that found nothing. A condition that only messages change cannot have
 * changed while the worker is quiet, so such a wait `lingers` here as long as it spins. */
static ALWAYS_INLINE void idle(waiter *wait, uint32_t worked, bool lingers)
{
    worker *self = wait->worker;
    /* The peer may be waiting for this process in turn. */
    if (UNLIKELY(self->index != 0)) lingers = false, worker_try_poll(context_main(self->context));
    wait->pace.slow = atomic_load_explicit(&self->networked, memory_order_relaxed);
    int64_t nap = backoff_turn(&wait->pace);
    while (lingers && !wait->pace.spun && work_count(self) == worked && worker_seems_quiet(self))
        nap = backoff_turn(&wait->pace);
    if (UNLIKELY(nap)) { /* work by another thread ends it */
        self->sleepers++;
        futex_sleep(&self->worked, worked, nap);
        self->sleepers--;
    }
    if (UNLIKELY(wait->pace.waited >= HOOK_NS)) call_hook(self->context);
}

static ALWAYS_INLINE rma_status turn(waiter *wait, bool locked)
{
    worker *self = wait->worker;
    rma_status status = failure(wait);
    if (UNLIKELY(wait->pace.waited >= TOUCH_NS || wait->pace.turns >= TURNS_TO_TOUCH) && status == RMA_OK &&
        (locked || worker_try_lock(self))) {
        status = wait_check(wait);
        if (!locked) worker_unlock(self);
    }
    if (UNLIKELY(status != RMA_OK)) {
        /* The peer may have met the condition just before it went, so the caller looks once more. */
        if (wait->error_seen) return status;
        wait->error_seen = true;
        return RMA_OK;
    }
    if (UNLIKELY(self->context->settings.stall)) wait_report_stall(wait, &wait->report_at);

    bool worked = locked ? worker_poll(self) : worker_try_poll(self);
    if (worked) wait->pace = (backoff){.turns = wait->pace.turns + 1};
    /* Traffic that keeps coming must keep neither other threads nor the embedder out. */
    if (worked && wait->pace.turns % TURNS_PER_REST) return RMA_OK;
    uint32_t count = work_count(self);
    if (locked) worker_unlock(self);
    if (worked)
        call_hook(self->context);
    else
        idle(wait, count, locked);
    if (locked) worker_lock(self);
    if (locked && !wait->pace.spun && !wait->pace.slow) worker_poll(self); /* a message has ended the spin */
    return RMA_OK;
}

static ALWAYS_INLINE rma_status turn_unlocked(waiter *wait)
{
    if (!wait->stores_only || wait->pace.spun || (wait->pace.turns + 1) % TURNS_PER_REST == 0)
        return turn(wait, false);
    backoff_turn(&wait->pace);
    return RMA_OK;
}

static NOINLINE rma_status timed_turn(waiter *wait, bool locked)
{
    static _Thread_local unsigned waits __attribute__((tls_model("initial-exec")));
    monitor *watcher = wait->worker->context->monitor;
    bool first = wait->pace.turns == 0;
    if (first) wait->sampled = waits++ % WAITS_PER_SAMPLE == 0;
    /* Reading the clock would lengthen a short wait by a tenth, so one of those stands for several. */
    bool young = wait->pace.turns < YOUNG_TURNS && !wait->pace.spun && !wait->worker->networked &&
                 !monitor_sees_all(watcher);
    if (young && !wait->sampled) return locked ? turn(wait, true) : turn_unlocked(wait);
    int64_t start = clock_ns();
    rma_status status = turn(wait, locked);
    monitor_turn(watcher, wait->what, wait->rank, start, first, young ? WAITS_PER_SAMPLE : 1);
    return status;
}

rma_status wait_turn(waiter *wait)
{
    return UNLIKELY(wait->worker->context->monitor) ? timed_turn(wait, true) : turn(wait, true);
}

rma_status wait_turn_unlocked(waiter *wait)
{
    return UNLIKELY(wait->worker->context->monitor) ? timed_turn(wait, false) : turn_unlocked(wait);
}

rma_status channel_await_room(channel *to, waiter *wait, size_t least, size_t *room)
{
    while (!(*room = channel_request_room(to, wait, least))) TRY(wait_turn(wait));
    return RMA_OK;
}

rma_status wait_to_map(const group *members, int rank, const heap_place *place, node_mapping **held,
                       void **address)
{
    waiter wait = waiter_for(context_main(members->context), members, rank, "the shared memory of");
    endpoint *source;
    TRY(channel_endpoint_to_member(wait.worker, members, rank, TRANSPORT_NODE, &source));
    for (;;) {
        TRY(node_map(source, place, held, address));
        if (*held) return RMA_OK;
        TRY(wait_turn(&wait));
    }
}

rma_status rma_wait_until(rma_context *context, const char *what, int rank, bool (*done)(void *argument),
                          void *argument)
{
    if (!context || !done) return FAIL(RMA_ERR_ARG, "rma_wait_until: a NULL argument");
    TRY(refuse_in_handler());
    waiter wait = waiter_for(context_main(context), NULL, rank < 0 ? -1 : rank,
                             what ? what : "a condition of the program's");
    channels_push(context);
    while (!done(argument)) {
        TRY(groups_status(context));
        if (UNLIKELY(thread_use.ever > 1)) rma_progress(context);
        TRY(wait_turn_unlocked(&wait));
    }
    /* `done` may use plain loads. Pairs with the writer's release. */
    atomic_thread_fence(memory_order_acquire);
    return RMA_OK;
}
