/* The ordered stream of records between this context and a peer. All with the lock held.
 *
 * Records share a message, a batch, until it is full or someone waits. Requests are served in order;
 * one whose reply finds no room waits in a backlog with those behind it. Replies send nothing, so they
 * are always taken at once, and two peers cannot block each other.
 *
 * Every batch says how many bytes of requests its sender has served. That one count gives flow control,
 * which bounds the backlog, and completion: a request's ticket is the count at its end. */
#ifndef TEAM_CHANNEL_H
#define TEAM_CHANNEL_H

#include "team/peer.h"
#include "team/wait.h"
#include <rma/sync.h>

enum {
    RECORD_MAIL,
    RECORD_GOODBYE,
    RECORD_SETTLE,               /* served once peer_is_settled() */
    RECORD_SERVICE,              /* the first of the window layer's requests */
    RECORD_REPLY = 0x80,         /* the bit of replies */
    RECORD_DEATH = RECORD_REPLY, /* an id, and the reason as text */
    RECORD_SERVICE_REPLY,        /* the first of its replies */
};

typedef struct batch_header {
    uint64_t source; /* a random id that only team members know, so it is also the key to the channel */
    uint32_t served; /* the low bits; replies to those requests are in this batch or an earlier one */
    uint16_t version;
    uint8_t asking;
    uint8_t failed; /* the sender may have dropped requests, so its count is no promise */
} batch_header;

/* Starts each record, at a multiple of 8 in its batch. */
struct record {
    uint8_t kind;
    uint8_t op, type, form; /* the window layer's */
    uint32_t bytes;         /* of the body that follows */
};

/* No origin has more than this unacknowledged: the largest RMA_FLOW_WINDOW, and one more record. */
#define CHANNEL_BACKLOG_MAX (((uint64_t)1 << 30) + (64 << 20))

/* A request that waits. */
typedef struct backlog {
    struct backlog *prev, *next;
    int64_t progress;
    bool served; /* as far as the peer is told */
    record head;
    char body[];
} backlog;

struct channel {
    rma_context *context;
    peer *peer;
    endpoint *endpoint;
    char *batch;                           /* NULL while none is open */
    size_t used, capacity;                 /* up to which a body may reach, less its head */
    uint64_t written, asked, acknowledged; /* bytes of our requests */
    uint64_t served;                       /* bytes of the peer's */
    uint64_t opener;                       /* the ticket of the latest request that found none outstanding */
    bool solo;                             /* the latest wait was for that one alone */
    bool asking;                           /* the next batch asks for an answer */
    bool owing;                            /* the peer waits for one */
    bool scheduled;
    int64_t hastened_at;  /* by the clock, unless the peer has been heard from since */
    bool failed;          /* this process has */
    bool dismissed;       /* the peer has been told that it counts as dead */
    const waiter *writer; /* the owner of a series of requests that no other may come between */
    backlog *backlog;
    uint64_t backlogged;               /* bytes in it that are not yet served */
    const peer *told_dead;             /* the latest death that the peer knows of */
    struct conversation *conversation; /* the window layer's state */
    channel *next, *next_pending;
};

/* The context in which this thread has written a request since it last pushed, or NULL. Only compared. */
extern _Thread_local const rma_context *channel_buffering
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

rma_status channel_open(rma_context *context, peer *other, channel **opened);

/* Makes sure that the next round of progress looks at the channel. */
void channel_schedule(channel *to);

/* Room for the body of a record: at least `least` bytes, or 0 if the transport has none now.
 * `least` is above 0 and at most CHANNEL_BODY_MAX. */
enum { CHANNEL_BODY_MAX = TRANSPORT_MESSAGE_MIN - 64 };
size_t channel_open_batch(channel *to);

static ALWAYS_INLINE size_t channel_room(channel *to, size_t least)
{
    return to->batch && to->used + least <= to->capacity ? to->capacity - to->used : channel_open_batch(to);
}

/* The same for a request, which also needs credit and its turn; `writer` is the caller's waiter, if any. */
static ALWAYS_INLINE size_t channel_try_admit(channel *to, const waiter *writer, size_t least)
{
    if (UNLIKELY((to->writer && to->writer != writer) ||
                 to->written - to->acknowledged >= (uint64_t)to->context->settings.flow_window ||
                 to->peer->state != PEER_PRESENT))
        return 0;
    progress_soon(&to->context->thread);
    channel_buffering = to->context;
    return channel_room(to, least);
}

/* Waits until a request may be written, and has room. */
rma_status channel_admit(channel *to, waiter *wait, size_t least, size_t *room);

/* Adds a record for which there is room, and returns its body to fill. */
static ALWAYS_INLINE char *channel_append(channel *to, record head)
{
    char *start = to->batch + to->used;
    memcpy(start, &head, sizeof head);
    to->used += sizeof head + (size_t)round_up(head.bytes, 8);
    if (!(head.kind & RECORD_REPLY)) to->written += sizeof head + head.bytes;
    return start + sizeof head;
}

/* Sends the open batch, if there is one. */
void channel_send(channel *to);

/* The same, if it is long enough that a peer which polls had better begin with it. */
static inline void channel_send_if_overlapping(channel *to)
{
    if (to->endpoint->overlap_bytes && to->used >= to->endpoint->overlap_bytes) channel_send(to);
}

/* channel_send(), with CAP_TAIL, when the last `bytes` of the latest record, at `place`, are still to be
 * taken from `position` in `data`. */
void channel_send_tail(channel *to, char *place, const char *data, int64_t position, size_t bytes);

/* Makes sure that the peer will acknowledge a ticket. */
void channel_ask(channel *to, uint64_t ticket);

/* After a request that somebody is likely to wait for. The first of a burst leaves at once, and the others
 * share messages. The peer will acknowledge `ticket`, unless that is 0. */
void channel_hasten(channel *to, uint64_t ticket);

/* Sends what this thread has left in open batches. Every wait, test and synchronisation does so, since a peer
 * may be waiting for it even if this thread need not wait. */
void channels_push(rma_context *context);

/* context_leave() for those calls. Pushing last lets a call's own message carry what is buffered. */
static inline rma_status context_leave_pushing(rma_context *context, rma_status status)
{
    if (channel_buffering) channels_push(context);
    return context_leave(context, status);
}

/* The same for a caller that does not hold the lock. */
static ALWAYS_INLINE void context_push(rma_context *context)
{
    if (UNLIKELY(channel_buffering)) rma_push(context);
}

/* After a request that began at `start`. A program that has waited for a single one mostly does so again.
 * Where a message costs little, that one then leaves at once, and travels while the program gets to its wait.
 */
static ALWAYS_INLINE void channel_anticipate(channel *to, uint64_t start)
{
    if (start != to->acknowledged) return;
    to->opener = to->written;
    if (!to->solo || !to->endpoint->overlap_bytes) return;
    to->solo = false;
    to->asking = true;
    channel_send(to);
}

/* Copies a request so that it can wait; NULL when out of memory. */
backlog *backlog_make(const record *head, const char *body);
void backlog_free(backlog *list);

/* transport_host.deliver(). */
void channel_deliver(void *argument, const void *message, size_t bytes);

/* Serves and sends what the scheduled channels hold. Returns whether anything moved. */
bool channels_advance(rma_context *context);

/* Waits until the peer knows of every death so far, and the transfers of failed windows between the two
 * are over, or until it has gone. */
void channel_settle(channel *with);

/* Says goodbye to each peer, and waits until it has served all that it was sent, or has gone. */
void channels_take_leave(rma_context *context);

void channels_destroy(rma_context *context);

#endif
