/* Batches, acknowledgements, flow control and the backlog. */
#include "team/channel.h"

#include "base/error.h"
#include "team/team.h"

#include <stdlib.h>

enum { WIRE_VERSION = 1 };

typedef struct batch_header {
    uint64_t source; /* a random id that only team members know, so it is also the key to the channel */
    uint32_t served; /* the low bits; replies to those requests are in this batch or an earlier one */
    uint16_t version;
    uint16_t asking;
} batch_header;

void channel_schedule(channel *to)
{
    if (to->scheduled) return;
    to->scheduled = true;
    LL_PREPEND2(to->context->pending, to, next_pending);
    atomic_store_explicit(&to->context->eventful, true, memory_order_relaxed);
}

rma_status channel_open(rma_context *context, peer *other, channel **opened)
{
    if (!other->channel) {
        endpoint *reached;
        TRY(peer_endpoint(context, other, other->route, &reached));
        channel *made = malloc(sizeof *made);
        if (!made) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a channel");
        *made = (channel){.context = context, .peer = other, .endpoint = reached};
        made->capacity = (reached->transport->message_max & ~(size_t)7) - sizeof(record);
        LL_PREPEND(context->channels, made);
        other->channel = made;
    }
    *opened = other->channel;
    return RMA_OK;
}

static inline void commit(channel *to, size_t bytes, const void *tail, size_t tail_bytes)
{
    /* Asking early keeps the credit coming while a long transfer is still being written. */
    bool asking = to->asking || to->written - to->asked >= (uint64_t)to->context->settings.flow_window / 4;
    batch_header header = {to->context->host.self, (uint32_t)to->served, WIRE_VERSION, asking};
    memcpy(to->batch, &header, sizeof header);
    if (asking) to->asked = to->written;
    to->asking = false;
    to->owing &= to->backlog != NULL;
    to->batch = NULL;
    to->endpoint->transport->ops->commit(to->endpoint, bytes, tail, tail_bytes);
}

void channel_send(channel *to)
{
    if (to->batch) commit(to, to->used, NULL, 0);
}

void channel_send_tail(channel *to, const char *place, const void *tail, size_t bytes)
{
    commit(to, (size_t)(place - to->batch), tail, bytes);
}

size_t channel_open_batch(channel *to)
{
    channel_send(to);
    channel_schedule(to);
    to->batch = to->endpoint->transport->ops->reserve(to->endpoint);
    to->used = sizeof(batch_header);
    return to->batch ? to->capacity - to->used : 0;
}

rma_status channel_admit(channel *to, waiter *wait, size_t least, size_t *room)
{
    while (!(*room = channel_try_admit(to, wait, least))) TRY(wait_turn(wait));
    return RMA_OK;
}

static void send_even_nothing(channel *to)
{
    if (to->batch || channel_room(to, 1)) channel_send(to);
}

void channel_ask(channel *to, uint64_t ticket)
{
    if (ticket <= to->asked || ticket <= to->acknowledged || to->peer->state != PEER_PRESENT) return;
    to->asking = true;
    send_even_nothing(to);
}

backlog *backlog_make(const record *head, const char *body)
{
    backlog *entry = malloc(sizeof *entry + head->bytes);
    if (!entry) return NULL;
    *entry = (backlog){.head = *head};
    memcpy(entry->body, body, head->bytes);
    return entry;
}

void backlog_free(backlog *list)
{
    backlog *entry, *next;
    DL_FOREACH_SAFE (list, entry, next) free(entry);
}

static NOINLINE bool take_own(channel *from, const record *head, const char *body)
{
    rma_context *context = from->context;
    uint64_t id;
    switch (head->kind) {
    case RECORD_MAIL: mail_receive(from, head, body); return true;
    case RECORD_GOODBYE:
        /* The answer goes now, since nothing is sent to a peer that has left. */
        if (!channel_room(from, 1)) return false;
        from->served += sizeof *head;
        channel_send(from);
        peer_lost(context, from->peer->id, NULL);
        return true;
    case RECORD_DEATH:
        if (head->bytes != sizeof id) return true;
        memcpy(&id, body, sizeof id);
        if (id != context->host.self) peer_lost(context, id, "another process reports its loss");
        return true;
    default: return true;
    }
}

static ALWAYS_INLINE bool dispatch(channel *from, const record *head, const char *body, int64_t *progress)
{
    const service *above = from->context->service;
    bool is_own = head->kind < RECORD_SERVICE || head->kind == RECORD_DEATH;
    return is_own || !above ? take_own(from, head, body) : above->receive(from, head, body, progress);
}

