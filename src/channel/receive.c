/* A channel's receiving half: senders, records, acknowledgements and the backlog. It trusts no batch. */
#include "channel/receive.h"

#include "base/error.h"
#include "channel/failure.h"
#include "channel/private.h"

static bool reject(channel *from, const char *reason)
{
    peer_fail(channel_context(from), channel_peer(from), reason);
    return true;
}

/* The records of this layer, and those that nobody handles. */
static NOINLINE bool take_own(channel *from, const record *head, const char *body)
{
    worker *self = channel_worker(from);
    switch (head->kind) {
    case RECORD_GOODBYE: /* the answer goes now, since nothing is sent on a closed channel */
        if (!channel_room(from, 1)) return false;
        from->served += sizeof *head;
        channel_send(from);
        failure_from_transport(self, from->id, NULL);
        return true;
    case RECORD_DRAIN: return self->index != 0 || failure_is_drained(self, channel_peer(from));
    case RECORD_DEATH: failure_from_peer(from, head, body); return true;
    case RECORD_WIRE_UP: return true;
    default: return reject(from, "it sent a malformed record");
    }
}

static ALWAYS_INLINE bool dispatch(channel *from, const record *head, const char *body, int64_t *progress)
{
    const worker *self = channel_worker(from);
    record_handler handler = self->context->service->handlers[head->kind];
    if (UNLIKELY(!handler || (self->index != 0 && !(head->kind & RECORD_REPLY))))
        return take_own(from, head, body);
    return handler(from, head, body, progress);
}

static NOINLINE void put_in_backlog(channel *from, const record *head, const char *body, int64_t progress)
{
    if ((from->backlogged += sizeof *head + head->bytes) > CHANNEL_BACKLOG_MAX) {
        reject(from, "it ignores flow control");
        return;
    }
    deferred *entry = deferred_make(head, body);
    if (!entry) {
        peer_fail_self(channel_context(from), "no memory for a peer's requests");
        return;
    }
    entry->progress = progress;
    DL_APPEND(from->backlog, entry);
    channel_schedule(from);
}

/* Opens the channel for the first batch from a worker, or gives NULL. The address of a peer's main worker
 * came with a team; any other sends its own first. */
static NOINLINE channel *accept_sender(worker *self, uint64_t id, const char *records, size_t bytes)
{
    rma_context *context = self->context;
    peer *sender = peer_find(context, id - id % WORKERS_MAX);
    if (!sender || sender->route == ROUTE_UNKNOWN || self->index != 0) return NULL;
    const void *address = sender->addresses[sender->route].bytes;
    record first = {.bytes = (uint32_t)sender->addresses[sender->route].length};
    if (id != sender->id) {
        if (bytes < sizeof first) return NULL;
        memcpy(&first, records, sizeof first);
        if (first.kind != RECORD_WIRE_UP || first.bytes > bytes - sizeof first) return NULL;
        address = records + sizeof first;
    }
    channel *from, stray = {0};
    rma_status status = channel_create(self, sender, id, address, first.bytes, &from, &stray);
    if (status == RMA_ERR_PEER) peer_fail(context, sender, rma_last_error());
    if (status != RMA_OK && sender->state != PEER_DEAD) peer_fail_self(context, rma_last_error());
    /* A process that has no memory for a channel must still say why it will not answer. */
    bool told = from || !context->directory.self_failed || (stray.endpoint && failure_tell(&stray));
    channel_send(&stray);
    if (!told && sender->route == TRANSPORT_NODE && first.bytes == NODE_ADDRESS_BYTES)
        node_refuse(self->transports[TRANSPORT_NODE], address);
    return from;
}

static ALWAYS_INLINE bool sender_lives(const channel *from)
{
    return atomic_load_explicit(&channel_peer(from)->state, memory_order_relaxed) != PEER_DEAD;
}

