/* Puts, gets and updates by message. */
#pragma once

#include "protocol/wire.h"

/* An operation's `form`, besides FORM_PIGGYBACKED. */
enum {
    FORM_WHOLE,            /* contiguous, in one record */
    FORM_CONTIGUOUS,       /* a piece of `count` bytes */
    FORM_LAYOUT,           /* plus a slot: a piece of `count` repetitions of the layout there */
    FORM_DEPENDENT = 0x40, /* as FORM_WHOLE, but dropped if the operation in pieces before it was refused */
};

/* The signal of an operation that its target's owner may yet refuse. Both use one channel. */
typedef struct dependent_signal {
    target *to;
    const operation *what;
} dependent_signal;

enum {
    TRANSFER_SMALL_MAX = 2048,          /* the most bytes that take the short way, at either end */
    TRANSFER_ZERO_COPY_MIN = 256 << 10, /* the fewest that are sent from where they lie */
};

/* With the handle's lock held: writes the records of an operation for a connected target. */
rma_status transfer_start(target *to, const operation *what);

/* The size of its message if it can be piggybacked on a lock request, else 0. */
int64_t transfer_piggyback_bytes(const operation *what);

/* Without a lock: the short way for a few contiguous bytes whose other arguments are right. False, with
 * nothing done, unless a message is their route, they are in range and the channel takes them at once.
 * `head` has their access_kind for its kind, their op and type, and their size. */
#define TRANSFER_SENDER(kind) bool transfer_small_##kind(target *, int64_t, const void *, void *, record);
ACCESS_KINDS(TRANSFER_SENDER)

static ALWAYS_INLINE bool transfer_try_small(target *to, record head, int64_t offset, const void *source,
                                             void *result)
{
#define TRANSFER_CASE(kind) \
    case kind: return transfer_small_##kind(to, offset, source, result, head);
    switch ((access_kind)head.kind) {
        ACCESS_KINDS(TRANSFER_CASE)
    }
    return false;
}

/* The handler of each kind of WIRE_OPERATION: serve_small(), and else serve_any(). */
#define TRANSFER_HANDLER(kind) bool transfer_serve_##kind(channel *, const record *, const char *, int64_t *);
ACCESS_KINDS(TRANSFER_HANDLER)
