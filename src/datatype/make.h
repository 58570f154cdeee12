/* The one way in which a layout comes to be, for the constructors and the decoder. */
#ifndef DATATYPE_MAKE_H
#define DATATYPE_MAKE_H

#include "datatype/layout.h"

/* What cannot be worked out from the rest. */
typedef struct layout_draft {
    shape_part root;
    int64_t lb, ub;
    rma_type type;
    bool resized;
} layout_draft;

/* A layout that lacks all that a draft gives, with a reference to its root's node, if any. */
rma_status layout_new(shape_node *node, rma_layout **layout);

/* Takes the size and the true bounds from the very parts that a walker follows, so they cannot differ. */
static ALWAYS_INLINE rma_status layout_make(const layout_draft *draft, rma_layout **layout)
{
    shape_part root = draft->root.size ? draft->root : shape_block(0, 0);
    shape_measures measures;
    int64_t extent;
    if (!shape_part_measure(&root, &measures) || __builtin_sub_overflow(draft->ub, draft->lb, &extent))
        return SHAPE_OVERFLOW();
    TRY(layout_new(root.node, layout));
    rma_layout *made = *layout;
    made->bounds = (rma_bounds){measures.size, draft->lb, extent, measures.low, measures.high - measures.low};
    made->type = draft->type;
    made->resized = draft->resized;
    made->blocks = root.size ? measures.blocks : 0;
    made->whole.item = root;
    made->whole.measures = measures;
    return RMA_OK;
}

#endif