static void take_request(channel *from, const record *head, const char *body)
{
    int64_t progress = 0;
    if (!from->backlog && dispatch(from, head, body, &progress)) {
        from->served += sizeof *head + head->bytes;
        return;
    }
    backlog *entry = backlog_make(head, body);
    if (!entry) {
        peer_fail(from->context, from->peer, "this process has no memory for its requests");
        return;
    }
    entry->progress = progress;
    DL_APPEND(from->backlog, entry);
    channel_schedule(from);
}

void channel_deliver(void *argument, const void *message, size_t bytes)
{
    rma_context *context = argument;
    batch_header header;
    if (bytes < sizeof header) return;
    memcpy(&header, message, sizeof header);
    peer *sender = peer_find(context, header.source);
    if (!sender || sender->state == PEER_DEAD) return;
    channel *from = sender->channel;
    if (header.version != WIRE_VERSION || (!from && channel_open(context, sender, &from) != RMA_OK)) {
        peer_fail(context, sender,
                  header.version != WIRE_VERSION ? "it runs another release of librma" : rma_last_error());
        return;
    }

    for (size_t at = sizeof header; at + sizeof(record) <= bytes && sender->state != PEER_DEAD;) {
        record head;
        memcpy(&head, (const char *)message + at, sizeof head);
        at += sizeof head;
        if (head.bytes > bytes - at)
            peer_fail(context, sender, "it sent a malformed message");
        else if (head.kind & RECORD_REPLY)
            dispatch(from, &head, (const char *)message + at, NULL);
        else
            take_request(from, &head, (const char *)message + at);
        at += (size_t)round_up(head.bytes, 8);
    }
    if (sender->state == PEER_DEAD) return;
    from->acknowledged += header.served - (uint32_t)from->acknowledged;
    from->owing |= header.asking != 0;
    /* The peer waits, so the answer does not wait for the end of the round. */
    if (header.asking && !from->backlog && sender->state == PEER_PRESENT) send_even_nothing(from);
    if (from->owing || from->told_dead != context->dead) channel_schedule(from);
}

static bool serve_backlog(channel *from)
{
    bool moved = false;
    for (backlog *entry; (entry = from->backlog) && from->peer->state == PEER_PRESENT; moved = true) {
        int64_t before = entry->progress;
        if (!dispatch(from, &entry->head, entry->body, &entry->progress))
            return moved || entry->progress != before;
        if (!entry->served) from->served += sizeof entry->head + entry->head.bytes;
        DL_DELETE(from->backlog, entry);
        free(entry);
    }
    return moved;
}

static void tell_deaths(channel *to)
{
    for (const peer *dead = to->context->dead; dead != to->told_dead; dead = dead->next_dead) {
        if (!channel_room(to, sizeof dead->id)) return;
        memcpy(channel_append(to, (record){.kind = RECORD_DEATH, .bytes = sizeof dead->id}), &dead->id,
               sizeof dead->id);
    }
    to->told_dead = to->context->dead;
}

bool channels_advance(rma_context *context)
{
    bool moved = false;
    channel *list = context->pending;
    context->pending = NULL;
    for (channel *next; list; list = next) {
        next = list->next_pending;
        moved |= serve_backlog(list);
        bool present = list->peer->state == PEER_PRESENT;
        if (present) {
            tell_deaths(list);
            moved |= list->batch != NULL;
            if (list->batch || list->asking || (list->owing && !list->backlog)) send_even_nothing(list);
        }
        list->scheduled = false;
        if (present && (list->backlog || list->asking || list->owing || list->told_dead != context->dead))
            channel_schedule(list);
    }
    return moved;
}

void channels_take_leave(rma_context *context)
{
    int64_t deadline = clock_ns() + context->settings.timeout * 1000000000;
    for (channel *each = context->channels; each; each = each->next) {
        waiter wait = {.context = context, .peer = each->peer, .deadline = deadline};
        size_t room;
        if (channel_admit(each, &wait, 1, &room) != RMA_OK) continue;
        channel_append(each, (record){.kind = RECORD_GOODBYE});
        channel_ask(each, each->written);
    }
    for (channel *each = context->channels; each; each = each->next) {
        waiter wait = {.context = context, .peer = each->peer, .deadline = deadline};
        while (each->acknowledged < each->written && wait_turn(&wait) == RMA_OK) {
        }
    }
}

void channels_destroy(rma_context *context)
{
    channel *each, *next;
    LL_FOREACH_SAFE (context->channels, each, next) {
        backlog_free(each->backlog);
        free(each);
    }
}
