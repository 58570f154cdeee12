/* Order. A channel keeps its own messages in order. Where anything else reaches the peer (RDMA, mapped
 * memory, another worker), or a lock holds operations back, the earlier operations are completed instead. */
#include "protocol/order.h"

#include "protocol/completion.h"
#include "protocol/rdma.h"

/* These waits concern every handle's targets, which other threads may free meanwhile. So they hold none, and
 * look only at the channel and its endpoints. */
static rma_status turn(const channel *to, waiter *wait)
{
    if (channel_peer_is_alive(to)) return wait_turn(wait);
    TRY(groups_status(wait->worker->context));
    return FAIL(RMA_ERR_PEER, "rank %d has destroyed its context", wait->rank);
}

/* Whether operations up to a sequence number may still wait at the target for a lock. */
static bool is_held_back(const channel *to, uint64_t number)
{
    const target *each = per_worker_of(channel_worker(to))->requested;
    while (each && (each->channel != to || !each->lock.piggybacked || each->lock.requested_at > number))
        each = each->lock.next;
    return each != NULL;
}

static rma_status await_channel(channel *to, bool messages_too)
{
    if (!per_peer_of(to)->active) return RMA_OK;
    waiter wait = waiter_for(channel_worker(to), NULL, per_peer_of(to)->active->region.rank,
                             "operations to complete on");
    uint64_t written = channel_written(to);
    if (messages_too) channel_request_ack(to, written);
    for (endpoint *direct = NULL; (direct = channel_next_direct(to, direct));) {
        while (direct->unflushed && !rdma_try_flush(direct, &(uint64_t){0})) TRY(turn(to, &wait));
        for (uint64_t issued = direct->issued; direct->completed < issued;) TRY(turn(to, &wait));
    }
    while ((messages_too && channel_acknowledged(to) < written) || is_held_back(to, written))
        TRY(turn(to, &wait));
    target *each, *next;
    DL_FOREACH_SAFE2 (per_peer_of(to)->active, each, next, work.next) completion_retire_if_idle(each);
    return RMA_OK;
}

rma_status order_before_message(channel *to)
{
    /* The channel has no direct endpoint until one is used. */
    return channel_next_direct(to, NULL) || is_held_back(to, UINT64_MAX) ? await_channel(to, false) : RMA_OK;
}

/* The worker of that index, locked, if it has outstanding operations; else NULL. */
static worker *lock_if_active(rma_context *context, int index)
{
    worker *self = context->workers[index];
    if (!self || !atomic_load_explicit(&per_worker_of(self)->active, memory_order_acquire)) return NULL;
    worker_lock(self);
    return self;
}

rma_status order_complete(rma_context *context, unsigned workers, const peer *other)
{
    for (; workers; workers &= workers - 1) {
        worker *self = lock_if_active(context, __builtin_ctz(workers));
        channel *to = self ? channel_find(self, other) : NULL;
        if (self) TRY(worker_leave(self, to ? await_channel(to, true) : RMA_OK));
    }
    return RMA_OK;
}

static bool is_only_route(const channel *to)
{
    return !channel_worker(to)->context->spread && !channel_peer(to)->mapped &&
           !(channel_endpoint(to)->transport->capabilities & CAP_DIRECT);
}

static rma_status order_worker(worker *self)
{
    for (channel *to = NULL; (to = channel_next(self, to));) { /* first, so that all take one round trip */
        if (!per_peer_of(to)->active || is_only_route(to)) continue;
        channel_request_ack(to, channel_written(to));
        for (endpoint *direct = NULL; (direct = channel_next_direct(to, direct));)
            if (direct->unflushed) rdma_try_flush(direct, &(uint64_t){0});
    }
    for (channel *to = NULL; (to = channel_next(self, to));) {
        if (!per_peer_of(to)->active) continue;
        bool in_order = is_only_route(to);
        if (in_order) per_peer_of(to)->ordered = channel_written(to);
        TRY(in_order ? order_before_message(to) : await_channel(to, true));
    }
    return RMA_OK;
}

rma_status rma_order(rma_context *context)
{
    if (!context) return FAIL(RMA_ERR_ARG, "rma_order: the context is NULL");
    TRY(refuse_in_handler());
    atomic_thread_fence(memory_order_release); /* pairs with a reader's acquire after it sees a later put */
    for (int index = 0; !order_is_trivial(context) && index < (context->spread ? WORKERS_MAX : 1); index++) {
        worker *self = lock_if_active(context, index);
        if (self) TRY(worker_leave(self, order_worker(self)));
    }
    return RMA_OK;
}

bool order_allow_other_workers(rma_context *context)
{
    bool complete = true;
    context->spread = true;
    for (channel *to = NULL; (to = channel_next(context_main(context), to));) {
        channel_request_ack(to, per_peer_of(to)->ordered);
        complete &= channel_acknowledged(to) >= per_peer_of(to)->ordered || !channel_peer_is_alive(to);
    }
    return complete;
}
