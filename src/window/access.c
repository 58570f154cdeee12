/* Chooses the route of an operation, and carries it out where the memory is in reach. */
#include "window/access.h"

#include "window/nic.h"
#include "window/observe.h"
#include "window/staging.h"

#include <stdlib.h>

void side_pack_layout(side from, int64_t position, void *packed, int64_t bytes)
{
    walker walk;
    side_walk(&from, position, bytes, &walk);
    walk_pack(&walk, packed, bytes);
}

void side_unpack_layout(side to, int64_t position, const void *packed, int64_t bytes)
{
    walker walk;
    side_walk(&to, position, bytes, &walk);
    walk_unpack(&walk, packed, bytes);
}

static NOINLINE void side_copy_layouts(side to, int64_t to_position, side from, int64_t from_position,
                                       int64_t bytes)
{
    walker writer, reader;
    side_walk(&to, to_position, bytes, &writer);
    side_walk(&from, from_position, bytes, &reader);
    walk_copy(&writer, &reader, bytes);
}

static ALWAYS_INLINE void side_copy(const side *to, int64_t to_position, const side *from,
                                    int64_t from_position, int64_t bytes)
{
    if (!from->layout)
        side_unpack(to, to_position, address_at(from->address, from_position), bytes);
    else if (!to->layout)
        side_pack(from, from_position, address_at(to->address, to_position), bytes);
    else
        side_copy_layouts(*to, to_position, *from, from_position, bytes);
}

static NOINLINE rma_status apply_swap(const operation *what, const update_area *area)
{
    char old[ELEMENT_MAX];
    TRY(update_swap(area, what->offset, what->source.address + what->bytes, what->source.address, old,
                    what->type));
    side_unpack(&what->result, 0, old, what->bytes);
    return RMA_OK;
}

static NOINLINE rma_status apply_walking(const operation *what, const update_area *area, int64_t position,
                                         int64_t bytes)
{
    bool supplies = what->op != RMA_NO_OP, fetches = what->kind == ACCESS_FETCH;
    walker memory, source, result;
    side part = operation_target(what, area->base);
    side_walk(&part, position, bytes, &memory);
    side_walk(&what->source, 0, bytes, &source);
    side_walk(&what->result, 0, bytes, &result);
    return update_walk(area, what->low, what->high, &memory, supplies ? &source : NULL,
                       fetches ? &result : NULL, bytes, what->type, what->op);
}

rma_status operation_apply(const operation *what, const update_area *area, int64_t position, int64_t bytes)
{
    if (operation_is_staged(what)) return staging_apply(what, area, MEMORY_HOST, position, bytes);
    side part = operation_target(what, area->base);
    bool supplies = what->op != RMA_NO_OP, fetches = what->kind == ACCESS_FETCH;
    if (what->kind == ACCESS_PUT)
        side_copy(&part, position, &what->source, 0, bytes);
    else if (what->kind == ACCESS_GET)
        side_copy(&what->result, 0, &part, position, bytes);
    else if (what->kind == ACCESS_SWAP)
        return apply_swap(what, area);
    else if (what->layout || what->source.layout || what->result.layout ||
             elements[what->type].size != elements[what->type].extent)
        return apply_walking(what, area, position, bytes);
    else
        return update_array(area, what->offset + position, supplies ? what->source.address : NULL,
                            fetches ? what->result.address : NULL, bytes, what->type, what->op);
    return RMA_OK;
}

rma_status operation_out_of_range(const operation *what, int rank, int64_t size)
{
    return FAIL(RMA_ERR_RANGE,
                "bytes %" PRId64 " to %" PRId64 " are outside the %" PRId64
                " of rank %d's part of the window",
                what->low, what->high - 1, size, rank);
}

static bool is_for_nic(const target *to, const operation *what)
{
    return (to->handle->window->flags & RMA_WIN_NIC_ATOMICS) && operation_updates(what);
}

rma_status operation_route(target *to, const operation *what, bool may_ride)
{
    window *shared = to->handle->window;
    if (to->mapped || to->own) {
        if (!to->mapped) {
            if (shared->flavour == FLAVOUR_DYNAMIC) TRY(dynamic_check(shared, what, 0, what->bytes));
            return window_apply(shared, what, 0, what->bytes);
        }
        context_unlock(shared->context);
        rma_status status = operation_apply(what, &to->area, 0, what->bytes);
        context_lock(shared->context);
        return status;
    }

    TRY(target_connect(to));
    if (UNLIKELY(to->lock == LOCK_REQUESTED))
        TRY(lock_before_access(to, may_ride ? send_rider_bytes(what) : 0));
    if (to->lock != LOCK_REQUESTED && direct_suits(to, what)) {
        bool done = true;
        TRY(direct_transfer(to, what, &done));
        if (done) return RMA_OK;
    }
    return send_operation(to, what);
}

