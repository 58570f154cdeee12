/* The life of a layout, and the queries on it. */
#include "datatype/layout.h"
#include "base/error.h"
#include "datatype/element.h"

/* The element layouts have the ids below. */
static _Atomic uint64_t next_id = TYPE_COUNT;

rma_status layout_new(shape_node *node, rma_layout **layout)
{
    static int64_t no_offset;
    int64_t wire_size = node ? 0 : WIRE_HEADER;
    if (node && WIRE_HEADER + node->wire_bound > LAYOUT_WIRE_MAX)
        wire_size = WIRE_HEADER + shape_visit(node, NULL, NULL);
    if (wire_size > LAYOUT_WIRE_MAX)
        return FAIL(RMA_ERR_LIMIT, "the layout's description takes %" PRId64 " bytes; the limit is %" PRId64,
                    wire_size, LAYOUT_WIRE_MAX);
    rma_layout *made = malloc(sizeof *made);
    if (!made) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout");
    made->id = atomic_fetch_add_explicit(&next_id, 1, memory_order_relaxed);
    atomic_init(&made->references, 1);
    atomic_init(&made->wire_size, wire_size);
    made->whole.kind = SHAPE_INDEXED;
    made->whole.count = 1;
    made->whole.offsets = &no_offset;
    if (node) shape_node_retain(node);
    *layout = made;
    return RMA_OK;
}

/* Counted at the first need, or a layout that grows by appending would be counted anew at each step. */
int64_t layout_wire_size(const rma_layout *layout)
{
    int64_t size = atomic_load_explicit(&layout->wire_size, memory_order_relaxed);
    if (size != 0) return size;
    size = WIRE_HEADER + shape_visit(layout->whole.item.node, NULL, NULL);
    atomic_store_explicit(&((rma_layout *)layout)->wire_size, size, memory_order_relaxed);
    return size;
}

rma_layout *layout_retain(const rma_layout *layout)
{
    rma_layout *held = (rma_layout *)layout;
    shape_reference_take(&held->references);
    return held;
}

void rma_layout_free(rma_layout *layout)
{
    if (!layout || !shape_reference_drop(&layout->references)) return;
    if (layout->whole.item.node) shape_node_release(layout->whole.item.node);
    free(layout);
}

rma_bounds rma_layout_bounds(const rma_layout *layout)
{
    return layout ? layout->bounds : (rma_bounds){0};
}

rma_type rma_layout_type(const rma_layout *layout)
{
    return layout ? layout->type : RMA_TYPE_MIXED;
}
