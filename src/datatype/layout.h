/* A normalised layout, as the layers above see it. */
#pragma once

#include "datatype/shape.h"
#include <rma/layout.h>

struct rma_layout {
    rma_bounds bounds;
    rma_type type; /* of every element, or RMA_TYPE_MIXED; a layout without data matches any type */
    uint64_t id;   /* never 0, and never reused in this process: the key of peers' caches */
    bool resized;  /* lb and extent were set outright, here or further in, and outrank those of mere data */
    _Atomic int64_t references; /* 0 for an element's layout */
    _Atomic int64_t wire_size;  /* 0 until it is counted */
    int64_t blocks;             /* in one repetition; a few that touch by chance may be counted apart */
    shape_node whole;           /* `whole.item` is the root; the node around it lets a walker repeat that */
};

/* The id of every layout of transient.h, which no cache may take for one that it has. */
#define LAYOUT_TRANSIENT UINT64_MAX

/* Indexed by element type. */
extern const rma_layout layout_elements[];

/* Where some repetitions of a layout put their data, from their base. The only source of addresses
 * for bounds checks and for the contiguous shortcut. */
typedef struct layout_span {
    int64_t bytes;     /* of data */
    int64_t low, high; /* the data lies in [low, high); both 0 if there is none */
    bool contiguous;   /* the data is the bytes from low to high, in that order */
} layout_span;

/* False if `count` is negative or a measure overflows. */
static ALWAYS_INLINE bool layout_measure(const rma_layout *layout, int64_t count, layout_span *span)
{
    const rma_bounds *bounds = &layout->bounds;
    int64_t bytes, width, low = bounds->true_lb, high = low + bounds->true_extent;
    bool block = shape_is_block(&layout->whole.item);
    if (count == 1) {
        *span = (layout_span){bounds->size, low, high, block};
        return true;
    }
    if (UNLIKELY(count < 0 || __builtin_mul_overflow(count, bounds->size, &bytes))) return false;
    if (UNLIKELY(bytes == 0)) {
        *span = (layout_span){0, 0, 0, true};
        return true;
    }
    if (UNLIKELY(!shape_spread(&low, &high, 0, count, bounds->extent) ||
                 __builtin_sub_overflow(high, low, &width)))
        return false;
    *span = (layout_span){bytes, low, high, block && bounds->extent == bounds->size};
    return true;
}

/* Another reference, to be dropped with rma_layout_free(). Thread-safe; element layouts allow it too. */
rma_layout *layout_retain(const rma_layout *layout);

/* The size of the serialised form, which is a multiple of 8 and at most LAYOUT_WIRE_MAX. */
int64_t layout_wire_size(const rma_layout *layout);

/* What cannot be worked out from the rest. */
typedef struct layout_draft {
    shape_part root;
    int64_t lb, ub;
    rma_type type;
    bool resized;
} layout_draft;

/* A layout that lacks all that a draft gives, with a reference to its root's node, if any. */
rma_status layout_new(shape_node *node, rma_layout **layout);

/* The one way in which a layout comes to be. It takes the size and the true bounds from the very parts that a
 * walker follows, so they cannot differ. */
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
