/* Whether a stream may name a byte twice. */
#pragma once

#include "datatype/shape.h"

/* For a new node: spares the search, at the price of the slower way to update it. */
void shape_node_assume_overlap(shape_node *node);

/* All of shape_may_overlap() but its shortcut. */
bool shape_nodes_may_overlap(const shape_part *part);

/* False only if the part names no byte twice; a walker's `top` stands for all its repetitions of a layout.
 * The answer is exact for strided blocks and lists of blocks, and errs towards true where items with gaps
 * interleave. Only the first call on a node takes time, linear in its entries. Thread-safe. */
static inline bool shape_may_overlap(const shape_part *part)
{
    if (part->node) return shape_nodes_may_overlap(part);
    return part->count > 1 && part->stride < part->size && part->stride > -part->size;
}
