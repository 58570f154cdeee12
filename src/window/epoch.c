/* Fences and post/start/complete/wait: signals in the control words of the ranks concerned. */
#include "window/wire.h"

#include <stdlib.h>

static rma_status signal_slowly(target *to, signal_kind kind, int index)
{
    TRY(target_complete_local(to));
    TRY(target_order_before_message(to));
    if (to->control && (!to->active || tickets_reached(to->remote, to->channel, to->direct))) {
        control_signal(to->control, kind, index);
        return RMA_OK;
    }
    TRY(send_control(to, (record){.kind = WIRE_SIGNAL, .op = (uint8_t)kind}, index, AWAIT_DATA));
    /* The flush that follows a fence's signal can share its message. */
    if (kind == SIGNAL_FENCE) channel_ask(to->channel, to->remote.message);
    channel_send(to->channel);
    return RMA_OK;
}

/* Completes the operations on a target locally, and signals it after they have taken effect. */
static rma_status signal_target(target *to, signal_kind kind, int index)
{
    if (LIKELY(to->control && !atomic_load_explicit(&to->active, memory_order_acquire))) {
        control_signal(to->control, kind, index);
        return RMA_OK;
    }
    rma_team *team = to->handle->window->team;
    context_lock(team->context);
    return context_leave_pushing(team->context, team_desert(team, signal_slowly(to, kind, index)));
}

static waiter signal_waiter(const window *shared, int rank, const char *what)
{
    waiter wait = waiter_for(shared->team, rank, what);
    wait.stores_only = shared->all_mapped;
    return wait;
}

static bool has_reached(const _Atomic uint32_t *count, uint32_t goal)
{
    return (int32_t)(atomic_load_explicit(count, memory_order_acquire) - goal) >= 0;
}

/* A dissemination barrier. */
static rma_status meet(rma_win *win)
{
    window *shared = win->window;
    int64_t rank = shared->team->rank, ranks = win->ranks;
    uint32_t goal = ++shared->epochs.fences;
    int round = 0;
    for (int64_t distance = 1; distance < ranks; distance *= 2, round++) {
        target *to;
        rma_status status =
            target_get(win, (int)(rank + distance < ranks ? rank + distance : rank + distance - ranks), &to);
        if (UNLIKELY(status != RMA_OK)) return team_desert_unlocked(shared->team, status);
        TRY(signal_target(to, SIGNAL_FENCE, round));
        waiter wait =
            signal_waiter(shared, (int)(rank >= distance ? rank - distance : rank - distance + ranks),
                          "a fence to hear from");
        while (!has_reached(&shared->control->fences[round], goal)) TRY(wait_turn_unlocked(&wait));
    }
    return RMA_OK;
}

/* An operation that its target refused must not leave the others waiting. */
static ALWAYS_INLINE rma_status signal_after(rma_win *win, rma_status flushed,
                                             rma_status (*signal)(rma_win *))
{
    if (LIKELY(flushed == RMA_OK)) return signal(win);
    if (flushed == RMA_ERR_PEER) return flushed;
    held_error first = {0};
    error_hold(&first, flushed);
    TRY(signal(win));
    return error_resume(&first);
}

rma_status rma_fence(rma_win *win)
{
    TRY(window_check_own(win, "rma_fence"));
    /* Between two ranks the signal travels behind the data, and no third could look too early. So the
     * flush can overlap with the barrier. In the adapter's domain a rank's own updates travel too. */
    bool idle = atomic_load_explicit(&win->actives, memory_order_acquire) == 0;
    if (win->ranks == 2 && (idle || !(win->window->flags & RMA_WIN_NIC_ATOMICS))) {
        TRY(meet(win));
        return idle && !channel_buffering ? RMA_OK : rma_flush_all(win);
    }
    return signal_after(win, rma_flush_all(win), meet);
}

/* Checks the arguments of rma_post() or rma_start(), and attaches the ranks. */
static rma_status check_epoch(rma_win *win, const int *ranks, int count, unsigned flags)
{
    if (count < 0 || count > win->ranks)
        return FAIL(RMA_ERR_COUNT, "an epoch cannot have %d of %d ranks", count, win->ranks);
    if ((count && !ranks) || (flags & ~(unsigned)RMA_EPOCH_POSTED))
        return FAIL(RMA_ERR_ARG, "an epoch's ranks are NULL, or its flags unknown");
    uint64_t check = count > 1 ? ++win->window->epochs.checks : 0;
    for (int i = 0; i < count; i++) {
        target *to;
        TRY(target_get(win, ranks[i], &to));
        if (count == 1) break;
        if (to->listed == check) return FAIL(RMA_ERR_RANK, "rank %d is named twice", ranks[i]);
        to->listed = check;
    }
    return RMA_OK;
}

