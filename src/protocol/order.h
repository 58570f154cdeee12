/* Order between operations on one peer, across windows, routes and workers. */
#pragma once

#include "protocol/wire.h"

/* Without a lock: true if no operation of the context is outstanding. It may be false regardless. */
static ALWAYS_INLINE bool order_is_trivial(const rma_context *context)
{
    return !atomic_load_explicit(&per_worker_of(context_main(context))->active, memory_order_acquire) &&
           !atomic_load_explicit(&context->spread, memory_order_relaxed);
}

/* Without a lock: completes what some workers have sent to a peer. `workers` has a bit for each index. */
rma_status order_complete(rma_context *context, unsigned workers, const peer *other);

/* With the lock held: waits until the next message would take effect after all earlier operations. */
rma_status order_before_message(channel *to);

/* With the main worker's lock held: from now on rma_order() relies on no channel's own order. Returns whether
 * all that it has so relied on is complete, so that operations may take another worker. */
bool order_allow_other_workers(rma_context *context);
