/* The serialised form of a layout, in 64-bit words of the host's byte order.
 *
 *   layout:  type + 256 * resized + 65536 * nodes, lb, extent, the nodes (children first), the root part
 *   part:    offset, count, stride, item (a block's length, or -1 - the number of an earlier node)
 *   node:    kind + 256 * entries, then
 *            indexed: a part, and an offset per entry
 *            ragged:  an offset and a length per entry
 *            list:    a part per entry
 *
 * Sizes and true bounds are not sent: the receiver works them out.
 */
#ifndef DATATYPE_WIRE_H
#define DATATYPE_WIRE_H

#include "datatype/layout.h"

/* In bytes. The header's figure includes the root. */
enum {
    WIRE_WORD = 8,
    WIRE_BLOCK = 2 * WIRE_WORD,
    WIRE_PART = 4 * WIRE_WORD,
    WIRE_HEADER = 3 * WIRE_WORD + WIRE_PART,
};

static const struct {
    int64_t fixed, entry;
} wire_node_bytes[SHAPE_KINDS] = {
    [SHAPE_INDEXED] = {WIRE_PART, WIRE_WORD},
    [SHAPE_RAGGED] = {0, WIRE_BLOCK},
    [SHAPE_LIST] = {0, WIRE_PART},
};

/* The bytes that a node takes by itself. */
static inline int64_t wire_node_size(const shape_node *node)
{
    return WIRE_WORD + wire_node_bytes[node->kind].fixed + node->count * wire_node_bytes[node->kind].entry;
}

/* The bytes that a node and those below it take, each counted once. */
int64_t wire_nodes_size(shape_node *node);

#endif
