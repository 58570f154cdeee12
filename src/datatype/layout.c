/* The life of a layout, and the queries on it. */
#include "base/error.h"
#include "datatype/element.h"
#include "datatype/make.h"
#include "datatype/wire.h"
#include <inttypes.h>
#include <stdlib.h>

/* The element layouts have the ids below. */
static _Atomic uint64_t next_id = TYPE_COUNT;

rma_status layout_make(const layout_draft *draft, rma_layout **layout)
{
    static const shape_part nothing = {.count = 1};
    const shape_part *root = draft->root.size ? &draft->root : &nothing;
    shape_measures measures;
    int64_t extent;
    if (!shape_part_measure(root, &measures) || __builtin_sub_overflow(draft->ub, draft->lb, &extent))
        return SHAPE_OVERFLOW();
    int64_t wire_size = WIRE_HEADER + (root->node ? wire_nodes_size(root->node) : 0);
    if (wire_size > LAYOUT_WIRE_MAX)
        return FAIL(RMA_ERR_LIMIT, "the layout's description takes %" PRId64 " bytes; the limit is %" PRId64,
                    wire_size, LAYOUT_WIRE_MAX);

    rma_layout *made = malloc(sizeof *made);
    if (!made) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout");
    made->bounds = (rma_bounds){measures.size, draft->lb, extent, measures.low, measures.high - measures.low};
    made->type = draft->type;
    made->id = atomic_fetch_add_explicit(&next_id, 1, memory_order_relaxed);
    made->resized = draft->resized;
    atomic_init(&made->references, 1);
    made->wire_size = wire_size;
    shape_node_embed(&made->whole, root, &measures);
    shape_node_retain(root->node);
    *layout = made;
    return RMA_OK;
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
    shape_node_release(layout->whole.item.node);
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
