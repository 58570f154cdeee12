/* Batches, acknowledgements, flow control and the backlog. */
#include "team/channel.h"

#include "base/error.h"
#include "team/team.h"

#include <stdlib.h>

enum { BURST_NS = 20000 /* between two requests of one burst: a few sends on the slowest network */ };

_Thread_local const rma_context *channel_buffering __attribute__((tls_model("initial-exec")));

void channel_schedule(channel *to)
{
    if (to->scheduled) return;
    to->scheduled = true;
    LL_PREPEND2(to->context->pending, to, next_pending);
    atomic_store_explicit(&to->context->eventful, true, memory_order_relaxed);
}

static channel channel_on(rma_context *context, peer *other, endpoint *reached)
{
    size_t capacity = (reached->transport->message_max & ~(size_t)7) - sizeof(record);
    return (channel){.context = context,
                     .peer = other,
                     .endpoint = reached,
                     .capacity = capacity,
                     .failed = peer_self_has_failed(context)};
}

rma_status channel_open(rma_context *context, peer *other, channel **opened)
{
    if (!other->channel) {
        endpoint *reached;
        TRY(peer_endpoint(context, other, other->route, &reached));
        channel *made = malloc(sizeof *made);
        if (!made) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a channel");
        *made = channel_on(context, other, reached);
        LL_PREPEND(context->channels, made);
        other->channel = made;
    }
    *opened = other->channel;
    return RMA_OK;
}

