/* Ordered messages on a network that promises no order: each carries a number, and one that comes early waits
 * for its turn. The modules that need it compile it in. */
#pragma once

#include "transport/transport.h"

/* Precedes each message. */
typedef struct envelope {
    uint64_t sender;
    uint64_t number;
} envelope;

/* Starts zeroed, but for the host. */
typedef struct reorder {
    const transport_host *host;
    struct reorder_sender *senders; /* hashed by id */
    bool open;    /* the host may be called: the module is in poll(), and not in deliver() */
    bool held;    /* a sender's next message came while it might not */
    bool starved; /* a message could not be held */
} reorder;

/* Takes an envelope and its message. It drops what strangers send. A sender's id alone only makes it count as
 * heard from. */
void reorder_take(reorder *self, const void *packet, size_t bytes);

/* From poll(), if `held`. */
void reorder_deliver_held(reorder *self);

/* How many have been heard from. */
size_t reorder_senders(const reorder *self);

void reorder_free(reorder *self);