static ALWAYS_INLINE void take_records(channel *from, const char *records, size_t bytes)
{
    for (size_t at = 0; at + sizeof(record) <= bytes && LIKELY(sender_lives(from));) {
        record head;
        int64_t progress = 0;
        memcpy(&head, records + at, sizeof head);
        at += sizeof head;
        if (UNLIKELY(head.bytes > bytes - at))
            reject(from, "it sent a malformed message");
        else if (head.kind & RECORD_REPLY)
            dispatch(from, &head, records + at, &progress);
        else if (LIKELY(!from->backlog && dispatch(from, &head, records + at, &progress)))
            from->served += sizeof head + head.bytes;
        else
            put_in_backlog(from, &head, records + at, progress);
        at += (size_t)round_up(head.bytes, 8);
    }
}

void receive_batch(void *argument, const void *message, size_t bytes)
{
    worker *self = argument;
    const directory *known = &self->context->directory;
    batch_header header;
    if (UNLIKELY(bytes < sizeof header)) return;
    memcpy(&header, message, sizeof header);
    const char *records = (const char *)message + sizeof header;
    bytes -= sizeof header;
    channel *from = channel_with_id(self, header.source);
    if (UNLIKELY(!from) && !(from = accept_sender(self, header.source, records, bytes))) return;
    if (UNLIKELY(header.version != PROTOCOL_VERSION)) {
        reject(from, "it runs another release of librma");
        return;
    }
    if (UNLIKELY(!from->heard)) transport_note_connection(from->endpoint->transport);
    from->heard = true;
    from->unanswered = 0;

    take_records(from, records, bytes);
    if (UNLIKELY(header.failed)) peer_lost(self->context, channel_peer(from)->id, "it has given up");
    uint64_t acknowledged = from->front.acknowledged + (header.served - (uint32_t)from->front.acknowledged);
    if (UNLIKELY(acknowledged > from->front.written)) reject(from, "it acknowledged more than it was sent");
    if (UNLIKELY(!sender_lives(from) || acknowledged > from->front.written)) {
        channel_schedule(from); /* to evict it */
        return;
    }
    from->front.acknowledged = acknowledged;
    from->sent_early_at = 0;

    /* A process that has failed answers everything, in case the peer had no room to evict it. */
    from->ack_pending |= header.ack_requested || (bytes && known->self_failed);
    /* The peer waits, so the answer does not wait for the end of the poll, unless news must lead it. */
    bool news = from->told_dead != known->dead;
    if (header.ack_requested && !from->backlog && !news && !from->closed) channel_send_even_empty(from);
    if (from->ack_pending || news) channel_schedule(from);
}

static bool serve_backlog(channel *from)
{
    bool moved = false;
    for (deferred *entry; (entry = from->backlog) && channel_is_open(from); moved = true) {
        int64_t before = entry->progress;
        if (!dispatch(from, &entry->head, entry->body, &entry->progress))
            return moved || entry->progress != before;
        size_t bytes = entry->counted ? 0 : sizeof entry->head + entry->head.bytes;
        from->served += bytes;
        from->backlogged -= bytes;
        DL_DELETE(from->backlog, entry);
        free(entry);
    }
    return moved;
}

bool receive_advance(worker *self)
{
    bool moved = false;
    channel *each = self->scheduled;
    self->scheduled = NULL;
    for (channel *next; each; each = next) {
        next = each->next_scheduled;
        moved |= serve_backlog(each);
        bool open = channel_is_open(each), told = true;
        if (open) {
            told = each->told_dead == self->context->directory.dead || failure_tell(each);
            moved |= each->front.batch != NULL;
            if (each->front.batch || each->ack_requested || (each->ack_pending && !each->backlog))
                channel_send_even_empty(each);
        } else if (!sender_lives(each)) {
            failure_evict(each);
        } else {
            channel_send(each); /* an open batch may keep other senders from the peer */
        }
        each->scheduled = false;
        if (open && (each->backlog || each->ack_requested || each->ack_pending || !told))
            channel_schedule(each);
    }
    return moved;
}
