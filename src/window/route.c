/* The one place where a checked operation takes its route. */
#include "window/route.h"

#include "channel/monitor.h"
#include "protocol/call.h"
#include "protocol/completion.h"
#include "protocol/lock.h"
#include "protocol/nic.h"
#include "protocol/order.h"
#include "protocol/placement.h"
#include "protocol/reply.h"
#include "protocol/transfer.h"
#include "protocol/user_request.h"

operation_filter *route_filter;

static bool is_for_nic(const target *to, const operation *what)
{
    return UNLIKELY(to->region.own->flags & RMA_WIN_NIC_ATOMICS) && operation_updates(what);
}

static bool needs_worker(const target *to, const operation *what)
{
    return to->region.route >= ROUTE_MESSAGES || is_for_nic(to, what);
}

/* The routes of the caller's own CPU, which take no worker's lock. */
static rma_status apply_here(const target *to, const operation *what)
{
    const region *place = &to->region;
    return place->route == ROUTE_MAPPED ? staging_apply_any(what, &place->area, MEMORY_HOST, 0, what->bytes)
                                        : exposure_access(place->own, &place->area, what);
}

/* The others, with the handle's lock held. */
static rma_status send(target *to, const operation *what, bool may_piggyback)
{
    TRY(target_connect(to));
    if (UNLIKELY(target_lock_state(to) == LOCK_REQUESTED))
        TRY(lock_before_access(to, may_piggyback ? transfer_piggyback_bytes(what) : 0));
    bool done = false;
    if (UNLIKELY(target_lock_state(to) == LOCK_REQUESTED || what->then)) return transfer_start(to, what);
    TRY(way_try_direct(to, what, &done));
    return done ? RMA_OK : transfer_start(to, what);
}

/* The nic_fallback. */
static rma_status update_by_cpu(target *to, const operation *what)
{
    if (to->region.route >= ROUTE_MESSAGES) return send(to, what, false);
    worker_unlock(handle_worker(to->handle));
    rma_status status = apply_here(to, what);
    worker_lock(handle_worker(to->handle));
    return status;
}

static rma_status start_on_worker(target *to, const operation *what, rma_request **request)
{
    rma_request *made = NULL;
    if (request) TRY(user_request_allocate(&made));
    sequence before = to->work.local;
    /* What is piggybacked is acknowledged before its result comes, so that cannot complete a request. */
    rma_status status = is_for_nic(to, what) ? nic_update(to, what, update_by_cpu)
                                             : send(to, what, !request || !operation_reads(what));
    bool pending = status == RMA_OK && made &&
                   (to->work.local.message != before.message || to->work.local.direct != before.direct);
    if (pending) user_request_start(made, to);
    if (pending && !what->notified) channel_send_early(to->channel, to->work.local.message);
    if (request && status == RMA_OK) *request = pending ? made : NULL;
    if (!pending) free(made);
    return status;
}

/* RMA_STATS and RMA_TRACE */

static NOINLINE void observe(const target *to, const operation *what, bool here, int64_t start)
{
    static const char *const names[] = {[ACCESS_PUT] = "put",
                                        [ACCESS_GET] = "get",
                                        [ACCESS_UPDATE] = "accumulate",
                                        [ACCESS_FETCH] = "get_accumulate",
                                        [ACCESS_SWAP] = "compare_swap"};
    monitor *watcher = to->handle->context->monitor;
    lane taken = here ? LANE_MAPPED : to->lane;
    if (nic_carries(to, what)) taken = lane_of(to->handle->window->team->network, DETOUR_NONE), here = false;
    trace_slice slice = {.name = what->notifies ? "notify" : names[what->kind],
                         .route = here ? "mapped" : transport_name(taken / DETOUR_KINDS),
                         .window = to->handle->window->name,
                         .start = start,
                         .end = monitor_clock(watcher),
                         .bytes = what->bytes,
                         .rank = to->region.rank};
    monitor_access(watcher, &slice, taken);
}

/* Starting */

/* With the lock held, for the signal of a notification: the caller's earlier writes come first. Those in the
 * signal's own channel do so by themselves. */
static rma_status start_signal_by_message(target *to, const operation *signal, unsigned workers)
{
    worker *held = handle_worker(to->handle);
    workers &= ~(1U << held->index);
    if (UNLIKELY(workers)) {
        worker_unlock(held);
        rma_status status =
            order_complete(held->context, workers, to->handle->group->members[to->region.rank]);
        worker_lock(held);
        TRY(status);
    }
    TRY(target_connect(to));
    TRY(order_before_message(to->channel));
    TRY(send(to, signal, true));
    channel_send_early(to->channel, signal->awaited ? channel_written(to->channel) : 0);
    return RMA_OK;
}

static ALWAYS_INLINE rma_status prepare(rma_win *win, int rank, operation *what, target **to)
{
    TRY(target_get(win, rank, to));
    if (UNLIKELY(thread_in_handler) && ((*to)->region.route != ROUTE_MAPPED || needs_worker(*to, what)))
        return refuse_in_handler();
    if (UNLIKELY((*to)->calling) && !thread_in_handler) TRY(call_await(*to));
    TRY(operation_check_range(what, rank, (*to)->region.size));
    return exposure_may_stage((*to)->region.own) && !what->notifies ? staging_classify(what) : RMA_OK;
}

