/** @file
 * Windows: the memory that each rank of a team opens to the others.
 *
 * A window is open for access from its creation until it is freed. Each rank's memory in it is that rank's
 * part. If creation fails on one rank, it returns an error on all.
 */
#ifndef RMA_WINDOW_H
#define RMA_WINDOW_H

#include <rma/team.h>

RMA_BEGIN_DECLS

/** A handle on a window. */
typedef struct rma_win rma_win;

/** Flags of a window; each takes effect only if every rank sets it. */
enum {
    /** Apply updates with the network adapter's atomics, where every rank has them. */
    RMA_WIN_NIC_ATOMICS = 1 << 0,
    /** Updates from one origin to one location may apply in any order. */
    RMA_WIN_UNORDERED = 1 << 1,
    /** The ranks' parts of a shared window need not be adjacent, so each can lie near its owner. */
    RMA_WIN_SEPARATE = 1 << 2,
    /** No call on the window names a device's memory as its source or result, so it keeps its speed in
     * a process that has loaded CUDA. */
    RMA_WIN_HOST_BUFFERS = 1 << 3,
    /** Only reported, by rma_win_flags(): `RMA_STATS`, `RMA_PROFILE`, `RMA_TRACE` or `RMA_CHECK` is on at
     * some rank. They see only calls, so a runtime should make those instead of using rma_win_pointer(). */
    RMA_WIN_OBSERVED = 1 << 29,
    /** Only reported, by rma_win_flags(): every rank reaches every part by loads and stores, unless it runs
       out of addresses or mappings. rma_win_route() tells. */
    RMA_WIN_ALL_MAPPED = 1 << 30
};

/** Options of a window. Start from RMA_WIN_OPTIONS_INIT. */
typedef struct rma_win_options {
    size_t size;       /**< Of this struct, so that it can grow. */
    uint64_t flags;    /**< RMA_WIN_* */
    int64_t alignment; /**< Of allocated memory, as for rma_mem_alloc(). */
    uint64_t note; /**< Any word of this rank's, such as an address, for all to read with rma_win_note(). */
} rma_win_options;

/** The default options. */
#define RMA_WIN_OPTIONS_INIT             \
    {                                    \
        sizeof(rma_win_options), 0, 0, 0 \
    }

/** How operations reach a rank's part of a window. */
typedef enum rma_route {
    RMA_ROUTE_MAPPED = 0, /**< Loads and stores. */
    RMA_ROUTE_SHM,        /**< Private memory on this node: a shared ring or cross-memory attach. */
    RMA_ROUTE_UCX,        /**< The UCX transport. */
    RMA_ROUTE_VERBS,      /**< The verbs transport. */
    RMA_ROUTE_OFI         /**< The libfabric transport. */
} rma_route;

/** Makes a window on new, zeroed memory; sizes may differ between ranks and may be 0. `base` is the
 * address of a pointer of any type, which receives the memory. `options` may be NULL. Collective. */
RMA_API rma_status rma_win_allocate(rma_team *team, int64_t bytes, const rma_win_options *options, void *base,
                                    rma_win **win);

/** As rma_win_allocate(), but every rank maps every part, and the parts are adjacent in rank order.
 * RMA_ERR_NOT_MAPPED if the team spans nodes. Collective. */
RMA_API rma_status rma_win_allocate_shared(rma_team *team, int64_t bytes, const rma_win_options *options,
                                           void *base, rma_win **win);

/** Makes a window on the `bytes` at `base`, which must outlive it. The node's other ranks can map that
 * memory only if it is from rma_mem_alloc() or an allocated or shared window. The range may have holes or be
 * read-only, as long as no operation minds; with a `base` of NULL, offsets are addresses. Collective. */
RMA_API rma_status rma_win_create(rma_team *team, void *base, int64_t bytes, const rma_win_options *options,
                                  rma_win **win);

/** Makes a window without memory. An offset into it is an address in the target, inside regions that
 * the target has attached. Collective. */
RMA_API rma_status rma_win_create_dynamic(rma_team *team, const rma_win_options *options, rma_win **win);

/** Adds a region to a dynamic window; RMA_ERR_ATTACH if it overlaps another. Empty regions overlap
 * nothing, and each is detached by itself. Local. */
RMA_API rma_status rma_win_attach(rma_win *win, void *base, int64_t bytes);

/** Removes the region that starts at `base`, an empty one first. An access that begins after the return is
 * refused. One that is under way stops too, unless the memory is from rma_mem_alloc() and its origin is on
 * this node: such a rank must have finished with the region. Local. */
RMA_API rma_status rma_win_detach(rma_win *win, const void *base);

/** Makes a stream: another handle on the window, whose flushes wait only for its own operations, as
 * for one thread. It takes data calls and flushes. The window's locks, fences and epochs do not cover its
 * operations, and its updates are not ordered against another handle's. Local. */
RMA_API rma_status rma_win_stream(rma_win *win, rma_win **stream);

/** The first half of rma_win_free(), for a caller that wants the final contents of its part: completes the
 * window's operations and returns when every rank has done so. The window then answers only queries, and
 * freeing it is local, unless it is shared. Collective; a second call does nothing. Errors are those of
 * rma_win_free(). */
RMA_API rma_status rma_win_close(rma_win *win);

/** Completes the handle's operations and releases it, also when it returns RMA_ERR_PEER or an error
 * of those operations. Local for a stream. For a window it is collective as rma_fence() is, and frees its
 * streams and allocated memory too; RMA_ERR_SYNC, with nothing freed, while the caller has a lock or epoch
 * open. */
RMA_API rma_status rma_win_free(rma_win *win);

/** Gives the window the name that the caller's reports, profiles and traces show, of which they keep 63
 * bytes. Until then it is "#1" for the process's first window, and so on. Local, and not beside other calls
 * on it. */
RMA_API rma_status rma_win_set_name(rma_win *win, const char *name);

/** The team that the window was made on. It is valid as long as the window, and is not to be freed. */
RMA_API rma_team *rma_win_team(const rma_win *win);

/** The RMA_WIN_* flags that are in effect. */
RMA_API uint64_t rma_win_flags(const rma_win *win);

/** The bytes in a rank's part; 0 in a dynamic window. */
RMA_API rma_status rma_win_size(const rma_win *win, int rank, int64_t *bytes);

/** The `note` in the options that a rank made the window with. Local, so it saves an allgather. */
RMA_API rma_status rma_win_note(const rma_win *win, int rank, uint64_t *note);

/** The route to a rank's part. */
RMA_API rma_status rma_win_route(rma_win *win, int rank, rma_route *route);

/** A pointer for direct loads and stores in a rank's part, valid until `win` is freed; `base` is the
 * address of a pointer of any type. RMA_ERR_NOT_MAPPED if the route is not RMA_ROUTE_MAPPED, the window is
 * dynamic or the part is a device's memory. */
RMA_API rma_status rma_win_pointer(rma_win *win, int rank, void *base);

RMA_END_DECLS

#endif
