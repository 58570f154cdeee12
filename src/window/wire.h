/* The window layer's records, and what each end of a channel remembers about them.
 *
 * An operation's body is a wire_place, a wire_read if it has a result, a wire_piece unless its form is
 * FORM_WHOLE, and its packed data. The target checks each record by itself against its own memory. */
#ifndef WINDOW_WIRE_H
#define WINDOW_WIRE_H

#include "window/access.h"

enum {
    WIRE_OPERATION = RECORD_SERVICE,                /* plus its access_kind */
    WIRE_LAYOUT = WIRE_OPERATION + ACCESS_SWAP + 1, /* wire_piece, part of the layout for slot `form` */
    WIRE_LOCK,                                      /* wire_place, wire_read; `op` is the mode */
    WIRE_UNLOCK,                                    /* wire_place; likewise */
    WIRE_GRANT,                                     /* WIRE_LOCK's body; the target queues it for itself */
    WIRE_SIGNAL,                                    /* wire_place with the index; `op` is the kind */
    WIRE_KEY,                                       /* wire_place, wire_read; `op` is the transport */

    WIRE_ANSWER = RECORD_SERVICE_REPLY, /* wire_read, then data, a byte for a lock, or address and key */
    WIRE_ERROR,                         /* wire_read, wire_error, then text */
};

enum {
    FORM_WHOLE,      /* contiguous, in one record */
    FORM_CONTIGUOUS, /* a piece of `count` bytes */
    FORM_LAYOUT,     /* plus a slot: a piece of `count` repetitions of the layout there */
    LAYOUT_SLOTS = 32,
    FORM_RIDER = 0x80, /* with FORM_WHOLE: it waits at the target until its lock is granted */
};

enum {
    WIRE_PIECE_MIN = 2048,     /* less room than this is not worth a piece */
    WIRE_COPY_MAX = 64 << 10,  /* of a piece that is packed, so that packing overlaps with sending */
    WIRE_TAIL_MIN = 256 << 10, /* of a transfer that is sent from where it lies */
};

/* The most that one packed piece of a transfer of `total` bytes holds. */
static inline int64_t wire_piece_most(const channel *out, int64_t total)
{
    int64_t overlap = (int64_t)out->endpoint->overlap_bytes;
    return overlap ? max64(2 * overlap, total / 4) : WIRE_COPY_MAX;
}

typedef struct wire_place {
    uint64_t window;
    int64_t offset;
} wire_place;

typedef struct wire_read {
    uint32_t id; /* that the replies carry; never 0 */
    uint32_t bytes;
} wire_read;

typedef struct wire_piece {
    int64_t count;
    int64_t position; /* in the stream of data */
} wire_piece;

typedef struct wire_error {
    uint64_t window;
    int64_t status;
} wire_error;

typedef enum awaited_kind { AWAIT_DATA, AWAIT_GRANT, AWAIT_GLOBAL, AWAIT_KEY } awaited_kind;

/* A reply that the origin expects. */
typedef struct awaited {
    uint32_t id;
    awaited_kind kind;
    memory_kind result_kind;
    target *target;
    side result; /* holds a reference to its layout */
    int64_t position, end;
    uint64_t asked_at; /* on the channel */
    struct awaited *prev, *next;
} awaited;

/* An error that a target found in a handle's operations, until a flush or a request reports it. */
typedef struct remote_error {
    uint64_t window, position; /* of the request on the channel, if it reads */
    rma_status status;
    char text[ERROR_TEXT];
    struct remote_error *next;
} remote_error;

/* The position of every other. Only the range of a flush that is not local holds it. */
#define POSITION_OF_WRITES (UINT64_MAX - 1)

typedef struct conversation {
    /* As the origin. */
    awaited *awaited;
    uint32_t latest_id;
    remote_error *errors;
    target *active;
    uint64_t sent_layouts[LAYOUT_SLOTS]; /* their ids */

    /* As the target. */
    uint64_t teams[8]; /* the ids of some that the peer is known to be in, the latest first */
    rma_layout *layouts[LAYOUT_SLOTS];
    char *incoming; /* a serialised layout */
    int64_t incoming_bytes, incoming_total;
    bool rejecting; /* the rest of an operation whose first piece was refused */
} conversation;

/* All with the lock held. */

/* Makes the channel's conversation on first use; NULL when out of memory. */
conversation *conversation_of(channel *with);
void conversation_destroy(channel *with);

/* Sends a record of the target's window that carries no data. `reply`, unless AWAIT_DATA, is awaited.
 * FORM_RIDER in its head stays only if the lock is still to be granted. */
rma_status send_control(target *to, record head, int64_t index, awaited_kind reply);

/* Registers the reply to the next record; NULL when out of memory. For data, the caller says where it goes.
 */
awaited *reply_await(target *from, awaited_kind kind);
void reply_receive(channel *from, const record *head, const char *body);

/* Forgets the replies and errors that concern a target. */
void reply_forget(target *from);

bool reply_has_error(const channel *from, uint64_t window_id);

/* Forgets the errors that `rank` found in a window, in the requests from `first` up to `end` on the
 * channel, and returns the earliest. */
rma_status reply_take_error(channel *from, uint64_t window_id, int rank, uint64_t first, uint64_t end);

/* service.receive() for requests. */
bool serve_request(channel *from, const record *head, const char *body, int64_t *progress);

/* service.poll(): tries again for the remote ranks that wait for a lock. */
bool serve_lock_waiters(rma_context *context);
void serve_forget_waiters(const window *shared);

#endif
