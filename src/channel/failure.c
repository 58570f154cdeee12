/* How a worker acts on deaths and spreads the news. */
#include "channel/failure.h"

#include "channel/private.h"

void failure_from_transport(void *argument, uint64_t id, const char *reason)
{
    worker *self = argument;
    channel *with = id == self->host.self && reason ? NULL : channel_with_id(self, id);
    if (with && with->closed) return;
    /* A network's trial leaves links on which no goodbye would come. Their loss counts once they are used. */
    const peer *other = with ? NULL : peer_find(self->context, id - id % WORKERS_MAX);
    if (other && !other->near) return;
    /* Only the main workers' channel tells of an orderly end: others may overtake its last records. */
    if (reason || (self->index == 0 && id % WORKERS_MAX == 0))
        peer_lost(self->context, id - id % WORKERS_MAX, reason);
    if (with && channel_peer(with)->state != PEER_DEAD) with->closed = true;
}

static bool tell_one(channel *to, const peer *dead)
{
    size_t length = dead->reason ? strlen(dead->reason) : 0;
    char *body =
        channel_try_append(to, (record){.kind = RECORD_DEATH, .bytes = (uint32_t)(sizeof dead->id + length)});
    if (!body) return false;
    memcpy(body, &dead->id, sizeof dead->id);
    if (length) memcpy(body + sizeof dead->id, dead->reason, length);
    return true;
}

void failure_from_peer(channel *from, const record *head, const char *body)
{
    rma_context *context = channel_context(from);
    const peer *sender = channel_peer(from);
    uint64_t id;
    char reason[PEER_REASON_MAX + 1] = "";
    if (head->bytes < sizeof id) return;
    memcpy(&id, body, sizeof id);
    memcpy(reason, body + sizeof id, (size_t)min64(head->bytes - (int64_t)sizeof id, PEER_REASON_MAX));
    peer_lost(context, id, *reason ? reason : "another process reports its loss");
    /* A sender that has failed itself waits to be evicted. It is, even if this process has failed too, and
     * so takes it only to have left. */
    if (id == sender->id && sender->state == PEER_LEFT && tell_one(from, sender)) channel_send(from);
    if (id == context->id) peer_lost(context, sender->id, NULL); /* it will say no more to a dead process */
    from->closed |= sender->state == PEER_LEFT;
}

void failure_notice(worker *self)
{
    self->dead_seen = self->context->directory.dead;
    for (channel *each = self->channels; each; each = each->next) {
        self->context->service->channel_failed(each);
        channel_schedule(each);
    }
}

bool failure_tell(channel *to)
{
    for (const peer *latest; (latest = channel_context(to)->directory.dead) != to->told_dead;
         to->told_dead = to->telling) {
        if (to->telling == to->told_dead) to->telling = to->untold = latest;
        for (; to->untold != to->told_dead; to->untold = to->untold->next_dead)
            if (!tell_one(to, to->untold)) return false;
    }
    return true;
}

void failure_evict(channel *to)
{
    deferred_free(to->backlog);
    to->backlog = NULL;
    if (!to->evicted) to->evicted = tell_one(to, channel_peer(to));
    channel_send(to);
}

static bool worker_is_drained(worker *self, const peer *other)
{
    const channel *with = channel_find(self, other);
    for (endpoint *each = NULL; with && (each = channel_next_direct(with, each));) {
        uint64_t flushed = 0;
        if (each->flush_owed && !each->lost && !each->transport->ops->flush(each, &flushed)) return false;
        each->flush_owed = false;
        if (flushed > each->abandoned) each->abandoned = flushed;
        if (each->copying || (!each->lost && each->completed < each->abandoned)) return false;
    }
    return !failure_is_news(self);
}

bool failure_is_drained(worker *self, const peer *other)
{
    assert(self->index == 0);
    bool drained = worker_is_drained(self, other);
    for (int index = 1; index < WORKERS_MAX && drained; index++) {
        worker *further = self->context->workers[index];
        if (!further) continue;
        if (!worker_try_lock(further)) return false;
        drained = worker_is_drained(further, other);
        worker_unlock(further);
    }
    return drained;
}
