/** @file
 * Contexts, which hold all of the library's state, with their memory and their progress.
 */
#ifndef RMA_CONTEXT_H
#define RMA_CONTEXT_H

#include <rma/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

RMA_BEGIN_DECLS

/** One instance of the library, with one progress thread, and one more for each worker that competing threads
 * make it add. Several can share a process. */
typedef struct rma_context rma_context;

/** Options of a context. Start from RMA_CONTEXT_OPTIONS_INIT. */
typedef struct rma_context_options {
    size_t size; /**< Of this struct, so that it can grow. */
    /** Called again and again by a thread that waits in librma, with no lock held, so that an
     * embedder's own traffic keeps moving. It may call rma_progress(). May be NULL. */
    void (*wait_hook)(void *argument);
    void *wait_argument; /**< What `wait_hook` is called with. */
    /** The rank that statistics, traces and stall reports give this process; if negative, its rank in its
     * first team. */
    int64_t label;
} rma_context_options;

/** The default options. */
#define RMA_CONTEXT_OPTIONS_INIT                    \
    {                                               \
        sizeof(rma_context_options), NULL, NULL, -1 \
    }

/** Makes a context and reads the `RMA_*` settings. Local: it involves no other process.
 * `options` may be NULL. */
RMA_API rma_status rma_context_create(const rma_context_options *options, rma_context **context);

/** The first half of rma_context_destroy(), for a process that is ending but may still use its memory:
 * delivers what is buffered, takes leave of the peers and stops the progress thread. Allocated memory and
 * windows' parts stay mapped. Only rma_mem_free() and rma_context_destroy() may follow. */
RMA_API rma_status rma_context_close(rma_context *context);

/** Delivers what is still buffered and releases the context with all its teams, windows and memory.
 * Local, so the caller makes sure, as with a barrier, that no peer still needs it. No other thread
 * may be using it. Requests must be finished or freed before; layouts and heaps are left alone. */
RMA_API rma_status rma_context_destroy(rma_context *context);

/** Allocates memory that other processes on the node can map, so that a window made on it takes the
 * fastest route; where a limit forbids that, the memory is private. A forked child gets a copy. `alignment`
 * is 0 or any power of two; at least 64 is used. `memory` is the address of a pointer of any type. The memory
 * is not zeroed. Local. */
RMA_API rma_status rma_mem_alloc(rma_context *context, int64_t bytes, int64_t alignment, void *memory);

/** Frees memory from rma_mem_alloc(); RMA_ERR_ARG for any other address. NULL is ignored. */
RMA_API rma_status rma_mem_free(rma_context *context, void *memory);

/** Replaces the pages that hold `bytes` of the program's static data by shared memory with the same contents,
 * so that the first context's windows on them take the fastest route. A forked child gets a copy. It is for a
 * runtime's constructor: a driver that has pinned a page would go on using the old one, so it must be called
 * at load, and it refuses once there has been a context or a second thread. The pages must not hold the state
 * of librma, the C library or the allocator. After an error the memory is as it was. Local. */
RMA_API rma_status rma_mem_share(void *base, int64_t bytes);

/** The network that the context's first team of several nodes has agreed on, and why the better ones were
 * passed over, as in "ucx; not verbs, on rank 3: ...". It is "" while there is none, and lasts as long as the
 * context. */
RMA_API const char *rma_context_network(rma_context *context);

/** Serves peers' requests and sends what is buffered, without waiting; returns whether there was work.
 * While requests keep coming on a node, it may stay for about 50 microseconds.
 * Never needed for correctness: an embedder calls it from its own waits to answer sooner than the
 * progress thread would. Safe to re-enter. */
RMA_API bool rma_progress(rma_context *context);

/** Makes progress until `done(argument)` is true: it spins, then yields, then sleeps for up to a
 * millisecond at a time. Returns RMA_ERR_PEER if any team of the context has failed, until that team and its
 * windows are freed. `what` and `rank` only name the wait in stall reports and traces: `what` is a string
 * literal or NULL, and `rank` follows it unless it is negative. */
RMA_API rma_status rma_wait_until(rma_context *context, const char *what, int rank,
                                  bool (*done)(void *argument), void *argument);

RMA_END_DECLS

#endif