bool operation_try_own(target *to, operation what)
{
    window *shared = to->handle->window;
    if (staging_possible(shared) || shared->context->monitor) return false;
    stores_unfenced = true;
    context_lock(shared->context);
    bool done = !shared->failed && !shared->kind &&
                window_has_in_one_piece(shared, what.offset, what.bytes) &&
                operation_apply(&what, &shared->area, 0, what.bytes) == RMA_OK;
    context_unlock(shared->context);
    return done;
}

static rma_status start_locked(target *to, const operation *what, rma_request **request)
{
    rma_request *made = NULL;
    if (request) TRY(request_allocate(&made));
    tickets before = to->local;
    /* A rider's acknowledgement comes before its result, so it cannot stand for a request. */
    rma_status status = is_for_nic(to, what) ? nic_update(to, what)
                                             : operation_route(to, what, !request || !operation_reads(what));
    if (status == RMA_OK && request) {
        *request = NULL;
        if (to->local.message != before.message || to->local.direct != before.direct) {
            request_begin(made, to);
            *request = made;
            return RMA_OK;
        }
    }
    free(made);
    return status;
}

static rma_status check_bounds(const target *to, const operation *what)
{
    return operation_check_range(what, to->rank,
                                 to->handle->window->flavour == FLAVOUR_DYNAMIC ? INT64_MAX : to->size);
}

static ALWAYS_INLINE rma_status start(target *to, const operation *what, rma_request **request)
{
    if (!to->mapped || is_for_nic(to, what)) {
        context_lock(to->handle->context);
        return context_leave(to->handle->context, start_locked(to, what, request));
    }
    TRY(operation_apply(what, &to->area, 0, what->bytes));
    if (request) *request = NULL;
    return RMA_OK;
}

static NOINLINE rma_status start_observed(target *to, const operation *what, rma_request **request)
{
    int64_t began = monitor_clock(to->handle->context->monitor);
    TRY(start(to, what, request));
    observe_operation(to, what, NULL, began);
    return RMA_OK;
}

rma_status operation_start(rma_win *win, int rank, operation *what, rma_request **request)
{
    if (UNLIKELY(what->bytes == 0)) {
        TRY(window_check(win, rank));
        if (request) *request = NULL;
        return RMA_OK;
    }
    target *to;
    TRY(target_get(win, rank, &to));
    TRY(check_bounds(to, what));
    stores_unfenced = true;
    if (staging_possible(win->window)) TRY(staging_classify(what));
    return UNLIKELY(win->context->monitor) ? start_observed(to, what, request) : start(to, what, request);
}

static rma_status start_part(target *to, const operation *what, const char *name)
{
    if (LIKELY(!to->handle->context->monitor)) return start_locked(to, what, NULL);
    int64_t began = monitor_clock(to->handle->context->monitor);
    TRY(start_locked(to, what, NULL));
    observe_operation(to, what, name, began);
    return RMA_OK;
}

static rma_status notify(target *to, operation *data, target *signalled, const operation *signal)
{
    const peer *other = to->handle->window->team->members[to->rank];
    bool by_message = !signalled->mapped && !signalled->own && !is_for_nic(signalled, signal);
    data->by_message = by_message && data->bytes <= CHANNEL_BODY_MAX;
    if (data->bytes) TRY(start_part(to, data, NULL));
    /* The owner of a dynamic window may yet refuse the data, and then the signal must not go. */
    if (data->bytes && to->handle->window->flavour == FLAVOUR_DYNAMIC) TRY(target_flush(to));
    TRY(order_peer(to->handle->context, other, by_message));
    TRY(start_part(signalled, signal, "notify"));
    if (by_message) channel_hasten(signalled->channel, 0);
    return RMA_OK;
}

rma_status operation_start_notified(rma_win *win, int rank, operation *data, rma_win *signal_win,
                                    const operation *signal)
{
    target *to, *signalled;
    if (win && signal_win && win->window->team != signal_win->window->team)
        return FAIL(RMA_ERR_ARG, "the signal's window is on another team than the data's");
    TRY(target_get(win, rank, &to));
    TRY(target_get(signal_win, rank, &signalled));
    if (data->bytes) TRY(check_bounds(to, data));
    TRY(check_bounds(signalled, signal));
    stores_unfenced = true;
    if (staging_possible(win->window)) TRY(staging_classify(data));
    context_lock(win->context);
    return context_leave(win->context, notify(to, data, signalled, signal));
}
