/* Makes a handle's targets, connects them, and keeps the lists of those with outstanding work. */
#include "protocol/wire.h"

rma_status handle_check(const rma_win *win, int rank)
{
    if (!win) return FAIL(RMA_ERR_ARG, "the window is NULL");
    if (rank < 0 || rank >= win->ranks)
        return FAIL(RMA_ERR_RANK, "rank %d is not in a window of %d ranks", rank, win->ranks);
    TRY(refuse_in_handler());
    return group_status(win->group);
}

/* Why an operation that goes to another process's worker takes no faster route. */
static detour detour_of(const target *to, const peer *owner)
{
    if (owner->near && owner->route != TRANSPORT_NODE) return DETOUR_FORCED;
    if (!owner->near &&
        !(context_main(to->handle->context)->transports[owner->route]->capabilities & CAP_DIRECT))
        return DETOUR_EMULATED;
    if (to->region.owner_checks) return DETOUR_DYNAMIC;
    /* A window on a device's memory has no faster route to advise. */
    return owner->near && !to->region.own->kind ? DETOUR_PRIVATE : DETOUR_NONE;
}

static rma_status create(rma_win *win, int rank, target **made)
{
    window *common = win->window;
    if (common->closed) return FAIL(RMA_ERR_SYNC, "the window is closed");
    target *to = malloc(sizeof *to);
    if (!to) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a target");
    uint64_t id = packed_array_at(&common->ids, (size_t)rank);
    *to = (target){.monitor = monitor_serial(win->context->monitor), .handle = win, .id = id + win->tag};
    rma_status status = region_resolve(&to->region, &common->exposure, rank, id,
                                       (int64_t)packed_array_at(&common->sizes, (size_t)rank));
    /* That may wait, and another thread may have been quicker. */
    if (status != RMA_OK || (*made = win->targets[rank])) {
        region_release(&to->region);
        free(to);
        return status;
    }
    const peer *owner = win->group->members[rank];
    if (to->region.route >= ROUTE_MESSAGES) to->lane = lane_of(owner->route, detour_of(to, owner));
    to->next = win->touched;
    win->touched = to;
    atomic_store_explicit(&win->targets[rank], to, memory_order_release);
    *made = to;
    return RMA_OK;
}

rma_status target_create(rma_win *win, int rank, target **made)
{
    TRY(handle_check(win, rank));
    worker_lock(context_main(win->context));
    return worker_leave(context_main(win->context), create(win, rank, made));
}

void target_set_small_limits(target *to)
{
    bool by_message = to->channel && to->region.route >= ROUTE_MESSAGES;
    uint64_t size = by_message ? (uint64_t)to->region.size : 0;
    /* Between nodes, RDMA beats a message at any size. */
    bool by_rdma = by_message && to->region.route == ROUTE_RDMA && to->rdma.state != KEY_REFUSED &&
                   (channel_endpoint(to->channel)->transport->capabilities & CAP_REMOTE);
    to->small_copy_limit = by_rdma ? 0 : size;
    to->small_update_limit = to->region.own->flags & RMA_WIN_NIC_ATOMICS ? 0 : size;
}

rma_status target_connect(target *to)
{
    if (LIKELY(to->channel)) return RMA_OK;
    TRY(channel_to_member(handle_worker(to->handle), to->handle->group, to->region.rank, &to->channel));
    target_set_small_limits(to);
    return RMA_OK;
}

/* The counts change only under the lock. They are atomic for the flushes that read them without it. */
static void count(_Atomic int *total, int change)
{
    int now = atomic_load_explicit(total, memory_order_relaxed) + change;
    assert(now >= 0);
    atomic_store_explicit(total, now, memory_order_release);
}

void target_set_reading(target *to, bool reading)
{
    if (to->work.reading != reading) count(&to->handle->reading, reading ? 1 : -1);
    to->work.reading = reading;
}

void target_activate(target *to)
{
    rma_win *win = to->handle;
    assert(channel_worker(to->channel) == handle_worker(win));
    ASSERT_LOCKED(handle_worker(win));
    atomic_store_explicit(&to->work.active, true, memory_order_relaxed);
    if (!to->work.listed) LL_PREPEND2(win->listed, to, work.next_listed);
    to->work.listed = true;
    DL_APPEND2(per_peer_of(to->channel)->active, to, work.prev, work.next);
    count(&win->active, 1);
    count(&per_worker_of(channel_worker(to->channel))->active, 1);
}

void target_retire(target *to)
{
    if (!atomic_load_explicit(&to->work.active, memory_order_relaxed)) return;
    target_set_reading(to, false);
    atomic_store_explicit(&to->work.active, false, memory_order_release);
    DL_DELETE2(per_peer_of(to->channel)->active, to, work.prev, work.next);
    count(&to->handle->active, -1);
    count(&per_worker_of(channel_worker(to->channel))->active, -1);
}
