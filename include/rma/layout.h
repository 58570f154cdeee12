/** @file
 * Layouts (derived datatypes): where a sequence of elements lies in memory.
 *
 * A layout is immutable, belongs to no context, and is ready for use as soon as it is made. It may be
 * freed while operations or other layouts still use it. Strides and displacements are in bytes and may
 * be negative. Bounds follow MPI's rules, except that no extent is padded for alignment.
 */
#ifndef RMA_LAYOUT_H
#define RMA_LAYOUT_H

#include <rma/types.h>

RMA_BEGIN_DECLS

/** A description of elements in memory. */
typedef struct rma_layout rma_layout;

/** A layout's measures, in bytes. Data lies between the true bounds; the extent is only the step
 * from one repetition to the next. */
typedef struct rma_bounds {
    int64_t size; /**< Bytes of data, without gaps or padding. */
    int64_t lb;
    int64_t extent;
    int64_t true_lb;
    int64_t true_extent;
} rma_bounds;

/** Which index of an array varies fastest. */
typedef enum rma_array_order {
    RMA_ORDER_C = 0,  /**< The last. */
    RMA_ORDER_FORTRAN /**< The first. */
} rma_array_order;

/** The layout of one element, which needs no freeing; NULL for a value that is no element type. */
RMA_API const rma_layout *rma_layout_of(rma_type type);

/** `count` repetitions of `inner`. */
RMA_API rma_status rma_layout_contiguous(int64_t count, const rma_layout *inner, rma_layout **layout);

/** `count` blocks of `length` repetitions of `inner`, their starts `stride` bytes apart. */
RMA_API rma_status rma_layout_vector(int64_t count, int64_t length, int64_t stride, const rma_layout *inner,
                                     rma_layout **layout);

/** `count` blocks; block i has `lengths[i]` repetitions of `inner` at byte `displacements[i]`. */
RMA_API rma_status rma_layout_indexed(int64_t count, const int64_t *lengths, const int64_t *displacements,
                                      const rma_layout *inner, rma_layout **layout);

/** As rma_layout_indexed(), with one length for all blocks. */
RMA_API rma_status rma_layout_indexed_block(int64_t count, int64_t length, const int64_t *displacements,
                                            const rma_layout *inner, rma_layout **layout);

/** `count` blocks; block i has `lengths[i]` repetitions of `members[i]` at byte `displacements[i]`. */
RMA_API rma_status rma_layout_struct(int64_t count, const int64_t *lengths, const int64_t *displacements,
                                     const rma_layout *const *members, rma_layout **layout);

/** The box of `subsizes` at `starts` in an array of `sizes`. Its bounds are the whole array's. */
RMA_API rma_status rma_layout_subarray(int dimensions, const int64_t *sizes, const int64_t *subsizes,
                                       const int64_t *starts, rma_array_order order, const rma_layout *inner,
                                       rma_layout **layout);

/** The data of `inner`, where it is, with another lower bound and extent. */
RMA_API rma_status rma_layout_resized(const rma_layout *inner, int64_t lb, int64_t extent,
                                      rma_layout **layout);

/** Releases a layout. NULL is ignored. */
RMA_API void rma_layout_free(rma_layout *layout);

/** A layout's size and bounds. */
RMA_API rma_bounds rma_layout_bounds(const rma_layout *layout);

/** The type of all of a layout's elements, or RMA_TYPE_MIXED. */
RMA_API rma_type rma_layout_type(const rma_layout *layout);

RMA_END_DECLS

#endif
