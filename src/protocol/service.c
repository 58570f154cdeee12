/* The table of handlers, and what a death means for outstanding work. */
#include "protocol/service.h"

#include "protocol/assist.h"
#include "protocol/call.h"
#include "protocol/epoch.h"
#include "protocol/layout_cache.h"
#include "protocol/lock.h"
#include "protocol/rdma.h"
#include "protocol/transfer.h"

void service_forget(target *to)
{
    if (!to->channel) return;
    lock_end_request(to);
    reply_forget(to);
    target_retire(to);
}

/* Notes what failure_is_drained() waits for. A put's own sequence number does not say that it has landed. */
static void abandon_transfers(const target *to)
{
    endpoint *direct = to->rdma.endpoint;
    direct->flush_owed |= to->work.unflushed;
    if (to->work.remote.direct > direct->abandoned) direct->abandoned = to->work.remote.direct;
}

static void channel_failed(channel *any)
{
    target *to, *next;
    DL_FOREACH_SAFE2 (per_peer_of(any)->active, to, next, work.next) {
        if (!group_has_failed(to->handle->group)) continue;
        if (to->rdma.state == KEY_READY) abandon_transfers(to);
        service_forget(to);
    }
}

static void channel_ended(channel *any)
{
    call_channel_ended(any);
    reply_channel_ended(any);
    layout_cache_channel_ended(any);
}

#define OPERATION_HANDLER(kind) [WIRE_OPERATION + (kind)] = transfer_serve_##kind,

const service protocol_service = {
    .handlers = {[RECORD_MAIL] = mail_receive,
                 [WIRE_LAYOUT] = layout_cache_serve,
                 [WIRE_LOCK] = lock_serve_lock,
                 [LOCAL_GRANT] = lock_serve_lock,
                 [WIRE_UNLOCK] = lock_serve_unlock,
                 [WIRE_SIGNAL] = epoch_serve_signal,
                 [WIRE_KEY] = rdma_serve_key,
                 [WIRE_CALL] = call_serve,
                 [WIRE_ASSIST] = assist_serve,
                 [WIRE_REPLY] = reply_receive,
                 [WIRE_ERROR] = reply_receive,
                 ACCESS_KINDS(OPERATION_HANDLER)},
    .channel_bytes = sizeof(per_peer),
    .worker_bytes = sizeof(per_worker),
    .poll = lock_poll_waiters,
    .groups_failed = regions_close_failed,
    .channel_failed = channel_failed,
    .channel_ended = channel_ended,
    .worker_ended = reply_worker_ended,
};
