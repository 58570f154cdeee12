/* A channel's life and its sending half: batches, flow control, and when buffered work leaves. */
#include "channel/private.h"

#include "base/error.h"

enum { BURST_NS = 20000 /* between two requests of one burst: a few sends on the slowest network */ };

/* Finding channels */

channel *channel_with_id(worker *self, uint64_t id)
{
    channel *found = self->latest;
    if (LIKELY(found && found->id == id)) return found;
    HASH_FIND_WORD(self->by_id, id, found);
    return self->latest = found;
}

channel *channel_find(worker *self, const peer *other)
{
    return channel_with_id(self, other->id);
}

channel *channel_next(const worker *self, const channel *previous)
{
    return previous ? previous->next : self->channels;
}

rma_status channel_create(worker *self, peer *other, uint64_t id, const void *address, size_t bytes,
                          channel **made, channel *stray)
{
    ASSERT_LOCKED(self);
    channel fresh = {.front = {.worker = self, .peer = other}, .id = id, .wired_up = self->index == 0};
    *made = NULL;
    TRY(transport_connect(self->transports[other->route], id, address, bytes, &fresh.endpoint));
    channel *kept = calloc(1, CHANNEL_BYTES + self->context->service->channel_bytes);
    if (kept) {
        *kept = fresh;
        HASH_ADD_WORD(self->by_id, id, kept);
    }
    if (!kept || !HASH_ADDED(kept)) {
        free(kept);
        fresh.scheduled = true; /* keeps it off the worker's list */
        if (stray) *stray = fresh;
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a channel");
    }
    LL_PREPEND(self->channels, kept);
    other->contacted = true;
    /* Until now, its loss has counted as no death. */
    if (fresh.endpoint->lost) peer_fail(self->context, other, "its process has ended or its link has broken");
    *made = kept;
    return RMA_OK;
}

static rma_status blame_member(const group *members, int rank, rma_status status)
{
    if (status == RMA_ERR_PEER) peer_fail(members->context, members->members[rank], rma_last_error());
    return status == RMA_OK ? RMA_OK : FAIL(status, "rank %d: %s", rank, rma_last_error());
}

rma_status channel_to_member(worker *self, const group *members, int rank, channel **opened)
{
    peer *member = members->members[rank];
    if (LIKELY((*opened = channel_find(self, member)) != NULL)) return RMA_OK;
    return blame_member(members, rank,
                        channel_create(self, member, member->id, member->addresses[member->route].bytes,
                                       member->addresses[member->route].length, opened, NULL));
}

rma_status channel_endpoint_to_member(worker *self, const group *members, int rank, transport_kind kind,
                                      endpoint **found)
{
    const peer *member = members->members[rank];
    return blame_member(members, rank,
                        transport_connect(self->transports[kind], member->id, member->addresses[kind].bytes,
                                          member->addresses[kind].length, found));
}

bool channel_peer_is_alive(const channel *self)
{
    return !self->closed && self->front.peer->state == PEER_PRESENT;
}

endpoint *channel_endpoint(const channel *self)
{
    return self->endpoint;
}

/* The peer is busy with what it has got already, and long messages cost less for each byte. */
size_t channel_overlap_bytes(const channel *self)
{
    size_t least = self->endpoint->overlap_bytes;
    return least ? (size_t)max64((int64_t)least, (int64_t)self->unanswered / 8) : 0;
}

rma_status channel_direct_endpoint(channel *self, const group *members, int rank, transport_kind kind,
                                   endpoint **found)
{
    if (kind == self->front.peer->route) self->direct[kind] = self->endpoint;
    if (!self->direct[kind])
        TRY(channel_endpoint_to_member(self->front.worker, members, rank, kind, &self->direct[kind]));
    *found = self->direct[kind];
    return RMA_OK;
}

endpoint *channel_next_direct(const channel *self, const endpoint *previous)
{
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        if (!previous && self->direct[kind]) return self->direct[kind];
        if (self->direct[kind] == previous) previous = NULL;
    }
    return NULL;
}

void channels_destroy(worker *self)
{
    channel *each, *next;
    HASH_CLEAR(hh, self->by_id);
    LL_FOREACH_SAFE (self->channels, each, next) {
        self->context->service->channel_ended(each);
        deferred_free(each->backlog);
        free(each);
    }
}

