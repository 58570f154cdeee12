/** @file
 * Put, get and the atomic updates.
 *
 * Each call starts an operation on `rank`'s part of a window, at byte `offset`. Its buffers belong to
 * the library until it is complete locally: after rma_flush_local(), any stronger call, or its request.
 * It is in the target's memory after rma_flush(), and gets there in bounded time without one. Operands
 * of the single-element calls are copied at once.
 *
 * Updates are atomic per element against all other updates of that element and type, and those from
 * one origin to one location apply in order. Puts and gets are neither atomic nor ordered.
 *
 * Only its owner knows the regions of a dynamic window, so a range error there surfaces at the next
 * flush or unlock, or at the wait for the request of an operation that reads.
 */
#ifndef RMA_ACCESS_H
#define RMA_ACCESS_H

#include <rma/layout.h>
#include <rma/window.h>

RMA_BEGIN_DECLS

/** @name Contiguous data
 * @{ */

/** Copies `bytes` from `source` to the target. */
RMA_API rma_status rma_put(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes);

/** Copies `bytes` from the target to `result`. */
RMA_API rma_status rma_get(rma_win *win, int rank, int64_t offset, void *result, int64_t bytes);

/** Combines an array of `count` elements into the target's. */
RMA_API rma_status rma_accumulate(rma_win *win, int rank, int64_t offset, const void *source, int64_t count,
                                  rma_type type, rma_op op);

/** As rma_accumulate(), and fetches the old elements. RMA_NO_OP ignores `source`. */
RMA_API rma_status rma_get_accumulate(rma_win *win, int rank, int64_t offset, const void *source,
                                      void *result, int64_t count, rma_type type, rma_op op);

/** rma_get_accumulate() of one element. */
RMA_API rma_status rma_fetch_op(rma_win *win, int rank, int64_t offset, const void *operand, void *result,
                                rma_type type, rma_op op);

/** Fetches one element, and replaces it with `desired` if its bits, padding aside, equal `expected`. */
RMA_API rma_status rma_compare_swap(rma_win *win, int rank, int64_t offset, const void *expected,
                                    const void *desired, void *result, rma_type type);

/** A put, followed by an update of the RMA_UINT64 at `signal_offset` in the same rank's part of
 * `signal_win`, a window on the same team. Whoever sees the update also sees the data, and all earlier
 * writes to that rank. Both leave at once, in one message where they can. */
RMA_API rma_status rma_put_notify(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes,
                                  rma_win *signal_win, int64_t signal_offset, uint64_t value, rma_op op);

/** @} */

/** @name Requests
 * A request stands for the local completion of one operation. NULL stands for one that is complete
 * already, as every operation on mapped memory is. A request may outlive its window.
 * @{ */

/** An operation in progress. */
typedef struct rma_request rma_request;

/** rma_put() with a request. */
RMA_API rma_status rma_rput(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes,
                            rma_request **request);

/** rma_get() with a request. */
RMA_API rma_status rma_rget(rma_win *win, int rank, int64_t offset, void *result, int64_t bytes,
                            rma_request **request);

/** rma_accumulate() with a request. */
RMA_API rma_status rma_raccumulate(rma_win *win, int rank, int64_t offset, const void *source, int64_t count,
                                   rma_type type, rma_op op, rma_request **request);

/** rma_get_accumulate() with a request. */
RMA_API rma_status rma_rget_accumulate(rma_win *win, int rank, int64_t offset, const void *source,
                                       void *result, int64_t count, rma_type type, rma_op op,
                                       rma_request **request);

/** rma_fetch_op() with a request. */
RMA_API rma_status rma_rfetch_op(rma_win *win, int rank, int64_t offset, const void *operand, void *result,
                                 rma_type type, rma_op op, rma_request **request);

/** rma_compare_swap() with a request. */
RMA_API rma_status rma_rcompare_swap(rma_win *win, int rank, int64_t offset, const void *expected,
                                     const void *desired, void *result, rma_type type, rma_request **request);

/** Waits for a request, frees it, sets it to NULL and returns the operation's status. */
RMA_API rma_status rma_request_wait(rma_request **request);

/** Makes progress once. If the request is then complete, does as rma_request_wait() and sets `done`. */
RMA_API rma_status rma_request_test(rma_request **request, bool *done);

/** Gives up a request; its operation goes on. NULL is ignored. */
RMA_API void rma_request_free(rma_request *request);

/** @} */

/** @name Any layout against any layout
 * The data of the side that is read must fit in the side that is written, and fills it from the start;
 * RMA_ERR_COUNT otherwise. The whole target layout must lie in the window. Updates need one element
 * type on all sides. `request` may be NULL.
 * @{ */

/** `count` repetitions of a layout in local memory. The library writes only to a result. */
typedef struct rma_local {
    const void *address;
    int64_t count;
    const rma_layout *layout;
} rma_local;

/** `count` repetitions of a layout in a rank's part of a window. */
typedef struct rma_remote {
    int rank;
    int64_t offset;
    int64_t count;
    const rma_layout *layout;
} rma_remote;

/** rma_put() with layouts. */
RMA_API rma_status rma_put_layout(rma_win *win, const rma_remote *target, const rma_local *source,
                                  rma_request **request);

/** rma_get() with layouts. */
RMA_API rma_status rma_get_layout(rma_win *win, const rma_remote *target, const rma_local *result,
                                  rma_request **request);

/** rma_accumulate() with layouts. */
RMA_API rma_status rma_accumulate_layout(rma_win *win, const rma_remote *target, const rma_local *source,
                                         rma_op op, rma_request **request);

/** rma_get_accumulate() with layouts. It fetches as much as `source` holds; RMA_NO_OP ignores
 * `source` and fetches the whole target. */
RMA_API rma_status rma_get_accumulate_layout(rma_win *win, const rma_remote *target, const rma_local *source,
                                             const rma_local *result, rma_op op, rma_request **request);

/** @} */

RMA_END_DECLS

#endif
