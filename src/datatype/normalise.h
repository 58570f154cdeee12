/* Finds the simplest shape for repetitions and sequences of parts, keeping the order of the stream.
 *
 * A part's offset is that of its first byte in the stream, and a node's entries count from its first byte.
 * So every offset inside a shape is a distance between two of its bytes: once the whole is known to fit in
 * 64 bits, nothing else can overflow.
 */
#pragma once

#include "datatype/shape.h"

/* Turns a part into one item: a node with the part as its only entry. */
rma_status shape_wrap(shape_builder *builder, shape_part *part);

/* Turns a part into `count` >= 0 of itself, `stride` apart. */
static ALWAYS_INLINE rma_status shape_repeat(shape_builder *builder, shape_part *part, int64_t count,
                                             int64_t stride)
{
    int64_t size;
    if (count == 0 || part->size == 0) {
        *part = shape_block(0, 0);
        return RMA_OK;
    }
    if (__builtin_mul_overflow(part->count * part->size, count, &size)) return SHAPE_OVERFLOW();
    if (shape_fold(part, count, stride)) return RMA_OK;
    shape_part item = *part; /* a copy, so that the caller's part can stay in registers */
    TRY(shape_wrap(builder, &item));
    *part = (shape_part){item.offset, count, stride, item.size, item.node};
    return RMA_OK;
}

/* One part for `count` >= 0 parts in turn, none of them empty. */
rma_status shape_sequence(shape_builder *builder, const shape_part *parts, int64_t count, shape_part *whole);
