/* A worker's inbox: a fixed number of rings in its heap, through which all of the node's processes send to
 * it.
 *
 * A sender maps the head and one ring. The first few senders get a large ring each, and later ones smaller
 * ones; when the smallest run out too, senders share them and take turns. The owner looks only at the two
 * rings that it watches and at a doorbell, which the senders on all other rings ring. */
#pragma once

#include "memory/heap.h"
#include "transport/shm/ring.h"
#include "transport/transport.h"

enum {
    INBOX_LARGE = 4,
    INBOX_MEDIUM = 32,
    INBOX_SMALL = 128,
    INBOX_RINGS = INBOX_LARGE + INBOX_MEDIUM + INBOX_SMALL,
    INBOX_SIZES = 3,
    INBOX_WATCHED = 2,
    INBOX_MESSAGE_MAX = (16 << 10) + 2 * CACHE_LINE, /* short enough that the two ends overlap in time */
};

typedef struct inbox_head {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t doorbell; /* a bit for each ring's number modulo 64 */
    /* Senders read these after each message, and they seldom change. */
    _Alignas(2 * CACHE_LINE) _Atomic uint8_t watched[INBOX_WATCHED];
    _Atomic bool asleep; /* whoever clears this must wake the owner */
    _Atomic bool closed;
    _Atomic bool failed;                    /* the owner lacks the means to answer some sender */
    _Alignas(2 * CACHE_LINE) uint64_t name; /* the owner's */
    uint64_t address;                       /* of `name` in the owner: a probe for cross-memory attach */
    unsigned shift;                         /* the inbox has only one in 2^shift of the rings of each size */
    _Atomic uint32_t senders[INBOX_SIZES];
    _Atomic bool used[INBOX_RINGS];
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t word; /* node_word() */
} inbox_head;

/* The owner's side. */
typedef struct inbox {
    inbox_head *head;
    ring_end *_Atomic watched[INBOX_WATCHED];
    unsigned latest; /* which of those has had a message last */
    unsigned rung;   /* rings that were found by the doorbell, so far */
    const transport_host *host;
    ring_end readers[INBOX_RINGS + 1]; /* the last is always empty */
} inbox;

/* The inbox lasts as long as the heap, since a sender may write to it at any time. */
rma_status inbox_open(inbox *self, const transport_host *host, uint64_t name);

/* From now on it seems empty, and leaves the shared memory alone. */
void inbox_forsake(inbox *self);

/* Delivers some of the messages that have come. Returns whether there were any. */
bool inbox_poll(inbox *self);

/* Delivers all, even if their sender did not get to ring the doorbell. */
void inbox_drain(inbox *self);

/* Any thread may ask. */
static inline bool inbox_seems_empty(const inbox *self)
{
    for (int i = 0; i < INBOX_WATCHED; i++)
        if (!ring_seems_empty(atomic_load_explicit(&self->watched[i], memory_order_relaxed))) return false;
    return !atomic_load_explicit(&self->head->doorbell, memory_order_relaxed);
}

/* The sender's side. */

typedef struct inbox_seat {
    unsigned number; /* of the ring */
    bool shared;     /* so its writers take turns */
    int64_t offset;  /* from the head */
    ring_shape shape;
} inbox_seat;

/* Picks a ring. `taken` counts the sender's rings of each size in all inboxes, to bound its address space. */
inbox_seat inbox_join(inbox_head *head, unsigned taken[INBOX_SIZES]);

/* After a message in that ring. Returns whether the caller must wake the owner. */
static inline bool inbox_announce(inbox_head *head, unsigned number)
{
    /* Pairs with the owner's fence after it changes `watched` or `asleep`: it sees the message, or we see
     * the change. */
    full_fence();
    bool watched = false;
    for (int i = 0; i < INBOX_WATCHED; i++)
        watched |= atomic_load_explicit(&head->watched[i], memory_order_relaxed) == number;
    if (!watched) atomic_fetch_or(&head->doorbell, UINT64_C(1) << number % 64);
    return atomic_load(&head->asleep) && (head->closed || atomic_exchange(&head->asleep, false));
}
