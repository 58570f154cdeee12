/* Fences and post/start/complete/wait. Each step is a signal in the control words of the rank concerned.
 *
 * A rank that can reach those words signals itself. Any other sends WIRE_SIGNAL: a wire_target whose offset
 * is the signal's index, with its kind in `op`. */
#include "protocol/epoch.h"

#include "protocol/completion.h"
#include "protocol/request.h"

/* Signals */

bool epoch_serve_signal(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    request in;
    if (!request_begin(&in, from, head, body, false)) return request_is_malformed(from);
    if (request_is_stale(&in)) return true;
    const group *members = in.exposure->group;
    int64_t index = in.place.offset, limit = head->op == SIGNAL_FENCE ? FENCE_ROUNDS : members->size;
    if (head->op > SIGNAL_COMPLETE || index < 0 || index >= limit ||
        (head->op == SIGNAL_POST && members->members[index] != channel_peer(from)))
        return request_is_malformed(from);
    control_signal(in.exposure->control, head->op, (int)index);
    return true;
}

static rma_status signal_behind_operations(target *to, signal_kind kind, int index)
{
    TRY(completion_await_local(to));
    TRY(completion_order_before_message(to));
    if (to->region.control && sequence_reached(to->work.remote, to->channel, to->rdma.endpoint)) {
        control_signal(to->region.control, kind, index);
        return RMA_OK;
    }
    TRY(request_write(to, (record){.kind = WIRE_SIGNAL, .op = (uint8_t)kind}, index, NULL));
    /* The flush that follows a fence's signal can share its message. */
    if (kind == SIGNAL_FENCE) channel_request_ack(to->channel, to->work.remote.message);
    channel_send(to->channel);
    return RMA_OK;
}

/* Completes the operations on a target locally, and signals it after they have taken effect. */
static rma_status signal_target(target *to, signal_kind kind, int index)
{
    if (LIKELY(to->region.control && !target_is_active(to))) {
        control_signal(to->region.control, kind, index);
        return RMA_OK;
    }
    rma_win *win = to->handle;
    handle_lock(win);
    return handle_unlock_pushing(win,
                                 group_fail_on_error(win->group, signal_behind_operations(to, kind, index)));
}

static bool has_reached(const _Atomic uint32_t *count, uint32_t goal)
{
    return (int32_t)(atomic_load_explicit(count, memory_order_acquire) - goal) >= 0;
}

/* An operation that its target refused must not leave the others waiting, so its error is held until the
 * signals have gone. Only a death ends the call at once. */
static ALWAYS_INLINE rma_status hold_unless_death(held_error *first, rma_status status)
{
    if (UNLIKELY(status != RMA_OK)) error_hold(first, status);
    return status == RMA_ERR_PEER ? status : RMA_OK;
}

/* The fence */

static rma_status flush_all_but(rma_win *win, const target *except)
{
    if (LIKELY(atomic_load_explicit(&win->active, memory_order_acquire) <= target_is_active(except)))
        return RMA_OK;
    handle_lock(win);
    return handle_unlock(win, completion_flush_all(win, except));
}

/* A flush, and then a dissemination barrier. The signal of the first round travels behind the operations on
 * its receiver, so their flush need only precede the later rounds: whoever hears of this rank does so through
 * that receiver, or through those rounds. */
rma_status rma_fence(rma_win *win)
{
    TRY(handle_check_own(win, "rma_fence"));
    held_error first;
    first.status = RMA_OK;
    atomic_thread_fence(memory_order_release); /* for stores to mapped memory, ahead of a signal by message */
    context_show_order(win->context);
    int64_t rank = win->group->rank, ranks = win->ranks;
    uint32_t goal = ++win->window->epoch.fences;
    const _Atomic uint32_t *arrivals = win->window->exposure.control->fences;
    for (int64_t distance = 1, round = 0; distance < ranks; distance *= 2, round++) {
        target *to;
        int ahead = (int)(rank + distance - (rank + distance < ranks ? 0 : ranks));
        TRY(group_fail_on_error(win->group, target_get(win, ahead, &to)));
        if (round < 2) TRY(hold_unless_death(&first, round ? rma_flush_all(win) : flush_all_but(win, to)));
        TRY(signal_target(to, SIGNAL_FENCE, (int)round));
        channels_push(win->context);
        waiter wait = handle_word_waiter(win, (int)(rank - distance + (rank < distance ? ranks : 0)),
                                         "a fence to hear from");
        wait.pace.collective = true;
        while (!has_reached(&arrivals[round], goal)) TRY(wait_turn_unlocked(&wait));
    }
    context_show_order(win->context);
    if (win->active || win->ranks == 1) TRY(hold_unless_death(&first, rma_flush_all(win)));
    return error_resume(&first);
}

/* Post, start, complete and wait */

rma_status epoch_check_none(const rma_win *win)
{
    bool exposing = win->window->epoch.exposing;
    if (!exposing && !win->window->epoch.accessing) return RMA_OK;
    return FAIL(RMA_ERR_SYNC, "an epoch of rma_%s is still open", exposing ? "post" : "start");
}

/* Checks the arguments of rma_post() or rma_start(), and makes the ranks' targets. */
static rma_status check_ranks(rma_win *win, const int *ranks, int count, unsigned flags)
{
    if (count < 0 || count > win->ranks)
        return FAIL(RMA_ERR_COUNT, "an epoch cannot have %d of %d ranks", count, win->ranks);
    if ((count && !ranks) || (flags & ~(unsigned)RMA_EPOCH_POSTED))
        return FAIL(RMA_ERR_ARG, "an epoch's ranks are NULL, or its flags unknown");
    uint64_t check = count > 1 ? ++win->window->epoch.checks : 0;
    for (int i = 0; i < count; i++) {
        target *to;
        TRY(target_get(win, ranks[i], &to));
        if (count == 1) break;
        if (to->epoch.named_in == check) return FAIL(RMA_ERR_RANK, "rank %d is named twice", ranks[i]);
        to->epoch.named_in = check;
    }
    return RMA_OK;
}

