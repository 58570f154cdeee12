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
#pragma once

#include "datatype/layout.h"

/* Writes layout_wire_size() bytes. `wire` may be unaligned. */
void layout_serialise(const rma_layout *layout, void *wire);

/* Trusts nothing: whatever it accepts has bounds that it worked out itself. `wire` may be unaligned. */
rma_status layout_deserialise(const void *wire, int64_t bytes, rma_layout **layout);
