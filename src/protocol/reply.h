/* Replies: the origin's list of those that it awaits, and of the errors that they have brought. All with the
 * worker's lock held. */
#pragma once

#include "protocol/wire.h"

/* Follows the wire_reply_tag in WIRE_ERROR, and is followed by the error's text. The wire_reply_tag's id is 0
 * if the request had no reply. */
typedef struct wire_error {
    uint64_t window;
    int64_t status;
} wire_error;

/* Takes the answer to a request that moves no data. Returns false for one that no honest peer sends. */
typedef bool (*reply_taker)(target *from, const char *body, size_t bytes);

typedef struct pending_reply {
    uint32_t id;
    memory_kind result_kind;
    reply_taker take; /* NULL if the answers hold the data from `position` up to `end` of `result` */
    target *target;
    side result; /* holds a reference to its layout */
    int64_t position, end;
    int64_t *length;   /* unless NULL, gets the position at the end */
    uint64_t asked_at; /* on the channel */
    struct pending_reply *prev, *next;
} pending_reply;

/* A refused put or accumulate is filed under this position, past every request's. So only a full flush
 * reports it, and no local flush or request does. */
#define POSITION_OF_WRITES (UINT64_MAX - 1)

/* Registers the reply to the next record. Unless there is a taker, the caller says where the data goes. */
rma_status reply_expect(target *from, reply_taker take, pending_reply **made);

/* The handler of both kinds of reply. */
bool reply_receive(channel *from, const record *head, const char *body, int64_t *progress);

bool reply_find_error(const target *from);

static inline bool reply_has_error(const target *from)
{
    return UNLIKELY(per_peer_of(from->channel)->errors) && reply_find_error(from);
}

/* Forgets the errors that `rank` found under the target id `id`, in the requests from `first` up to `end` on
 * the channel, and returns the earliest. */
rma_status reply_take_error(channel *from, uint64_t id, int rank, uint64_t first, uint64_t end);

/* Forgets the replies and errors that concern a target, or what a channel or a worker still holds. */
void reply_forget(target *from);
void reply_channel_ended(channel *from);
void reply_worker_ended(worker *self);
