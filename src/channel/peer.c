/* The directory of peers and groups. A death starts at peer_fail(). */
#include "channel/peer.h"

#include "base/error.h"
#include "channel/context.h"

static directory *enter(rma_context *context)
{
    pthread_mutex_lock(&context->directory.lock);
    return &context->directory;
}

static rma_status leave(directory *known, rma_status status)
{
    pthread_mutex_unlock(&known->lock);
    return status;
}

peer *peer_find(rma_context *context, uint64_t id)
{
    peer *found;
    directory *known = enter(context);
    HASH_FIND_WORD(known->peers, id, found);
    leave(known, RMA_OK);
    return found;
}

rma_status peer_add(rma_context *context, uint64_t id, bool near, peer **added)
{
    directory *known = enter(context);
    HASH_FIND_WORD(known->peers, id, *added);
    if (!*added)
        *added = HASH_INSERT(known->peers, id, (peer){.id = id, .route = ROUTE_UNKNOWN, .near = near});
    return leave(known, *added ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a peer"));
}

rma_status peer_set_address(rma_context *context, peer *other, transport_kind kind, const void *address,
                            size_t bytes)
{
    directory *known = enter(context);
    if (other->addresses[kind].bytes) return leave(known, RMA_OK);
    void *copy = malloc(bytes);
    if (!copy) return leave(known, FAIL(RMA_ERR_NO_MEMORY, "no memory for a peer's address"));
    other->addresses[kind].bytes = memcpy(copy, address, bytes);
    other->addresses[kind].length = bytes;
    return leave(known, RMA_OK);
}

static void fail_if_member(group *members, const peer *dead)
{
    for (int rank = 0; rank < members->size && !group_has_failed(members); rank++) {
        if (members->members[rank] != dead) continue;
        members->dead_rank = rank;
        members->context->directory.failed_groups++;
    }
}

void peer_fail(rma_context *context, peer *other, const char *reason)
{
    directory *known = enter(context);
    /* A process that has failed is no judge of others. */
    bool news = !known->self_failed &&
                atomic_compare_exchange_strong(&other->state, &(peer_state){PEER_PRESENT}, PEER_DEAD);
    if (news) {
        other->reason = strndup(reason, PEER_REASON_MAX);
        known->self_failed = other->id == context->id;
        for (group *each = known->groups; each; each = each->next) fail_if_member(each, other);
        context->service->groups_failed();
        other->next_dead = known->dead;
        known->dead = other; /* last, so that a worker which sees the death finds its groups failed */
    }
    leave(known, RMA_OK);
    FOR_EACH_WORKER (context, each)
        if (news) worker_alert(each);
}

void peer_fail_self(rma_context *context, const char *reason)
{
    peer_lost(context, context->id, reason);
}

void peer_lost(rma_context *context, uint64_t id, const char *reason)
{
    peer *other = peer_find(context, id);
    if (!other || other->route == ROUTE_UNKNOWN) return;
    /* Two that leave at once may cut each other's goodbye short, which is no death to report. */
    if (reason && (!context->leaving || id == context->id)) peer_fail(context, other, reason);
    atomic_compare_exchange_strong(&other->state, &(peer_state){PEER_PRESENT}, PEER_LEFT);
}

static void peer_free(peer *other)
{
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) free(other->addresses[kind].bytes);
    free(other->reason);
    free(other);
}

void peers_destroy(rma_context *context)
{
    HASH_DESTROY(context->directory.peers, peer_free);
}

void group_watch(group *members)
{
    directory *known = enter(members->context);
    DL_APPEND(known->groups, members);
    for (const peer *dead = known->dead; dead; dead = dead->next_dead) fail_if_member(members, dead);
    leave(known, RMA_OK);
}

void group_forget(group *members)
{
    directory *known = enter(members->context);
    known->failed_groups -= group_has_failed(members);
    DL_DELETE(known->groups, members);
    leave(known, RMA_OK);
}

bool group_has(const group *members, const peer *other)
{
    for (int rank = 0; rank < members->size; rank++)
        if (members->members[rank] == other) return true;
    return false;
}

rma_status group_describe_failure(const group *members)
{
    if (members->context->forked)
        return FAIL(RMA_ERR_PEER, "a forked child is no member of its parent's teams");
    int rank = members->dead_rank;
    const char *reason = members->members[rank]->reason;
    return FAIL(RMA_ERR_PEER, "rank %d has failed: %s", rank,
                reason ? reason : "no memory is left for the reason");
}

rma_status groups_status(rma_context *context)
{
    if (LIKELY(!atomic_load_explicit(&context->directory.failed_groups, memory_order_relaxed))) return RMA_OK;
    directory *known = enter(context);
    const group *each = known->groups;
    while (each && !group_has_failed(each)) each = each->next;
    return leave(known, each ? group_describe_failure(each) : RMA_OK);
}

rma_status group_fail_on_error(const group *members, rma_status status)
{
    if (status != RMA_OK && status != RMA_ERR_PEER) peer_fail_self(members->context, rma_last_error());
    return status;
}
