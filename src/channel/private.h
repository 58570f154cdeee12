/* The inside of a channel, which only this folder sees, and the batch on the wire. */
#pragma once

#include "channel/channel.h"

/* Starts each batch. */
typedef struct batch_header {
    uint64_t source; /* a worker's id. Only team members know it, so it is also the key to the channel */
    uint32_t served; /* the low bits; replies to those requests are in this batch or an earlier one */
    uint16_t version;
    uint8_t ack_requested;
    uint8_t failed; /* the sender may have dropped requests, so its count is no promise */
} batch_header;

/* No origin has more than this unacknowledged: the largest RMA_FLOW_WINDOW, and one more record. */
#define CHANNEL_BACKLOG_MAX (((uint64_t)1 << 30) + (64 << 20))

struct deferred {
    deferred *prev, *next;
    int64_t progress;
    bool counted; /* as served, as far as the peer is told */
    record head;
    char body[];
};

struct channel {
    channel_front front;
    endpoint *endpoint;
    size_t capacity;    /* up to which a body may reach, less its head */
    size_t unanswered;  /* bytes sent since the latest batch came */
    uint64_t served;    /* bytes of the peer's requests */
    uint64_t asked;     /* the peer will acknowledge our requests up to here */
    bool ack_requested; /* the next batch asks for an acknowledgement */
    bool ack_pending;   /* the peer waits for one */
    bool scheduled;
    bool push_was_flushed;
    uint32_t pushed;       /* the low bits of the sequence number at the latest push */
    bool wired_up;         /* the peer has this worker's address */
    bool heard;            /* a batch has come */
    bool closed;           /* the far end has said goodbye, or is lost */
    bool evicted;          /* the peer has been told that it counts as dead */
    int64_t sent_early_at; /* by the clock, unless the peer has been heard from since */
    const void *writer;
    deferred *backlog;
    uint64_t backlogged;   /* bytes in it that are not counted */
    const peer *told_dead; /* the latest death that the peer knows of */
    const peer *telling,
        *untold; /* the same once the news that is under way has gone, and where that goes on */
    channel *next, *next_scheduled;
    uint64_t id; /* of the worker at the far end */
    endpoint *direct[TRANSPORT_KINDS];
    UT_hash_handle hh;
};

_Static_assert(sizeof(channel) <= CHANNEL_BYTES, "the state of the layers above follows a channel");

static inline rma_context *channel_context(const channel *self)
{
    return self->front.worker->context;
}

static inline bool channel_is_open(const channel *self)
{
    return !self->closed && atomic_load_explicit(&self->front.peer->state, memory_order_relaxed) != PEER_DEAD;
}

/* The rest of channel.c. */

/* The channel with the worker of that id, or NULL. */
channel *channel_with_id(worker *self, uint64_t id);

/* Connects to a peer's worker. `made` is NULL after any error. `stray` then gets a channel that can carry one
 * batch and needs no memory, unless it is NULL or even that is impossible. */
rma_status channel_create(worker *self, peer *other, uint64_t id, const void *address, size_t bytes,
                          channel **made, channel *stray);

/* Makes sure that the worker's next poll looks at the channel. */
void channel_schedule(channel *self);

/* Sends the open batch, or else an empty one, which still acknowledges. */
void channel_send_even_empty(channel *self);

/* A copy of a request; NULL when out of memory. */
deferred *deferred_make(const record *head, const char *body);

void channels_destroy(worker *self);