/* Sending */

void channel_schedule(channel *self)
{
    if (self->scheduled) return;
    self->scheduled = true;
    LL_PREPEND2(self->front.worker->scheduled, self, next_scheduled);
    atomic_store_explicit(&self->front.worker->eventful, true, memory_order_relaxed);
}

static ALWAYS_INLINE void commit(channel *self, size_t bytes, const void *payload, size_t payload_bytes)
{
    const rma_context *context = channel_context(self);
    /* Asking early keeps the credit coming while a long transfer is still being written. */
    bool wants_ack = self->ack_requested ||
                     self->front.written - self->asked >= (uint64_t)context->settings.flow_window / 4;
    batch_header header = {self->front.worker->host.self, (uint32_t)self->served, PROTOCOL_VERSION, wants_ack,
                           atomic_load_explicit(&context->directory.self_failed, memory_order_relaxed)};
    memcpy(self->front.batch, &header, sizeof header);
    if (wants_ack) self->asked = self->front.written;
    self->ack_requested = false;
    self->ack_pending &= self->backlog != NULL;
    self->front.batch = NULL;
    self->front.fast_limit = 0;
    self->unanswered += bytes;
    self->endpoint->transport->ops->commit(self->endpoint, bytes, payload, payload_bytes);
}

void channel_send(channel *self)
{
    if (self->front.batch) commit(self, self->front.used, NULL, 0);
}

void channel_send_zero_copy(channel *self, char *place, const char *data, int64_t position, size_t bytes,
                            bool acknowledge)
{
    size_t before = (size_t)(place - self->front.batch);
    self->ack_requested |= acknowledge;
    if (position >= TRANSPORT_LEAD && before <= TRANSPORT_LEAD / 2) {
        commit(self, before, data + position, bytes);
    } else {
        memcpy(place, data + position, bytes);
        channel_send(self);
    }
}

static ALWAYS_INLINE bool reserve(channel *self)
{
    endpoint *link = self->endpoint;
    self->front.batch = link->transport->ops->reserve(link);
    self->front.used = sizeof(batch_header);
    self->capacity = (endpoint_message_max(link) & ~(size_t)7) - sizeof(record);
    return self->front.batch != NULL;
}

static NOINLINE bool wire_up(channel *self)
{
    const transport *own = self->endpoint->transport;
    if (!reserve(self)) return false;
    memcpy(channel_append(self, (record){.kind = RECORD_WIRE_UP, .bytes = (uint32_t)own->address_bytes}),
           own->address, own->address_bytes);
    channel_send(self);
    return self->wired_up = true;
}

static ALWAYS_INLINE bool open_batch(channel *self)
{
    return (LIKELY(self->wired_up) || wire_up(self)) && reserve(self);
}

void channel_send_even_empty(channel *self)
{
    if (self->front.batch || open_batch(self))
        commit(self, self->front.used, NULL, 0);
    else
        channel_schedule(self);
}

void channel_request_ack(channel *self, uint64_t sequence)
{
    assert(sequence <= self->front.written);
    self->push_was_flushed |= (uint32_t)sequence == self->pushed;
    if (sequence <= self->asked || sequence <= self->front.acknowledged || !channel_is_open(self)) return;
    self->ack_requested = true;
    channel_send_even_empty(self);
}

void channel_send_early(channel *self, uint64_t sequence)
{
    if (!channel_is_open(self)) return;
    int64_t now = clock_ns();
    self->ack_requested |= sequence > self->asked && sequence > self->front.acknowledged;
    if (self->front.batch ? now - self->sent_early_at > BURST_NS : self->ack_requested) {
        channel_send_even_empty(self);
        now = clock_ns(); /* or a slow send would count as the burst's end, and so cause the next */
    }
    self->sent_early_at = now;
}

