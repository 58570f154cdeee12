/* A context: its transports, its peers and the one lock over all that is not mapped memory. */
#ifndef TEAM_CONTEXT_H
#define TEAM_CONTEXT_H

#include "base/latch.h"
#include "runtime/descriptors.h"
#include "runtime/progress.h"
#include "runtime/topology.h"
#include "transport/shm/shm.h"
#include <rma/context.h>

typedef struct channel channel;
typedef struct peer peer;
typedef struct record record;

/* How the window layer hears of what concerns it. All are called with the lock held. */
typedef struct service {
    /* Takes a record. A request that lacks room for its reply returns false and is offered again, with
     * the `progress` that it left, which starts at 0. */
    bool (*receive)(channel *from, const record *head, const char *body, int64_t *progress);
    /* Returns whether it waits for something that no message announces. */
    bool (*poll)(rma_context *context); /* called only while `service_waits` */
    void (*team_failed)(rma_context *context);
    void (*destroy)(rma_context *context);
} service;

struct rma_context {
    latch lock;
    _Atomic uint32_t worked; /* counts the polls that have done something, which waiters sleep on */
    int sleepers;
    _Atomic unsigned polls; /* and looks; a count that threads may garble */
    _Atomic bool eventful;  /* a poll may have work although no ring shows any */
    _Atomic bool networked;
    bool armed, leaving;
    bool forked;    /* this is a forked child's copy, of which only the memory works */
    bool unsettled; /* work is left that no descriptor announces */
    transport *transports[TRANSPORT_KINDS]; /* NULL until opened; shared memory always is */
    channel *channels;
    channel *pending; /* those with something to send or serve */
    peer *peers, *latest_peer;
    peer *dead; /* the latest to die, in a list */
    struct rma_team *teams;
    _Atomic int failed_teams;
    struct mail *mail;
    const service *service;
    bool service_waits;
    struct windows *_Atomic windows; /* the service's state */

    struct monitor *monitor; /* NULL unless RMA_STATS or RMA_TRACE is on */
    rma_context_options options;
    settings settings;
    transport_host host;
    node_identity node;
    struct {
        struct bootstrap *bootstrap; /* NULL until rma_team_world() */
        int rank, size;
    } job;
    struct {
        _Atomic int64_t worked_at, pause; /* the latest pause between two pieces of work, unless long */
        bool serving;                     /* set by each record for the service; the lock guards it */
    } stream;                             /* of requests, as rma_progress() sees it */
    progress_thread thread;
    listeners listeners[TRANSPORT_KINDS]; /* that a transport's library has opened */
    int connections, next_walk; /* over networks, and how many at the next walk over their sockets */
    struct {
        rma_context *next;
        bool locked; /* for the fork that is under way */
    } fork;
};

static inline void context_lock(rma_context *context)
{
    latch_take(&context->lock);
}

static inline void context_unlock(rma_context *context)
{
    latch_give(&context->lock);
}

/* Unlocks and passes a status on: return context_leave(context, work(...)). */
static inline rma_status context_leave(rma_context *context, rma_status status)
{
    context_unlock(context);
    return status;
}

static inline heap *context_heap(const rma_context *context)
{
    return shm_heap(context->transports[TRANSPORT_SHM]);
}

/* Opens a transport unless it is open. Takes the lock. */
rma_status context_open_transport(rma_context *context, transport_kind kind);

/* One round of progress by a thread of the program, which holds the lock. Returns whether it worked. */
bool context_poll_up_to(rma_context *context, int tries);
enum { NETWORK_TRIES = 6 /* in one round, for a thread that expects a message from a network */ };

static inline bool context_poll(rma_context *context)
{
    return context_poll_up_to(context, 1);
}

enum { LOOKS_PER_POLL = 16 };

/* Without the lock: whether a poll would find nothing, which is far cheaper to see. */
static inline bool context_seems_quiet(const rma_context *context)
{
    return !atomic_load_explicit(&context->eventful, memory_order_relaxed) &&
           shm_seems_quiet(context->transports[TRANSPORT_SHM]);
}

/* The same, but every so often it says no regardless, since polls also keep house. */
static inline bool context_can_skip_poll(rma_context *context)
{
    unsigned count = atomic_load_explicit(&context->polls, memory_order_relaxed) + 1;
    if (count % LOOKS_PER_POLL == 0 || !context_seems_quiet(context)) return false;
    atomic_store_explicit(&context->polls, count, memory_order_relaxed);
    return true;
}

/* Copies a caller's options, which may be NULL or from another release, over the defaults in `into`. */
rma_status options_read(void *into, size_t bytes, const void *options);

#endif
