/* The flushes. They send no record of their own: a message's completion is the channel's acknowledgement,
 * which the last batch asks for, and that of RDMA is the endpoint's. */
#include "protocol/completion.h"

#include "protocol/rdma.h"
#include "protocol/reply.h"

_Thread_local bool stores_unfenced __attribute__((tls_model("initial-exec")));

/* One target */

/* Piggybacked operations may wait at the target after their acknowledgement. The grant follows them. */
static ALWAYS_INLINE bool has_reached(const target *to, sequence goal)
{
    return sequence_reached(goal, to->channel, to->rdma.endpoint) && target_lock_state(to) != LOCK_REQUESTED;
}

static ALWAYS_INLINE rma_status await(target *to, sequence goal)
{
    if (goal.message) channel_request_ack(to->channel, goal.message);
    waiter wait = target_waiter(to, target_lock_state(to) == LOCK_REQUESTED ? "the lock on"
                                                                            : "operations to complete on");
    while (!has_reached(to, goal)) TRY(wait_turn(&wait));
    /* A failure drops the results that were still to come, so completion proves nothing then. */
    return group_status(wait.group);
}

static NOINLINE rma_status begin_rdma_flush(target *to)
{
    waiter wait = target_waiter(to, "room to flush");
    uint64_t number;
    while (!rdma_try_flush(to->rdma.endpoint, &number)) TRY(wait_turn(&wait));
    to->work.unflushed = false;
    target_note(to, (sequence){0, number}, (sequence){0, 0});
    return RMA_OK;
}

/* The two that only ask let a flush of many targets take one round trip. */

static rma_status ask_local(target *to)
{
    if (to->work.reading) channel_request_ack(to->channel, to->work.local.message);
    return RMA_OK;
}

static rma_status ask_remote(target *to)
{
    channel_request_ack(to->channel, to->work.remote.message);
    return to->work.unflushed ? begin_rdma_flush(to) : RMA_OK;
}

rma_status completion_await_local(target *to)
{
    if (!to->work.reading) return group_status(to->handle->group);
    TRY(await(to, to->work.local));
    /* Other threads may have issued more while this one waited. */
    if (has_reached(to, to->work.local) && !reply_has_error(to)) target_set_reading(to, false);
    return RMA_OK;
}

/* A read that was refused has no result, so this reports it. */
static rma_status flush_local(target *to)
{
    TRY(completion_await_local(to));
    return to->work.reading ? reply_take_error(to->channel, to->id, to->region.rank, 0, POSITION_OF_WRITES)
                            : RMA_OK;
}

void completion_retire_if_idle(target *to)
{
    if (target_is_active(to) && has_reached(to, to->work.remote) && !to->work.unflushed &&
        !reply_has_error(to))
        target_retire(to);
}

rma_status completion_flush_since(target *to, uint64_t position)
{
    if (!target_is_active(to)) return group_status(to->handle->group);
    if (to->work.unflushed) TRY(begin_rdma_flush(to));
    TRY(await(to, to->work.remote));
    rma_status status = reply_take_error(to->channel, to->id, to->region.rank, position, UINT64_MAX);
    completion_retire_if_idle(to);
    return status;
}

rma_status completion_flush(target *to)
{
    return completion_flush_since(to, 0);
}

rma_status completion_order_before_message(target *to)
{
    if (!target_is_active(to)) return RMA_OK;
    if (to->work.unflushed) TRY(begin_rdma_flush(to));
    return await(to, (sequence){0, to->work.remote.direct});
}

rma_status completion_await_messages(target *to)
{
    return target_is_active(to) ? await(to, (sequence){to->work.remote.message, 0}) : RMA_OK;
}

/* All targets */

/* Asks every active target, and then waits for each. Returns the first error. Other threads only add to the
 * front of the list while this one walks it; the last walker drops those that have retired. */
