/* The one way to wait. */
#include "team/wait.h"

#include "base/error.h"
#include "team/channel.h"
#include "team/monitor.h"
#include "team/team.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HOOK_NS = 50000,     /* most waits are over by then, and the embedder's hook would only slow them */
    WATCH_NS = 1000000,  /* and few last this long, so getting in touch is rare */
    TURNS_PER_POLL = 32, /* of a wait for stores */
};

static ALWAYS_INLINE rma_status failure(const waiter *wait)
{
    if (wait->team) TRY(team_status(wait->team));
    if (wait->peer && wait->peer->state != PEER_PRESENT)
        return FAIL(RMA_ERR_PEER, "rank %d has destroyed its context", wait->rank);
    return RMA_OK;
}

rma_status wait_check(waiter *wait)
{
    TRY(failure(wait));
    if (wait->watching || !wait->peer || wait->peer->id == wait->context->host.self) return RMA_OK;
    channel *to;
    /* The caller may have a place in a queue, or owe others its next step. */
    TRY(team_desert(wait->team, team_channel(wait->team, wait->rank, &to)));
    wait->watching = channel_room(to, 1) != 0; /* an empty batch, which the next round sends */
    return RMA_OK;
}

/* The rank that must act, or -1. */
static int awaited_rank(const waiter *wait)
{
    return (wait->team && wait->peer) || wait->named ? wait->rank : -1;
}

void wait_report_stall(const waiter *wait, int64_t *report_at)
{
    const rma_context *context = wait->context;
    if (!context->settings.stall) return;
    int64_t now = clock_ns();
    if (!*report_at) *report_at = now + context->settings.stall * 1000000000;
    if (now < *report_at) return;
    *report_at = INT64_MAX;
    char whom[80] = "";
    int rank = awaited_rank(wait);
    if (rank >= 0 && wait->team)
        snprintf(whom, sizeof whom, " rank %d (it is rank %d in that team of %d)", rank, wait->team->rank,
                 wait->team->size);
    else if (rank >= 0)
        snprintf(whom, sizeof whom, " rank %d", rank);
    fprintf(stderr, "librma: rank %" PRId64 " has waited %" PRId64 " s for %s%s\n",
            max64(context->options.label, 0), context->settings.stall, wait->what, whom);
}

static void call_hook(const waiter *wait)
{
    const rma_context_options *options = &wait->context->options;
    if (options->wait_hook && wait->pace.waited >= HOOK_NS) options->wait_hook(options->wait_argument);
}

static bool nothing_worked(const rma_context *context, uint32_t worked)
{
    return atomic_load_explicit(&context->worked, memory_order_relaxed) == worked;
}

/* Without the lock. Work by another thread ends it. */
static void sleep_unless_worked(rma_context *context, uint32_t worked, int64_t nanoseconds)
{
    context_lock(context);
    context->sleepers++;
    context_unlock(context);
    futex_sleep(&context->worked, worked, nanoseconds);
    context_lock(context);
    context->sleepers--;
    context_unlock(context);
}

/* `linger` is for conditions that only messages change: the turn goes on while none comes. */
static ALWAYS_INLINE rma_status turn(waiter *wait, bool linger)
{
    rma_context *context = wait->context;
    rma_status status = wait->team && wait->pace.waited >= WATCH_NS ? wait_check(wait) : failure(wait);
    if (UNLIKELY(status != RMA_OK)) {
        /* The peer may have met the condition just before it went, so the caller looks once more. */
        if (wait->doomed) return status;
        wait->doomed = true;
        return RMA_OK;
    }
    if (UNLIKELY(context->settings.stall)) wait_report_stall(wait, &wait->report_at);
    if (context_poll_up_to(context, linger && wait->pace.waited < HOOK_NS ? NETWORK_TRIES : 1)) {
        /* Traffic that keeps coming must keep neither other threads nor the embedder out. */
        if (++wait->pace.turns % TURNS_PER_POLL) {
            wait->pace.since = wait->pace.waited = 0;
            return RMA_OK;
        }
        if (wait->team && !wait->watching && wait->pace.turns > 1024 * TURNS_PER_POLL) wait_check(wait);
        context_unlock(context);
        if (context->options.wait_hook) context->options.wait_hook(context->options.wait_argument);
        context_lock(context);
        return RMA_OK;
    }
    uint32_t worked = atomic_load_explicit(&context->worked, memory_order_relaxed);
    wait->pace.slow = context->networked;
    context_unlock(context);
    int64_t nap = backoff_turn(&wait->pace);
    while (linger && !backoff_yields(&wait->pace) && nothing_worked(context, worked)) {
        if (!context_seems_quiet(context)) {
            context_lock(context);
            if (!context->networked) context_poll(context);
            return RMA_OK;
        }
        backoff_turn(&wait->pace);
    }
    if (nap) sleep_unless_worked(context, worked, nap);
    call_hook(wait);
    context_lock(context);
    return RMA_OK;
}

static NOINLINE rma_status timed_turn(waiter *wait, bool linger)
{
    bool first = wait->pace.turns == 0;
    int64_t start = clock_ns();
    rma_status status = turn(wait, linger);
    monitor_turn(wait->context->monitor, wait->what, awaited_rank(wait), start, first);
    return status;
}

rma_status wait_turn(waiter *wait)
{
    if (UNLIKELY(wait->context->monitor)) return timed_turn(wait, true);
    return turn(wait, true);
}

rma_status wait_turn_unlocked(waiter *wait)
{
    if (UNLIKELY(wait->context->monitor)) {
        context_lock(wait->context);
        return context_leave(wait->context, timed_turn(wait, false));
    }
    if (!backoff_yields(&wait->pace) && (wait->stores_only ? (wait->pace.turns + 1) % TURNS_PER_POLL
                                                           : context_can_skip_poll(wait->context))) {
        backoff_turn(&wait->pace);
        return RMA_OK;
    }
    context_lock(wait->context);
    return context_leave(wait->context, turn(wait, false));
}

rma_status rma_wait_until(rma_context *context, const char *what, int rank, bool (*done)(void *argument),
                          void *argument)
{
    if (!context || !done) return FAIL(RMA_ERR_ARG, "rma_wait_until: a NULL argument");
    waiter wait = {.context = context,
                   .what = what ? what : "a condition of the program's",
                   .rank = rank,
                   .named = rank >= 0};
    context_push(context);
    while (!done(argument)) {
        if (UNLIKELY(atomic_load_explicit(&context->failed_teams, memory_order_relaxed))) {
            context_lock(context);
            TRY(context_leave(context, teams_status(context)));
        }
        TRY(wait_turn_unlocked(&wait));
    }
    atomic_thread_fence(
        memory_order_acquire); /* `done` may use plain loads; pairs with the writer's release */
    return RMA_OK;
}
