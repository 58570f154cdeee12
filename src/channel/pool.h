/* A context's workers: the main one from the start, and a bounded number of others on demand. No call here
 * is made with a worker's lock held. */
#pragma once

#include "channel/context.h"

rma_status pool_open(rma_context *context);

/* Opens a transport of the main worker for a team. `first` gets whether it was not open yet. */
rma_status pool_open_network(rma_context *context, transport_kind kind, const transport_plan *plan,
                             bool *first);

/* Undoes that, for a team that has not used it. */
void pool_drop_network(rma_context *context, transport_kind kind);

/* A worker other than the main one, with the transports open that have a bit in `kinds`. A thread always gets
 * the same, and threads get different ones until there are RMA_WORKERS. NULL if none can be had. */
worker *pool_worker_for_thread(rma_context *context, unsigned kinds);

/* Delivers what is buffered, says goodbye to the peers, and stops the progress threads. */
void pool_stop(rma_context *context);

/* After pool_stop(). */
void pool_close(rma_context *context);
