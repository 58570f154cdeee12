/* What a context holds. src/window/context.c makes and ends one. */
#pragma once

#include "base/error.h"
#include "channel/peer.h"
#include "channel/worker.h"
#include "memory/heap.h"
#include "runtime/topology.h"
#include <rma/context.h>

typedef struct record record;

/* Takes a record, with the worker's lock held. A request that lacks room for its reply returns false and is
 * offered again, with the `progress` that it left, which starts at 0. A reply always returns true. */
typedef bool (*record_handler)(channel *from, const record *head, const char *body, int64_t *progress);

/* What the layers above register. */
typedef struct service {
    record_handler handlers[UINT8_MAX + 1]; /* by the record's kind */
    size_t channel_bytes, worker_bytes;     /* of their state, which starts zeroed */
    /* On the main worker, while its `service_waits`. Returns whether it still waits for something that no
     * message announces. */
    bool (*poll)(rma_context *context);
    void (*groups_failed)(void);          /* at once, in the thread that learns of a death */
    void (*channel_failed)(channel *any); /* for every channel, when its worker next polls after that */
    void (*channel_ended)(channel *any);
    void (*worker_ended)(worker *any);
} service;

struct rma_context {
    worker *_Atomic workers[WORKERS_MAX]; /* the main one, and then NULL until needed */
    _Atomic bool spread;                  /* a handle has moved to another, or is about to */
    _Atomic bool leaving;
    bool forked; /* this is a forked child's copy, of which only the memory works */
    const service *service;
    struct exposure *exposures, *latest_exposure, *borrowers; /* under the main worker's lock */
    struct monitor *monitor;                                  /* NULL unless a setting needs one */
    rma_context_options options;
    settings settings;

    uint64_t id;
    node_identity node;
    directory directory;
    heap heap;
    pthread_mutex_t pool_lock; /* for adding a worker, and for `networks` */
    struct {
        int users[TRANSPORT_KINDS];  /* teams that have chosen it, or are trying it */
        unsigned silent;             /* a bit for each kind whose adapters have found no answer */
        char reason[2 * ERROR_TEXT]; /* rma_context_network() */
    } networks;
    struct {
        struct bootstrap *bootstrap; /* NULL until rma_team_world() */
        int rank, size;
    } job;
    rma_context *next_watched; /* by fork.c */
};

/* The worker that serves peers' requests, and carries all traffic unless threads compete for it. */
static inline worker *context_main(const rma_context *context)
{
    return atomic_load_explicit(&context->workers[0], memory_order_relaxed);
}

/* From the last to the main one. */
#define FOR_EACH_WORKER(context, each)                     \
    for (int index = WORKERS_MAX - 1; index >= 0; index--) \
        for (worker *each = (context)->workers[index]; each; (each) = NULL)

/* Around a collective call. ThreadSanitizer cannot see its order, which passes through other processes, so
 * this takes the locks under which their requests are served. */
static inline void context_show_order(rma_context *context)
{
#ifdef __SANITIZE_THREAD__
    FOR_EACH_WORKER (context, each) {
        worker_lock(each);
        worker_unlock(each);
    }
#endif
    (void)context;
}