/* `behind` has a bit for each worker whose operations must come before a signal that goes by message. */
static ALWAYS_INLINE rma_status start(target *to, const operation *what, rma_request **request,
                                      unsigned behind)
{
    rma_win *win = to->handle;
    monitor *watcher = win->context->monitor;
    int64_t began = 0;
    if (UNLIKELY(watcher)) {
        rma_status status;
        if (route_filter && route_filter(to, what, request, &status)) return status;
        began = monitor_clock(watcher);
    }
    stores_unfenced = true;
    const update_area *viewed = behind ? NULL : target_view(to, what->low, what->high - what->low);
    if (!viewed && needs_worker(to, what)) {
        if (what->bytes >= WAY_BLOCK_MIN) view_open_private(&to->region);
        handle_lock_to_send(win);
        TRY(handle_unlock(win, behind ? start_signal_by_message(to, what, behind)
                                      : start_on_worker(to, what, request)));
    } else {
        TRY(viewed ? staging_apply_any(what, viewed, MEMORY_HOST, 0, what->bytes) : apply_here(to, what));
        if (request) *request = NULL;
    }
    if (UNLIKELY(watcher)) observe(to, what, viewed || to->region.route < ROUTE_MESSAGES, began);
    return RMA_OK;
}

rma_status route_operation(rma_win *win, int rank, operation *what, rma_request **request)
{
    if (UNLIKELY(what->bytes == 0)) {
        TRY(target_check(win, rank));
        if (request) *request = NULL;
        return RMA_OK;
    }
    target *to;
    TRY(prepare(win, rank, what, &to));
    return start(to, what, request, 0);
}

/* A request needs an acknowledgement, which a signal on another route or worker has not asked for. */
static void ask_for_result(target *to)
{
    handle_lock(to->handle);
    if (to->channel) channel_send_early(to->channel, to->work.local.message);
    handle_unlock(to->handle, RMA_OK);
}

/* The workers whose operations a signal must follow, as bits. */
static unsigned workers_before(const target *to, const target *signalled)
{
    return thread_use.ever | 1U << handle_worker(to->handle)->index |
           1U << handle_worker(signalled->handle)->index;
}

static rma_status signal_after(target *to, const operation *data, target *signalled, const operation *signal,
                               bool by_message)
{
    rma_win *win = to->handle;
    int rank = to->region.rank;
    /* If the owner may yet refuse the data, the signal must not go before that is known. */
    if (data->bytes && to->region.owner_checks && target_is_active(to)) {
        handle_lock(win);
        TRY(handle_unlock(win, completion_flush_since(to, operation_reads(data) ? 0 : POSITION_OF_WRITES)));
    }
    if (!data->bytes) TRY(lock_await(to)); /* no data holds it back */
    unsigned workers = workers_before(to, signalled);
    if (!by_message) TRY(order_complete(win->context, workers, win->group->members[rank]));
    return start(signalled, signal, NULL, by_message ? workers : 0);
}

/* With the lock of both handles held. */
static rma_status send_with_signal(target *to, const operation *data, rma_request **request)
{
    TRY(target_connect(to));
    TRY(target_connect(data->then->to));
    TRY(order_before_message(to->channel));
    TRY(start_on_worker(to, data, request));
    channel_send_early(to->channel, request && *request ? channel_written(to->channel) : 0);
    return RMA_OK;
}

/* Spares signal_after() its flush, by leaving it to the owner to drop the signal. That takes one channel for
 * both. */
static rma_status try_with_signal(target *to, operation data, const dependent_signal *signal,
                                  rma_request **request, bool *done)
{
    rma_win *win = to->handle, *signal_win = signal->to->handle;
    if (route_filter || is_for_nic(to, &data) || target_view(to, data.low, data.high - data.low))
        return RMA_OK;
    int64_t began = UNLIKELY(win->context->monitor) ? monitor_clock(win->context->monitor) : 0;
    worker *held = handle_lock_to_send(win);
    *done = workers_before(to, signal->to) == 1U << held->index &&
            target_lock_state(signal->to) != LOCK_REQUESTED;
    if (!*done) return handle_unlock(win, RMA_OK);
    data.then = signal;
    signal_win->users++; /* so that it stays on this worker */
    rma_status status = send_with_signal(to, &data, request);
    signal_win->users--;
    TRY(handle_unlock(win, status));
    if (UNLIKELY(win->context->monitor)) {
        observe(to, &data, false, began);
        observe(signal->to, signal->what, false, began);
    }
    return RMA_OK;
}

rma_status route_notified(rma_win *win, int rank, operation *data, rma_win *signal_win, operation *signal,
                          rma_request **request)
{
    target *to, *signalled;
    TRY(refuse_in_handler());
    if (win && signal_win && win->group != signal_win->group)
        return FAIL(RMA_ERR_ARG, "the signal's window is on another team than the data's");
    signal->notifies = true;
    TRY(data->bytes ? prepare(win, rank, data, &to) : target_get(win, rank, &to));
    TRY(prepare(signal_win, rank, signal, &signalled));
    bool by_message = signalled->region.route >= ROUTE_MESSAGES && !is_for_nic(signalled, signal);
    data->by_message = by_message && data->bytes <= CHANNEL_BODY_MAX;
    data->notified = true;
    bool done = false;
    /* A neighbour has quicker ways for long data than messages. */
    if (by_message && data->bytes && to->region.owner_checks && to->region.route >= ROUTE_MESSAGES &&
        (data->by_message || !to->region.control))
        TRY(try_with_signal(to, *data, &(dependent_signal){signalled, signal}, request, &done));
    if (done) return RMA_OK;
    rma_request *made = NULL;
    if (data->bytes) TRY(start(to, data, request ? &made : NULL, 0));
    signal->awaited = made != NULL;
    rma_status status = signal_after(to, data, signalled, signal, by_message);
    if (made && status == RMA_OK) ask_for_result(to);
    if (request && status == RMA_OK) *request = made;
    if (status != RMA_OK) rma_request_free(made);
    return status;
}
