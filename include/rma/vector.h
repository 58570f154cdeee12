/** @file
 * Strided, scattered and scaled transfers, described by plain arrays.
 *
 * They are the calls of access.h without a layout to make, and complete in the same way. The arrays that
 * describe them, and a `scale`, are free on return. On mapped memory they allocate nothing. `request` may be
 * NULL.
 *
 * An accumulate takes a type that has no padding, and blocks of whole elements. Unless `scale` is NULL, it
 * multiplies each element of the source by that one first, so that RMA_SUM gives `y += a * x`. It applies in
 * order where the target repeats an element.
 */
#ifndef RMA_VECTOR_H
#define RMA_VECTOR_H

#include <rma/access.h>

RMA_BEGIN_DECLS

/** The most dimensions of a strided transfer. */
#define RMA_DIMENSIONS_MAX 16

/** Blocks of `length` bytes in a box of 0 or more dimensions, of which the first varies fastest. */
typedef struct rma_strided {
    int64_t length;
    int dimensions;
    const int64_t *counts; /**< For each dimension. */
    const int64_t
        *local; /**< The stride in bytes of each dimension in the caller's buffer; NULL if it has no gaps. */
    const int64_t *remote; /**< The same at the target. */
} rma_strided;

/** `count` blocks of `length` bytes. */
typedef struct rma_vector {
    int64_t length, count;
    const int64_t
        *local; /**< The offset in bytes of each block from the caller's buffer; NULL if it has no gaps. */
    const int64_t *remote; /**< The same from the call's `offset` at the target. */
} rma_vector;

/** rma_put() of a box. */
RMA_API rma_status rma_put_strided(rma_win *win, int rank, int64_t offset, const void *source,
                                   const rma_strided *shape, rma_request **request);

/** rma_get() of a box. */
RMA_API rma_status rma_get_strided(rma_win *win, int rank, int64_t offset, void *result,
                                   const rma_strided *shape, rma_request **request);

/** rma_accumulate() of a box. */
RMA_API rma_status rma_accumulate_strided(rma_win *win, int rank, int64_t offset, const void *source,
                                          const rma_strided *shape, rma_type type, rma_op op,
                                          const void *scale, rma_request **request);

/** rma_put() of scattered blocks. With a NULL `source`, the local offsets are addresses. */
RMA_API rma_status rma_put_vector(rma_win *win, int rank, int64_t offset, const void *source,
                                  const rma_vector *shape, rma_request **request);

/** rma_get() of scattered blocks. */
RMA_API rma_status rma_get_vector(rma_win *win, int rank, int64_t offset, void *result,
                                  const rma_vector *shape, rma_request **request);

/** rma_accumulate() of scattered blocks. */
RMA_API rma_status rma_accumulate_vector(rma_win *win, int rank, int64_t offset, const void *source,
                                         const rma_vector *shape, rma_type type, rma_op op, const void *scale,
                                         rma_request **request);

/** Adds `scale` times an array of `count` elements to the target's. */
RMA_API rma_status rma_accumulate_scaled(rma_win *win, int rank, int64_t offset, const void *source,
                                         int64_t count, rma_type type, const void *scale);

RMA_END_DECLS

#endif
