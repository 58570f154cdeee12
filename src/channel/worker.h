/* A worker: a set of transports, the channels over them, a progress thread, and the lock over all of it.
 *
 * A context's main worker serves every request of its peers. The others only send requests and take the
 * replies; each talks to the peers' main workers, which know it by the context's id plus its index.
 *
 * No thread waits for one worker's lock while it holds another's. */
#pragma once

#include "base/error.h"
#include "base/spinlock.h"
#include "runtime/progress.h"
#include "transport/node.h"
#include <rma/context.h>

enum { WORKERS_MAX = 16 /* a power of two; a context's id is a multiple of it */ };

typedef struct channel channel;

typedef struct worker {
    spinlock lock;
    rma_context *context;
    unsigned index;
    _Atomic uint32_t worked; /* counts the polls that have done something, which waiters sleep on */
    _Atomic int sleepers;
    _Atomic unsigned polls; /* and looks; a count that threads may garble */
    _Atomic bool eventful;  /* a poll may have work although the node's queue shows none */
    _Atomic bool networked;
    bool armed;         /* peers wake the progress thread */
    bool unsettled;     /* work is left that no descriptor announces */
    bool service_waits; /* set by the layers above to have service.poll() called */
    bool locked_for_fork;
    transport *transports[TRANSPORT_KINDS]; /* NULL until opened; the node's always is */
    channel *by_id, *latest;
    channel *channels, *scheduled; /* lists: all, and those with something to send or serve */
    const struct peer *dead_seen;  /* the latest death that it has acted on */
    transport_host host;
    progress_thread thread;
    _Alignas(CACHE_LINE) char state[]; /* of the layers above */
} worker;

/* The workers that a thread has written requests through, as a bit for each index. */
typedef struct worker_use {
    unsigned unpushed, ever;
    const rma_context *context; /* of the unpushed ones; only compared */
    bool active;                /* it has written one since rma_progress() last found work */
} worker_use;

extern _Thread_local worker_use thread_use __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Whether the thread is in a handler of the program's, and so holds a main worker's lock. */
extern _Thread_local bool thread_in_handler __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Starts each public call that may take a worker's lock or wait. */
static inline rma_status refuse_in_handler(void)
{
    return LIKELY(!thread_in_handler)
               ? RMA_OK
               : FAIL(RMA_ERR_SYNC, "the handler of a remote call cannot send or wait");
}

static inline void worker_lock(worker *self)
{
    spinlock_take(&self->lock);
}

static inline bool worker_try_lock(worker *self)
{
    return spinlock_try(&self->lock);
}

static inline void worker_unlock(worker *self)
{
    spinlock_release(&self->lock);
}

/* Unlocks and passes a status on: return worker_leave(self, work(...)). */
static inline rma_status worker_leave(worker *self, rma_status status)
{
    worker_unlock(self);
    return status;
}

#define ASSERT_LOCKED(self) assert((self)->lock.held)

/* Makes sure that some thread polls the worker soon. Without the lock too. */
static inline void worker_alert(worker *self)
{
    atomic_store_explicit(&self->eventful, true, memory_order_relaxed);
    progress_soon(&self->thread);
}

/* Without the lock: whether a poll would find nothing, which is far cheaper to see. */
static inline bool worker_seems_quiet(const worker *self)
{
    return !atomic_load_explicit(&self->eventful, memory_order_relaxed) &&
           node_seems_quiet(self->transports[TRANSPORT_NODE]);
}

/* With the lock held: a transport's transfer(). One that copies before it returns does so without the lock.
 */
static inline bool worker_transfer(worker *held, endpoint *direct, bool put, const transport_block *blocks,
                                   size_t count, transport_key *key, uint64_t *number)
{
    const transport *carrier = direct->transport;
    direct->copying += carrier->copies_at_once;
    if (carrier->copies_at_once) worker_unlock(held);
    bool taken = carrier->ops->transfer(direct, put, blocks, count, key, number);
    if (carrier->copies_at_once) worker_lock(held);
    direct->copying -= carrier->copies_at_once;
    return taken;
}
