/* The kinds of record that the protocols exchange, the fields that several of them share, and what each end
 * keeps. The file named beside a kind describes its body, and holds both its ends. */
#pragma once

#include "protocol/target.h"
#include "protocol/way.h"
#include "team/mail.h"

enum {
    WIRE_OPERATION = RECORD_MAIL + 1,               /* transfer.c; plus the access_kind */
    WIRE_LAYOUT = WIRE_OPERATION + ACCESS_SWAP + 1, /* layout_cache.c */
    WIRE_LOCK,                                      /* lock.c, as are the next two */
    WIRE_UNLOCK,
    LOCAL_GRANT, /* never sent */
    WIRE_SIGNAL, /* epoch.c */
    WIRE_KEY,    /* rdma.c */
    WIRE_CALL,   /* call.c */
    WIRE_ASSIST, /* assist.c */

    WIRE_REPLY = RECORD_FIRST_REPLY, /* reply.c, as is the next */
    WIRE_ERROR,
};

/* In a record's `form`: if the origin's lock is still awaited, the record waits for it at the target. */
enum { FORM_PIGGYBACKED = 0x80 };

/* Starts every request about a window. */
typedef struct wire_target {
    uint64_t window; /* a target's `id` */
    int64_t offset;
} wire_target;

/* Follows that in a request that has a reply, and starts the reply. */
typedef struct wire_reply_tag {
    uint32_t id; /* never 0 */
    uint32_t bytes;
} wire_reply_tag;

/* Says which part of something long a record holds. */
typedef struct wire_fragment {
    int64_t count;
    int64_t position; /* in the stream of data */
} wire_fragment;

enum {
    WIRE_PIECE_MIN = 2048, /* less room than this is not worth a piece */
    LAYOUT_SLOTS = 32,
};

static ALWAYS_INLINE char *wire_put(char *at, const void *field, size_t bytes)
{
    memcpy(at, field, bytes);
    return at + bytes;
}

/* The state of a channel. */
typedef struct per_peer {
    /* At the origin */
    target *active;
    struct pending_reply *pending; /* reply.c, as are the next two */
    struct remote_error *errors;
    uint32_t latest_id;
    uint64_t ordered; /* order.c: the channel's own order stands in for completion up to here */

    /* At the target */
    uint64_t groups[8]; /* request.c: the ids of some that the peer is known to be in, the latest first */
    bool refusing;      /* transfer.c: the rest of an operation that was refused, and its signal */

    struct { /* call.c: one that does not fit a record */
        char *payload, *reply;
        int64_t received, total, reply_bytes;
        rma_status status;
        uint64_t group; /* the id of the latest, and the peer's rank in it */
        int origin;
    } call;

    struct { /* layout_cache.c */
        uint64_t sent_ids[LAYOUT_SLOTS];
        uint32_t sent_bytes[LAYOUT_SLOTS];
        int64_t sent_total;
        rma_layout *received[LAYOUT_SLOTS];
        char *incoming; /* a serialised one */
        int64_t incoming_bytes, incoming_total;
    } layouts;
} per_peer;

/* The state of a worker. */
typedef struct per_worker {
    _Atomic int active;               /* targets, in all its handles */
    struct pending_reply *spare;      /* reply.c */
    target *requested;                /* lock.c: those in LOCK_REQUESTED */
    struct lock_waiter *lock_waiters; /* lock.c, on the main worker */
    const void *sender;               /* placement.c: the latest thread to send, and its handle */
    const rma_win *sender_handle;
    way_trial trials[2][WAY_CLASSES]; /* way.c: for puts and for gets */
} per_worker;

static inline per_peer *per_peer_of(const channel *with)
{
    return channel_state(with);
}

static inline per_worker *per_worker_of(worker *self)
{
    return (per_worker *)self->state;
}

/* Tells threads apart. */
static inline const void *this_thread(void)
{
    return __builtin_thread_pointer();
}