static rma_status remember_ranks(window *common, const int *ranks, int count)
{
    if (count > common->epoch.capacity) {
        int *more = reallocarray(common->epoch.ranks, (size_t)count, sizeof *more);
        if (!more) return FAIL(RMA_ERR_NO_MEMORY, "no memory for an epoch of %d ranks", count);
        common->epoch.ranks = more;
        common->epoch.capacity = count;
    }
    for (int i = 0; i < count; i++) common->epoch.ranks[i] = ranks[i];
    common->epoch.count = count;
    return RMA_OK;
}

/* A post flips the poster's bit at each origin. Where all is mapped it flips the origins' bits at the poster
 * instead, beside the count of completions, so that one cache line goes back and forth. */
rma_status rma_post(rma_win *win, const int *ranks, int count, unsigned flags)
{
    TRY(handle_check_own(win, "rma_post"));
    window *common = win->window;
    if (common->epoch.exposing) return FAIL(RMA_ERR_SYNC, "rma_post before the previous one has ended");
    TRY(check_ranks(win, ranks, count, flags));
    common->epoch.exposing = true;
    common->epoch.completions += (uint32_t)count;
    for (int i = 0; i < count && !(flags & RMA_EPOCH_POSTED); i++)
        if (common->all_mapped)
            control_signal(common->exposure.control, SIGNAL_POST, ranks[i]);
        else
            TRY(signal_target(win->targets[ranks[i]], SIGNAL_POST, win->group->rank));
    channels_push(win->context);
    return RMA_OK;
}

/* A rank cannot post again before this one completes, so one bit of history is enough. */
static bool has_posted(const target *to)
{
    bool at_poster = to->handle->window->all_mapped;
    const control *words = at_poster ? to->region.control : to->region.own->control;
    int bit = at_poster ? to->handle->group->rank : to->region.rank;
    uint32_t posts = atomic_load_explicit(&words->posts[bit / 32], memory_order_acquire);
    return (posts >> bit % 32 & 1) != to->epoch.post_parity;
}

bool rma_start_is_ready(rma_win *win, const int *ranks, int count)
{
    target *to;
    for (int i = 0; win && ranks && i < count && target_get(win, ranks[i], &to) == RMA_OK; i++)
        if (!has_posted(to)) return false;
    return true;
}

rma_status rma_start(rma_win *win, const int *ranks, int count, unsigned flags)
{
    TRY(handle_check_own(win, "rma_start"));
    window *common = win->window;
    if (common->epoch.accessing) return FAIL(RMA_ERR_SYNC, "rma_start before the previous one is complete");
    TRY(check_ranks(win, ranks, count, flags));
    TRY(remember_ranks(common, ranks, count));
    channels_push(win->context);
    for (int i = 0; i < count && !(flags & RMA_EPOCH_POSTED); i++) {
        target *to = win->targets[ranks[i]];
        waiter wait = handle_word_waiter(win, ranks[i], "a post from");
        while (!has_posted(to)) TRY(wait_turn_unlocked(&wait));
        to->epoch.post_parity = !to->epoch.post_parity;
    }
    common->epoch.accessing = true;
    return RMA_OK;
}

rma_status rma_complete(rma_win *win)
{
    TRY(handle_check_own(win, "rma_complete"));
    window *common = win->window;
    const int *ranks = common->epoch.ranks, count = common->epoch.count;
    if (!common->epoch.accessing) return FAIL(RMA_ERR_SYNC, "rma_complete without rma_start");
    common->epoch.accessing = false;
    held_error first;
    first.status = RMA_OK;
    if (count)
        TRY(hold_unless_death(&first, count == 1 ? rma_flush_local(win, *ranks) : rma_flush_local_all(win)));
    for (int i = 0; i < count; i++) TRY(signal_target(win->targets[ranks[i]], SIGNAL_COMPLETE, 0));
    channels_push(win->context);
    TRY(group_status(win->group));
    return error_resume(&first);
}

static rma_status check_exposing(const rma_win *win, const char *call)
{
    TRY(handle_check_own(win, call));
    if (!win->window->epoch.exposing) return FAIL(RMA_ERR_SYNC, "%s without rma_post", call);
    channels_push(win->context);
    return RMA_OK;
}

static bool all_completed(window *common)
{
    common->epoch.exposing = !has_reached(&common->exposure.control->completions, common->epoch.completions);
    return !common->epoch.exposing;
}

rma_status rma_post_wait(rma_win *win)
{
    TRY(check_exposing(win, "rma_post_wait"));
    /* Posting has put this rank in touch with each origin, so it would learn of a death. */
    waiter wait = handle_word_waiter(win, -1, "the ranks that it posted to, to complete");
    while (!all_completed(win->window)) TRY(wait_turn_unlocked(&wait));
    return RMA_OK;
}

rma_status rma_post_test(rma_win *win, bool *done)
{
    if (!done) return FAIL(RMA_ERR_ARG, "rma_post_test: a NULL argument");
    TRY(check_exposing(win, "rma_post_test"));
    TRY(group_status(win->group));
    rma_progress(win->context);
    *done = all_completed(win->window);
    return RMA_OK;
}