rma_status worker_leave_pushing(worker *self, rma_status status)
{
    rma_context *context = self->context;
    if (thread_use.context == context && (thread_use.unpushed >> self->index & 1)) {
        thread_use.unpushed ^= 1U << self->index;
        for (channel *each = self->scheduled; each; each = each->next_scheduled) {
            if (!each->front.batch || !channel_is_open(each)) continue;
            /* An acknowledgement saves a flush its own message. Unless messages are cheap, it is asked for
             * only if the previous push had such a flush. */
            each->ack_requested |= (each->endpoint->overlap_bytes || each->push_was_flushed) &&
                                   each->asked < each->front.written;
            each->push_was_flushed = false;
            each->pushed = (uint32_t)each->front.written;
            channel_send(each);
        }
    }
    worker_unlock(self);
    channels_push(context);
    return status;
}

void rma_push(rma_context *context)
{
    if (LIKELY(!thread_use.unpushed) || thread_use.context != context || thread_in_handler) return;
    worker *first = context->workers[__builtin_ctz(thread_use.unpushed)];
    if (!first) { /* the bits are those of an earlier context at this address */
        thread_use.unpushed &= thread_use.unpushed - 1;
        return;
    }
    worker_lock(first);
    worker_leave_pushing(first, RMA_OK);
}

/* Writing records */

static NOINLINE size_t room_in_new_batch(channel *self)
{
    channel_send(self);
    channel_schedule(self);
    return open_batch(self) ? self->capacity - self->front.used : 0;
}

static ALWAYS_INLINE size_t room(channel *self, size_t least)
{
    ASSERT_LOCKED(self->front.worker);
    assert(least > 0 && (least <= CHANNEL_BODY_MAX || self->front.used + least <= self->capacity));
    return self->front.batch && self->front.used + least <= self->capacity ? self->capacity - self->front.used
                                                                           : room_in_new_batch(self);
}

static ALWAYS_INLINE bool admit_request(channel *self, const void *writer)
{
    worker *owner = self->front.worker;
    if (UNLIKELY((self->writer && self->writer != writer) || !channel_is_open(self) ||
                 self->front.written - self->front.acknowledged >=
                     (uint64_t)owner->context->settings.flow_window))
        return false;
    progress_soon(&owner->thread);
    unsigned bit = 1U << owner->index;
    thread_use = (worker_use){(thread_use.context == owner->context ? thread_use.unpushed : 0) | bit,
                              thread_use.ever | bit, owner->context, true};
    return true;
}

size_t channel_room(channel *self, size_t least)
{
    return room(self, least);
}

size_t channel_request_room(channel *self, const void *writer, size_t least)
{
    return admit_request(self, writer) ? room(self, least) : 0;
}

bool channel_make_small_room(channel *self, size_t bytes)
{
    size_t overlap = channel_overlap_bytes(self);
    if (overlap && self->front.used >= overlap) channel_send(self);
    if (!admit_request(self, NULL) || !room(self, bytes)) return false;
    self->front.fast_limit =
        overlap ? (size_t)min64((int64_t)overlap, (int64_t)self->capacity) : self->capacity;
    return true;
}

void channel_reserve(channel *self, const void *writer)
{
    assert(!self->writer != !writer);
    self->writer = writer;
    self->front.fast_limit = 0;
}

char *channel_try_append(channel *self, record head)
{
    return ((head.kind & RECORD_REPLY) || admit_request(self, NULL)) && room(self, head.bytes)
               ? channel_append(self, head)
               : NULL;
}

void channel_undo_append(channel *self, const char *body)
{
    self->front.used = (size_t)(body - self->front.batch) - sizeof(record);
}

/* Setting requests aside */

deferred *deferred_make(const record *head, const char *body)
{
    deferred *entry = malloc(sizeof *entry + head->bytes);
    if (!entry) return NULL;
    *entry = (deferred){.head = *head};
    memcpy(entry->body, body, head->bytes);
    return entry;
}

bool deferred_append(deferred **list, const record *head, const char *body)
{
    deferred *entry = deferred_make(head, body);
    if (!entry) return false;
    entry->counted = true;
    DL_APPEND(*list, entry);
    return true;
}

void deferred_free(deferred *list)
{
    deferred *entry, *next;
    DL_FOREACH_SAFE (list, entry, next) free(entry);
}

void channel_resume(channel *self, deferred *list)
{
    DL_CONCAT(list, self->backlog);
    self->backlog = list;
    channel_schedule(self);
}
