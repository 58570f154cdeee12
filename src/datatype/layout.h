/* A normalised layout, as the layers above see it. */
#ifndef DATATYPE_LAYOUT_H
#define DATATYPE_LAYOUT_H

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
#define LAYOUT_WIRE_MAX ((int64_t)1 << 31)
int64_t layout_wire_size(const rma_layout *layout);

/* Writes layout_wire_size() bytes. `wire` may be unaligned. */
void layout_serialise(const rma_layout *layout, void *wire);

/* Trusts nothing: whatever it accepts has bounds that it worked out itself. `wire` may be unaligned. */
rma_status layout_deserialise(const void *wire, int64_t bytes, rma_layout **layout);

#endif
