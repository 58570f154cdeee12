/* Applies an op along any layouts, not atomically. */
#pragma once

#include "atomics/ops.h"
#include "datatype/walk.h"

/* Fetches the next `bytes` > 0 of `target`, a whole number of elements, and combines the operand into
 * them, in order where the target repeats an element. Advances all three walkers. `result` may be NULL, as
 * may the operand of RMA_NO_OP. */
void combine_walk(walker *target, walker *operand, walker *result, int64_t bytes, rma_type type, rma_op op);

/* The most bytes, up to `limit`, that are whole elements. `limit` is a power of two. */
static inline int64_t combine_whole(int64_t limit, rma_type type)
{
    uint32_t size = elements[type].size;
    return size & (size - 1) ? limit - (uint32_t)limit % size : limit;
}