static rma_status remember(epochs *list, const int *ranks, int count)
{
    if (count > list->capacity) {
        int *more = reallocarray(list->targets, (size_t)count, sizeof *more);
        if (!more) return FAIL(RMA_ERR_NO_MEMORY, "no memory for an epoch of %d ranks", count);
        list->targets = more;
        list->capacity = count;
    }
    for (int i = 0; i < count; i++) list->targets[i] = ranks[i];
    list->count = count;
    return RMA_OK;
}

rma_status rma_post(rma_win *win, const int *ranks, int count, unsigned flags)
{
    TRY(window_check_own(win, "rma_post"));
    epochs *state = &win->window->epochs;
    if (state->exposing) return FAIL(RMA_ERR_SYNC, "rma_post before the previous one has ended");
    TRY(check_epoch(win, ranks, count, flags));
    state->exposing = true;
    state->completions += (uint32_t)count;
    for (int i = 0; i < count && !(flags & RMA_EPOCH_POSTED); i++)
        TRY(signal_target(win->targets[ranks[i]], SIGNAL_POST, win->window->team->rank));
    context_push(win->context);
    return RMA_OK;
}

/* A rank cannot post again before this one completes, so one bit of history is enough. */
static bool has_posted(const window *shared, const target *to)
{
    uint32_t posts = atomic_load_explicit(&shared->control->posts[to->rank / 32], memory_order_acquire);
    return (posts >> to->rank % 32 & 1) != to->post_parity;
}

bool rma_start_is_ready(rma_win *win, const int *ranks, int count)
{
    for (int i = 0; win && ranks && i < count; i++) {
        target *to;
        if (target_get(win, ranks[i], &to) != RMA_OK) break;
        if (!has_posted(win->window, to)) return false;
    }
    return true;
}

rma_status rma_start(rma_win *win, const int *ranks, int count, unsigned flags)
{
    TRY(window_check_own(win, "rma_start"));
    window *shared = win->window;
    if (shared->epochs.accessing) return FAIL(RMA_ERR_SYNC, "rma_start before the previous one is complete");
    TRY(check_epoch(win, ranks, count, flags));
    TRY(remember(&shared->epochs, ranks, count));
    context_push(win->context);
    for (int i = 0; i < count && !(flags & RMA_EPOCH_POSTED); i++) {
        target *to = win->targets[ranks[i]];
        waiter wait = signal_waiter(shared, to->rank, "a post from");
        while (!has_posted(shared, to)) TRY(wait_turn_unlocked(&wait));
        to->post_parity = !to->post_parity;
    }
    shared->epochs.accessing = true;
    return RMA_OK;
}

static rma_status signal_completion(rma_win *win)
{
    const epochs *state = &win->window->epochs;
    for (int i = 0; i < state->count; i++)
        TRY(signal_target(win->targets[state->targets[i]], SIGNAL_COMPLETE, 0));
    context_push(win->context);
    return team_status(win->window->team);
}

rma_status rma_complete(rma_win *win)
{
    TRY(window_check_own(win, "rma_complete"));
    epochs *state = &win->window->epochs;
    if (!state->accessing) return FAIL(RMA_ERR_SYNC, "rma_complete without rma_start");
    state->accessing = false;
    if (state->count == 0) return signal_completion(win);
    rma_status flushed =
        state->count == 1 ? rma_flush_local(win, state->targets[0]) : rma_flush_local_all(win);
    return signal_after(win, flushed, signal_completion);
}

static rma_status check_exposing(const rma_win *win, const char *call)
{
    TRY(window_check_own(win, call));
    return win->window->epochs.exposing ? RMA_OK : FAIL(RMA_ERR_SYNC, "%s without rma_post", call);
}

static bool all_completed(window *shared)
{
    shared->epochs.exposing = !has_reached(&shared->control->completions, shared->epochs.completions);
    return !shared->epochs.exposing;
}

rma_status rma_post_wait(rma_win *win)
{
    TRY(check_exposing(win, "rma_post_wait"));
    /* Posting has put this rank in touch with each origin, so it would learn of a death. */
    waiter wait = {.context = win->context,
                   .what = "the ranks that it posted to, to complete",
                   .team = win->window->team,
                   .stores_only = win->window->all_mapped};
    context_push(win->context);
    while (!all_completed(win->window)) TRY(wait_turn_unlocked(&wait));
    return RMA_OK;
}

rma_status rma_post_test(rma_win *win, bool *done)
{
    if (!done) return FAIL(RMA_ERR_ARG, "rma_post_test: a NULL argument");
    TRY(check_exposing(win, "rma_post_test"));
    TRY(team_status(win->window->team));
    context_push(win->context);
    rma_progress(win->context);
    *done = all_completed(win->window);
    return RMA_OK;
}
