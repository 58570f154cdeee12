/** @file
 * Remote calls: a function of the target's runs there with the caller's data, and may answer.
 *
 * A handler runs while the target computes, on its progress thread or on a thread that is inside librma. The
 * handlers of one context run one at a time, and it serves no other request meanwhile, so they should be
 * short.
 *
 * A handler may use its process's memory, call the C library, and call what needs neither a context nor a
 * window, such as rma_reduce_local(). It may put, get and update its own rank's part of its window, unless
 * that is dynamic, or for an update in the NIC domain; its plain stores are not atomic against updates. It
 * must not wait for another thread's call of librma. Any call that could send or wait returns RMA_ERR_SYNC
 * there.
 */
#ifndef RMA_CALL_H
#define RMA_CALL_H

#include <rma/access.h>

RMA_BEGIN_DECLS

/** A window has this many places for handlers. */
#define RMA_HANDLERS 64

/** The most bytes in a payload or a reply. */
#define RMA_CALL_MAX (1 << 30)

/** What a handler is given. Its buffers are aligned for any type, and are valid until it returns. Only the
 * library makes these, so it may add members at the end. */
typedef struct rma_invocation {
    rma_win *win;
    void *base;     /**< Of this rank's part. */
    void *argument; /**< From rma_win_set_handler(). */
    int origin;     /**< The caller's rank. */
    const void *payload;
    int64_t payload_bytes;
    void *reply;
    int64_t reply_room;  /**< What the caller takes at most. */
    int64_t reply_bytes; /**< 0, until the handler sets it to what it has written. */
} rma_invocation;

/** Returns RMA_OK, or an error that the caller gets in the place of a reply. */
typedef rma_status (*rma_handler)(rma_invocation *call);

/** Sets the function that calls with that index run at this rank; NULL removes it. Local, so the ranks
 * synchronise before the first call. */
RMA_API rma_status rma_win_set_handler(rma_win *win, int index, rma_handler handler, void *argument);

/** Where a call's answer goes. */
typedef struct rma_reply {
    void *data;
    int64_t room;
    int64_t *bytes; /**< Unless NULL, gets the answer's size. */
} rma_reply;

/** Starts a call of a handler at `rank`. The payload and the struct `reply` are free on return, and both
 * `reply` and `request` may be NULL. The answer is in after rma_flush_local() or the request, and the handler
 * has run after rma_flush(). It sees the handle's earlier operations on that rank, and later ones take effect
 * after it.
 *
 * The handler's error, or RMA_ERR_ARG if there is none at that index, comes as a dynamic window's range error
 * does: see access.h. The buffers are the host's memory. */
RMA_API rma_status rma_call(rma_win *win, int rank, int index, const void *payload, int64_t bytes,
                            const rma_reply *reply, rma_request **request);

RMA_END_DECLS

#endif
