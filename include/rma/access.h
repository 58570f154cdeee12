/** @file
 * Put, get and the atomic updates.
 *
 * Each call starts an operation on `rank`'s part of a window, at byte `offset`. Its buffers belong to
 * the library until it is complete locally: after rma_flush_local(), any stronger call, or its request.
 * It is in the target's memory after rma_flush(), and gets there in bounded time without one. The operands
 * of rma_fetch_op(), rma_compare_swap() and their request forms are copied at once.
 *
 * Updates are atomic per element against all other updates of that element and type, and those from
 * one handle to one location apply in order. Puts and gets are neither atomic nor ordered.
 *
 * Only its owner knows the regions of a dynamic window, so a range error there comes later: from the next
 * rma_flush(), rma_flush_all(), unlock, fence or rma_win_free(). An operation that reads also has it reported
 * by its request, a local flush or rma_complete(). Only the first such call does, and no result is written.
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

/** Fetches one element into `result`, and replaces it with `desired` if its bits, padding aside, equal
 * `expected`. It takes any type. */
RMA_API rma_status rma_compare_swap(rma_win *win, int rank, int64_t offset, const void *expected,
                                    const void *desired, void *result, rma_type type);

/** A put, followed by an update, with `value` and `op`, of the RMA_UINT64 at `signal_offset` in the same
 * rank's part of `signal_win`, which is `win` or another window on the same team. `bytes` may be 0. Whoever
 * sees the update also sees the data, and the earlier writes to that rank of the calling thread and of the
 * two handles. Both travel in one message where they can; where they cannot, the call may wait for the data
 * to arrive. A lone notification leaves at once, and those that follow it closely share messages. */
RMA_API rma_status rma_put_notify(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes,
                                  rma_win *signal_win, int64_t signal_offset, uint64_t value, rma_op op);

/** @} */

/** @name Requests
 * A request stands for the local completion of one operation. NULL stands for one that is complete
 * already, as a put or get on mapped memory is unless `RMA_CHECK` is on. A request may outlive its window,
 * but not its context.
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

/** Waits for a request and returns its operation's status. Whatever that is, it frees the request and sets
 * it to NULL. */
RMA_API rma_status rma_request_wait(rma_request **request);

/** Makes progress once, and sets `done` to whether the request is complete or has failed. If so, does as
 * rma_request_wait(). */
RMA_API rma_status rma_request_test(rma_request **request, bool *done);

/** Whether rma_request_wait() would return at once. It makes no progress, so looking through many requests
 * after one rma_progress() is cheap. */
RMA_API bool rma_request_is_ready(const rma_request *request);

/** Gives up a request; its operation goes on, and a flush completes it. NULL is ignored. */
RMA_API void rma_request_free(rma_request *request);

/** @} */

/** @name Any layout against any layout
 * The data of the side that is read must fit in the side that is written, and fills it from the start;
 * RMA_ERR_COUNT otherwise. The whole target layout must lie in the window. Updates need one element
 * type on all sides, except as rma_accumulate_layout() says, and apply in order where the target repeats an
 * element. `request` may be NULL.
 * @{ */

/** `count` repetitions of a layout in local memory. A call writes to its `result`, despite the `const`. With
 * a NULL `address`, the layout's displacements are addresses. */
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

/** rma_accumulate() with layouts, whose elements are all of one type. With RMA_REPLACE or RMA_NO_OP the
 * target may have several, and then counts as bytes. */
RMA_API rma_status rma_accumulate_layout(rma_win *win, const rma_remote *target, const rma_local *source,
                                         rma_op op, rma_request **request);

/** rma_get_accumulate() with layouts. It fetches as much as `source` holds; RMA_NO_OP ignores
 * `source` and fetches the whole target. */
RMA_API rma_status rma_get_accumulate_layout(rma_win *win, const rma_remote *target, const rma_local *source,
                                             const rma_local *result, rma_op op, rma_request **request);

/** The four calls above. */
typedef enum rma_access { RMA_PUT = 0, RMA_GET, RMA_ACCUMULATE, RMA_GET_ACCUMULATE } rma_access;

/** The update that ends a notified operation, as in rma_put_notify(). */
typedef struct rma_notification {
    rma_win *win;
    int64_t offset;
    uint64_t value;
    rma_op op;
} rma_notification;

/** Any of those, followed by a notification. Whoever sees that sees what the operation has written, and may
 * change what it has read. Arguments that the operation does not take are ignored. To notify after any other
 * call, such as rma_compare_swap(), follow it with an rma_put_notify() of 0 bytes. */
RMA_API rma_status rma_access_notify(rma_win *win, rma_access access, const rma_remote *target,
                                     const rma_local *source, const rma_local *result, rma_op op,
                                     const rma_notification *notification, rma_request **request);

/** @} */

RMA_END_DECLS

#endif
