/* The ordered stream of records between a worker and one of a peer's. All with the worker's lock held.
 *
 * Records share a message, a batch, until it is full or someone waits. Requests are served in order; one
 * whose reply finds no room waits in a backlog with those behind it. Replies send nothing, so they are always
 * taken at once, and two peers cannot block each other.
 *
 * A request's sequence number is the count of request bytes up to its end. Every batch acknowledges what its
 * sender has served. That one count gives both completion and flow control, which bounds the backlog. */
#pragma once

#include "channel/context.h"
#include <rma/sync.h>

/* Of the messages, and of what the processes of a node share. */
enum { PROTOCOL_VERSION = 6 };

/* The kinds of record. The layers above number theirs from the two marks. */
enum {
    RECORD_GOODBYE,
    RECORD_DRAIN, /* served once failure_is_drained() */
    RECORD_FIRST_REQUEST,
    RECORD_REPLY = 0x80,         /* the bit of replies, and of other records without a sequence number */
    RECORD_DEATH = RECORD_REPLY, /* a peer's id, and the reason as text */
    RECORD_WIRE_UP,              /* the address of a worker other than the main one, ahead of all it sends */
    RECORD_FIRST_REPLY,
};

/* Starts each record, at a multiple of 8 in its batch. */
struct record {
    uint8_t kind;
    uint8_t op, type, form; /* for the layers above */
    uint32_t bytes;         /* of the body that follows */
};

/* A batch that is empty has room for a body of this size. */
enum { CHANNEL_BODY_MAX = TRANSPORT_MESSAGE_MIN - 64 };

/* How a channel begins. The rest is in private.h, and only the accessors below read this. */
typedef struct channel_front {
    worker *worker;
    peer *peer;
    uint64_t written, acknowledged;
    char *batch; /* NULL while none is open */
    size_t used;
    size_t fast_limit; /* up to which a body may reach with no further check; else 0 */
} channel_front;

enum { CHANNEL_BYTES = 5 * CACHE_LINE /* which the state of the layers above follows */ };

static inline worker *channel_worker(const channel *self)
{
    return ((const channel_front *)self)->worker;
}

static inline peer *channel_peer(const channel *self)
{
    return ((const channel_front *)self)->peer;
}

/* The sequence number of the latest request. */
static inline uint64_t channel_written(const channel *self)
{
    return ((const channel_front *)self)->written;
}

/* Requests up to this sequence number have been served, and their replies have been taken. The exception is
 * one that its handler has set aside, as a request that is piggybacked on a lock may be. */
static inline uint64_t channel_acknowledged(const channel *self)
{
    return ((const channel_front *)self)->acknowledged;
}

static inline void *channel_state(const channel *self)
{
    return address_at(self, CHANNEL_BYTES);
}

/* Finding channels */

/* The channel to the main worker of a group's member, opened on first use. A member that cannot be reached
 * because it has ended fails the group. */
rma_status channel_to_member(worker *self, const group *members, int rank, channel **opened);

/* The same for an endpoint, on any transport that the worker has open. */
rma_status channel_endpoint_to_member(worker *self, const group *members, int rank, transport_kind kind,
                                      endpoint **found);

/* NULL if the worker has not opened it. */
channel *channel_find(worker *self, const peer *other);

/* The worker's channels, from NULL to NULL. None is removed, so the lock may be released between calls. */
channel *channel_next(const worker *self, const channel *previous);

/* False once the peer has died or said goodbye, so that no wait for it would end. */
bool channel_peer_is_alive(const channel *self);

/* The endpoint that carries the messages. */
endpoint *channel_endpoint(const channel *self);

/* Unless 0, the peer is polling, and a message of this size is worth sending for it to work on meanwhile. */
size_t channel_overlap_bytes(const channel *self);

/* The endpoint for puts, gets and atomics beside the messages, on the transport of that kind. */
rma_status channel_direct_endpoint(channel *self, const group *members, int rank, transport_kind kind,
                                   endpoint **found);

/* Each of those endpoints that has carried anything, from NULL to NULL. */
endpoint *channel_next_direct(const channel *self, const endpoint *previous);

/* Writing records */

/* Room for the body of a reply: at least `least` bytes, or 0 if the transport has none now. `least` is above
 * 0 and at most CHANNEL_BODY_MAX. */
size_t channel_room(channel *self, size_t least);

/* The same for a request, which also needs credit. While a `writer` has reserved the channel, nobody else
 * gets room. channel_await_room() in wait.h is the form that waits. */
size_t channel_request_room(channel *self, const void *writer, size_t least);

/* Keeps other requests from coming between those of `writer`, which has just got room. NULL ends that. */
void channel_reserve(channel *self, const void *writer);

/* Whether a small request has room. Those of a burst pass one test. To a peer that polls, a batch leaves once
 * it is long enough for that peer to begin with. */
bool channel_make_small_room(channel *self, size_t bytes);

static ALWAYS_INLINE bool channel_has_small_room(channel *self, size_t bytes)
{
    const channel_front *front = (const channel_front *)self;
    return (front->used + bytes <= front->fast_limit && thread_use.context == front->worker->context &&
            (thread_use.unpushed >> front->worker->index & 1)) ||
           channel_make_small_room(self, bytes);
}

/* Adds a record for which there is room, and returns its body to fill. */
static ALWAYS_INLINE char *channel_append(channel *self, record head)
{
    channel_front *front = (channel_front *)self;
    assert(front->batch);
    char *start = front->batch + front->used;
    memcpy(start, &head, sizeof head);
    front->used += sizeof head + (size_t)round_up(head.bytes, 8);
    if (!(head.kind & RECORD_REPLY)) front->written += sizeof head + head.bytes;
    return start + sizeof head;
}

/* Room and append in one: the body of a request or reply, or NULL if it cannot be written at once. */
char *channel_try_append(channel *self, record head);

/* Takes back the latest reply, whose body that is. */
void channel_undo_append(channel *self, const char *body);

/* Sending them */

/* Sends the open batch, if there is one. */
void channel_send(channel *self);

/* channel_send(), with CAP_ZERO_COPY, when the last `bytes` of the latest record, at `place`, are still to be
 * taken from `position` in `data`. With `acknowledge`, the peer will acknowledge it. */
void channel_send_zero_copy(channel *self, char *place, const char *data, int64_t position, size_t bytes,
                            bool acknowledge);

/* Makes sure that the peer will acknowledge a sequence number. */
void channel_request_ack(channel *self, uint64_t sequence);

/* After a request that somebody is likely to wait for. The first of a burst leaves at once, and the others
 * share messages. The peer will acknowledge `sequence`, unless that is 0. */
void channel_send_early(channel *self, uint64_t sequence);

/* Sends what this thread has left in open batches. Every wait, test and synchronisation does so, since a peer
 * may be waiting for it even if this thread need not wait. Without a lock. */
static ALWAYS_INLINE void channels_push(rma_context *context)
{
    if (UNLIKELY(thread_use.unpushed)) rma_push(context);
}

/* worker_leave() for those calls. Pushing last lets a call's own message carry what is buffered. */
rma_status worker_leave_pushing(worker *self, rma_status status);

/* Setting requests aside */

/* A request that counts as served, but is still to be handed to its handler. */
typedef struct deferred deferred;

/* Adds a copy of a request to a list, which starts as NULL. False when out of memory. */
bool deferred_append(deferred **list, const record *head, const char *body);
void deferred_free(deferred *list);

/* Has a list served next, ahead of the backlog, and frees it. */
void channel_resume(channel *self, deferred *list);
