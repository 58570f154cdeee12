/* What the cases on scale cannot learn through the public API. */
#ifndef SCALE_INSIDE_H
#define SCALE_INSIDE_H

#include <rma/rma.h>

/* The bytes that the process has taken from malloc, and the control words of the context's windows. */
int64_t inside_bytes_held(rma_context *context);

/* The size of the main worker's inbox. */
int64_t inside_queue_bytes(rma_context *context);

typedef struct channel_totals {
    int64_t count, request_bytes; /* ever written */
} channel_totals;

channel_totals inside_channels(rma_context *context);

/* Messages that have reached the context since the first call. */
int64_t inside_messages(rma_context *context);

/* How many have ever queued for the lock on this rank's part. */
uint32_t inside_lock_tickets(const rma_win *win);

#endif