static ALWAYS_INLINE void commit(channel *to, size_t bytes, const void *tail, size_t tail_bytes)
{
    /* Asking early keeps the credit coming while a long transfer is still being written. */
    bool asking = to->asking || to->written - to->asked >= (uint64_t)to->context->settings.flow_window / 4;
    batch_header header = {to->context->host.self, (uint32_t)to->served, PROTOCOL_VERSION, asking,
                           to->failed};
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

void channel_send_tail(channel *to, char *place, const char *data, int64_t position, size_t bytes)
{
    size_t before = (size_t)(place - to->batch);
    if (position >= TRANSPORT_LEAD && before <= TRANSPORT_LEAD / 2) {
        commit(to, before, data + position, bytes);
    } else {
        memcpy(place, data + position, bytes);
        channel_send(to);
    }
}

size_t channel_open_batch(channel *to)
{
    if (UNLIKELY(to->batch)) channel_send(to);
    to->batch = to->endpoint->transport->ops->reserve(to->endpoint);
    channel_schedule(to);
    to->used = sizeof(batch_header);
    return to->batch ? to->capacity - to->used : 0;
}

rma_status channel_admit(channel *to, waiter *wait, size_t least, size_t *room)
{
    while (!(*room = channel_try_admit(to, wait, least))) TRY(wait_turn(wait));
    return RMA_OK;
}

static ALWAYS_INLINE void send_even_nothing(channel *to)
{
    if (to->batch)
        commit(to, to->used, NULL, 0);
    else if ((to->batch = to->endpoint->transport->ops->reserve(to->endpoint)))
        commit(to, sizeof(batch_header), NULL, 0);
    else
        channel_schedule(to);
}

void channel_ask(channel *to, uint64_t ticket)
{
    to->solo = ticket == to->opener;
    if (ticket <= to->asked || ticket <= to->acknowledged || to->peer->state != PEER_PRESENT) return;
    to->asking = true;
    send_even_nothing(to);
}

void channel_hasten(channel *to, uint64_t ticket)
{
    if (to->peer->state != PEER_PRESENT) return;
    int64_t now = clock_ns();
    to->asking |= ticket > to->asked && ticket > to->acknowledged;
    if (to->batch ? now - to->hastened_at > BURST_NS : to->asking) send_even_nothing(to);
    to->hastened_at = now;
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

static bool tell_death(channel *to, const peer *dead)
{
    size_t length = dead->reason ? strlen(dead->reason) : 0;
    if (!channel_room(to, sizeof dead->id + length)) return false;
    char *body =
        channel_append(to, (record){.kind = RECORD_DEATH, .bytes = (uint32_t)(sizeof dead->id + length)});
    memcpy(body, &dead->id, sizeof dead->id);
    if (length) memcpy(body + sizeof dead->id, dead->reason, length);
    return true;
}

static void take_death(channel *from, const record *head, const char *body)
{
    uint64_t id;
    char reason[PEER_REASON_MAX + 1] = "";
    if (head->bytes < sizeof id) return;
    memcpy(&id, body, sizeof id);
    memcpy(reason, body + sizeof id, (size_t)min64(head->bytes - (int64_t)sizeof id, PEER_REASON_MAX));
    peer_lost(from->context, id, *reason ? reason : "another process reports its loss");
    /* Even if this process has failed too, and so takes the peer only to have left. */
    if (id == from->peer->id && from->peer->state == PEER_LEFT && tell_death(from, from->peer))
        channel_send(from);
    if (id == from->context->host.self) peer_lost(from->context, from->peer->id, NULL); /* it says no more */
}

static NOINLINE bool take_own(channel *from, const record *head, const char *body)
{
    rma_context *context = from->context;
    switch (head->kind) {
    case RECORD_MAIL: mail_receive(from, head, body); return true;
    case RECORD_GOODBYE:
        /* The answer goes now, since nothing is sent to a peer that has left. */
        if (!channel_room(from, 1)) return false;
        from->served += sizeof *head;
        channel_send(from);
        peer_lost(context, from->peer->id, NULL);
        return true;
    case RECORD_SETTLE: return peer_is_settled(from->peer);
    case RECORD_DEATH: take_death(from, head, body); return true;
    default: return true;
    }
}

static ALWAYS_INLINE bool dispatch(channel *from, const record *head, const char *body, int64_t *progress)
{
    const service *above = from->context->service;
    bool is_own = head->kind < RECORD_SERVICE || head->kind == RECORD_DEATH;
    if (is_own || !above) return take_own(from, head, body);
    from->context->stream.serving = true;
    return above->receive(from, head, body, progress);
}

static void take_request(channel *from, const record *head, const char *body)
{
    int64_t progress = 0;
    if (!from->backlog && dispatch(from, head, body, &progress)) {
        from->served += sizeof *head + head->bytes;
        return;
    }
    if ((from->backlogged += sizeof *head + head->bytes) > CHANNEL_BACKLOG_MAX) {
        peer_fail(from->context, from->peer, "it ignores flow control");
        return;
    }
    backlog *entry = backlog_make(head, body);
    if (!entry) {
        peer_fail_self(from->context, "no memory for a peer's requests");
        return;
    }
    entry->progress = progress;
    DL_APPEND(from->backlog, entry);
    channel_schedule(from);
}

/* Returns whether all are told. */
static bool tell_deaths(channel *to)
{
    for (const peer *dead = to->context->dead; dead != to->told_dead; dead = dead->next_dead)
        if (!tell_death(to, dead)) return false;
    to->told_dead = to->context->dead;
    return true;
}

static NOINLINE void dismiss(channel *to)
{
    backlog_free(to->backlog);
    to->backlog = NULL;
    if (!to->dismissed) to->dismissed = tell_death(to, to->peer);
    channel_send(to);
}

/* A process that has no memory for a channel must still say why it will not answer. */
static void turn_away(rma_context *context, peer *sender)
{
    endpoint *reached = sender->by[sender->route].endpoint;
    if (!reached) return;
    channel passing = channel_on(context, sender, reached);
    passing.scheduled = true; /* keeps it off the context's list */
    tell_deaths(&passing);
    channel_send(&passing);
}

/* Whether a batch from a peer that is new or suspect is to be read. */
static NOINLINE bool admit_sender(rma_context *context, peer *sender, const batch_header *header)
{
    channel *from;
    rma_status status = channel_open(context, sender, &from);
    if (status == RMA_ERR_PEER) peer_fail(context, sender, rma_last_error());
    if (status != RMA_OK && sender->state != PEER_DEAD) peer_fail_self(context, rma_last_error());
    if (status != RMA_OK) turn_away(context, sender);
    if (header->version != PROTOCOL_VERSION) peer_fail(context, sender, "it runs another release of librma");
    if (status == RMA_OK && sender->state == PEER_DEAD) channel_schedule(from); /* to dismiss it */
    return status == RMA_OK && header->version == PROTOCOL_VERSION && sender->state != PEER_DEAD;
}

void channel_deliver(void *argument, const void *message, size_t bytes)
{
    rma_context *context = argument;
    batch_header header;
    if (bytes < sizeof header) return;
    memcpy(&header, message, sizeof header);
    peer *sender = peer_find(context, header.source);
    if (UNLIKELY(!sender)) return;
    if (UNLIKELY(!sender->channel || sender->state == PEER_DEAD || header.version != PROTOCOL_VERSION) &&
        !admit_sender(context, sender, &header))
        return;
    if (UNLIKELY(!sender->heard)) peer_first_heard(context, sender);
    channel *from = sender->channel;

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
    if (UNLIKELY(header.failed)) peer_lost(context, sender->id, "it has given up");
    if (sender->state == PEER_DEAD) return;
    uint64_t acknowledged = from->acknowledged + (header.served - (uint32_t)from->acknowledged);
    if (UNLIKELY(acknowledged > from->written)) {
        peer_fail(context, sender, "it acknowledged more than it was sent");
        return;
    }
    from->acknowledged = acknowledged;
    from->hastened_at = 0;
    /* A process that has failed answers everything, in case the peer had no room to dismiss it. */
    from->owing |= header.asking || (from->failed && bytes > sizeof header);
    /* The peer waits, so the answer does not wait for the end of the round, unless news must lead it. */
    bool news = from->told_dead != context->dead;
    if (header.asking && !from->backlog && !news && sender->state == PEER_PRESENT) send_even_nothing(from);
    if (from->owing || news) channel_schedule(from);
}

static bool serve_backlog(channel *from)
{
    bool moved = false;
    for (backlog *entry; (entry = from->backlog) && from->peer->state == PEER_PRESENT; moved = true) {
        int64_t before = entry->progress;
        if (!dispatch(from, &entry->head, entry->body, &entry->progress))
            return moved || entry->progress != before;
        size_t bytes = entry->served ? 0 : sizeof entry->head + entry->head.bytes;
        from->served += bytes;
        from->backlogged -= bytes;
        DL_DELETE(from->backlog, entry);
        free(entry);
    }
    return moved;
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
        } else if (list->peer->state == PEER_DEAD) {
            dismiss(list);
        }
        list->scheduled = false;
        if (present && (list->backlog || list->asking || list->owing || list->told_dead != context->dead))
            channel_schedule(list);
    }
    return moved;
}

