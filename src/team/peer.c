/* The directory of peers. */
#include "team/peer.h"

#include "base/error.h"
#include "team/channel.h"
#include "team/team.h"

#include <stdlib.h>

peer *peer_find(rma_context *context, uint64_t id)
{
    peer *found = context->latest_peer;
    if (found && found->id == id) return found;
    HASH_FIND_WORD(context->peers, id, found);
    return context->latest_peer = found;
}

rma_status peer_add(rma_context *context, uint64_t id, bool near, transport_kind route, peer **added)
{
    if ((*added = peer_find(context, id))) return RMA_OK;
    peer *other = calloc(1, sizeof *other);
    if (other) {
        *other = (peer){.id = id, .route = route, .near = near};
        HASH_ADD_WORD(context->peers, id, other);
    }
    if (!other || !HASH_ADDED(other)) {
        free(other);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a peer");
    }
    *added = other;
    return RMA_OK;
}

rma_status peer_set_address(peer *other, transport_kind kind, const void *address, size_t bytes)
{
    if (other->by[kind].address) return RMA_OK;
    other->by[kind].address = malloc(bytes);
    if (!other->by[kind].address) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a peer's address");
    memcpy(other->by[kind].address, address, bytes);
    other->by[kind].bytes = bytes;
    return RMA_OK;
}

/* UCX opens and accepts sockets that an exec would leave open. A walk visits every socket, so after the first
 * few the walks thin out as the connections grow. */
static void note_connection(rma_context *context, transport_kind kind)
{
    if (kind != TRANSPORT_UCX || ++context->connections < context->next_walk) return;
    context->next_walk = context->connections + context->connections / 32;
    descriptors_close_on_exec(context->transports[kind]->descriptor, &context->listeners[kind]);
}

void peer_first_heard(rma_context *context, peer *other)
{
    other->heard = true;
    note_connection(context, other->route);
}

rma_status peer_endpoint(rma_context *context, peer *other, transport_kind kind, endpoint **found)
{
    if (!other->by[kind].endpoint) {
        transport *open = context->transports[kind];
        TRY(open->ops->connect(open, other->id, other->by[kind].address, other->by[kind].bytes,
                               &other->by[kind].endpoint));
        note_connection(context, kind);
    }
    *found = other->by[kind].endpoint;
    return RMA_OK;
}

void peer_fail(rma_context *context, peer *other, const char *reason)
{
    /* A process that has failed is no judge of others. */
    if (other->state != PEER_PRESENT || peer_self_has_failed(context)) return;
    other->state = PEER_DEAD;
    other->reason = strndup(reason, PEER_REASON_MAX);
    LL_PREPEND2(context->dead, other, next_dead);
    teams_fail(context, other);
    for (channel *each = context->channels; each; each = each->next) {
        each->failed = other->id == context->host.self;
        channel_schedule(each);
    }
    progress_soon(&context->thread); /* the news must leave although nobody waits */
}

void peer_fail_self(rma_context *context, const char *reason)
{
    peer *self = peer_find(context, context->host.self);
    if (self) peer_fail(context, self, reason);
}

bool peer_self_has_failed(rma_context *context)
{
    const peer *self = peer_find(context, context->host.self);
    return self && self->state == PEER_DEAD;
}

bool peer_is_settled(const peer *other)
{
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        const endpoint *direct = other->by[kind].endpoint;
        if (direct && !direct->lost && direct->completed < direct->abandoned) return false;
    }
    return true;
}

void peer_lost(void *argument, uint64_t id, const char *reason)
{
    /* Two that leave at once may cut each other's goodbye short, which is no death to report. */
    rma_context *context = argument;
    peer *other = peer_find(context, id);
    if (other && reason && (!context->leaving || id == context->host.self)) peer_fail(context, other, reason);
    if (other && other->state == PEER_PRESENT) other->state = PEER_LEFT;
}

void peers_destroy(rma_context *context)
{
    peer *other = context->peers;
    HASH_CLEAR(hh, context->peers);
    for (peer *next; other; other = next) {
        next = other->hh.next;
        for (int kind = 0; kind < TRANSPORT_KINDS; kind++) free(other->by[kind].address);
        free(other->reason);
        free(other);
    }
}