static ALWAYS_INLINE rma_status for_active(rma_win *win, const target *except, rma_status (*ask)(target *),
                                           rma_status (*finish)(target *))
{
    held_error first;
    first.status = RMA_OK; /* its text is too long to clear on every flush */
    error_hold(&first, group_status(win->group));
    target *start = win->listed;
    win->list_walkers++;
    for (target *to = start; to && win->active > 1 && first.status == RMA_OK; to = to->work.next_listed)
        if (to != except && target_is_active(to)) error_hold(&first, ask(to));
    for (target *to = first.status == RMA_OK ? start : NULL; to; to = to->work.next_listed)
        if (to != except && target_is_active(to)) error_hold(&first, finish(to));
    for (target **link = --win->list_walkers ? NULL : &win->listed; link && *link;) {
        if (((*link)->work.listed = target_is_active(*link)))
            link = &(*link)->work.next_listed;
        else
            *link = (*link)->work.next_listed;
    }
    /* A failure retires targets that this thread had yet to wait for. */
    return first.status == RMA_OK ? group_status(win->group) : error_resume(&first);
}

rma_status completion_flush_all(rma_win *win, const target *except)
{
    return for_active(win, except, ask_remote, completion_flush);
}

/* The calls */

static NOINLINE rma_status flush_one(rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    if (to && target_is_active(to)) {
        TRY(refuse_in_handler());
        handle_lock(win);
        return handle_unlock_pushing(win, completion_flush(to));
    }
    if (win) channels_push(win->context);
    return target_check(win, rank);
}

static NOINLINE rma_status flush_every(rma_win *win)
{
    TRY(handle_check(win, 0));
    if (!win->active) {
        channels_push(win->context);
        return RMA_OK;
    }
    handle_lock(win);
    return handle_unlock_pushing(win, completion_flush_all(win, NULL));
}

/* The local flushes push nothing. Blocking puts are built on them, and those must go on sharing messages. */
static NOINLINE rma_status flush_one_locally(rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    if (!to || !target_is_active(to)) return target_check(win, rank);
    TRY(refuse_in_handler());
    handle_lock(win);
    return handle_unlock(win, flush_local(to));
}

static NOINLINE rma_status flush_every_locally(rma_win *win)
{
    TRY(handle_check(win, 0));
    handle_lock(win);
    return handle_unlock(win, for_active(win, NULL, ask_local, flush_local));
}

/* The count is read first: a failure sets it to 0, after it has failed the group. */
static ALWAYS_INLINE bool has_none(const rma_win *win, const _Atomic int *count)
{
    return atomic_load_explicit(count, memory_order_acquire) == 0 && !group_has_failed(win->group);
}

/* Only x86 keeps every order but that of a store before a later load. */
static ALWAYS_INLINE void fence_stores(void)
{
#if defined(__x86_64__)
    if (!stores_unfenced) return;
    stores_unfenced = false;
#endif
    full_fence();
}

/* Keeps later loads behind those of a get from mapped memory. Pairs with the writer's flush. */
static ALWAYS_INLINE void fence_loads(void)
{
    atomic_thread_fence(memory_order_acquire);
}

rma_status rma_flush(rma_win *win, int rank)
{
    fence_stores();
    if (LIKELY(win && (unsigned)rank < (unsigned)win->ranks && has_none(win, &win->active) &&
               !thread_use.unpushed))
        return RMA_OK;
    return flush_one(win, rank);
}

rma_status rma_flush_all(rma_win *win)
{
    full_fence();
    if (LIKELY(win && has_none(win, &win->active) && !thread_use.unpushed)) return RMA_OK;
    return flush_every(win);
}

rma_status rma_flush_local(rma_win *win, int rank)
{
    fence_loads();
    if (LIKELY(win && (unsigned)rank < (unsigned)win->ranks && has_none(win, &win->reading))) return RMA_OK;
    return flush_one_locally(win, rank);
}

rma_status rma_flush_local_all(rma_win *win)
{
    fence_loads();
    if (LIKELY(win && has_none(win, &win->reading))) return RMA_OK;
    return flush_every_locally(win);
}