void channels_push(rma_context *context)
{
    if (channel_buffering != context) return;
    channel_buffering = NULL;
    for (channel *each = context->pending; each; each = each->next_pending)
        if (each->peer->state == PEER_PRESENT) channel_send(each);
}

void rma_push(rma_context *context)
{
    if (LIKELY(channel_buffering != context) || !context) return;
    context_lock(context);
    channels_push(context);
    context_unlock(context);
}

/* Sends a bodiless request behind the news of all deaths. Returns its ticket, or 0 if the peer goes. */
static uint64_t send_plain(channel *to, uint8_t kind)
{
    waiter wait = {.context = to->context, .what = "room in the channel to a peer", .peer = to->peer};
    while (!(to->peer->state == PEER_PRESENT && tell_deaths(to) && channel_try_admit(to, &wait, 1)))
        if (wait_turn(&wait) != RMA_OK) return 0;
    channel_append(to, (record){.kind = kind});
    channel_ask(to, to->written);
    return to->written;
}

void channel_settle(channel *with)
{
    waiter wait = {.context = with->context, .what = "a survivor to learn of a failure", .peer = with->peer};
    uint64_t ticket = send_plain(with, RECORD_SETTLE);
    while ((with->acknowledged < ticket || !peer_is_settled(with->peer)) && wait_turn(&wait) == RMA_OK) {
    }
}

/* A peer that is only stopped must lose nothing, and the transports end any other wait. So only a process
 * that has itself failed has a deadline: it has nothing left to deliver, and may be unable to hear the
 * answer. */
void channels_take_leave(rma_context *context)
{
    int64_t deadline = clock_ns() + 2000000000;
    channels_advance(context); /* a peer that only counts as dead hears so before its link closes */
    for (channel *each = context->channels; each; each = each->next) send_plain(each, RECORD_GOODBYE);
    for (channel *each = context->channels; each; each = each->next) {
        waiter wait = {.context = context, .what = "a peer to take its last messages", .peer = each->peer};
        while (each->acknowledged < each->written && !(each->failed && clock_ns() > deadline) &&
               wait_turn(&wait) == RMA_OK) {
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
