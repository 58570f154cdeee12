/* A normalised layout, as the layers above see it. */
#ifndef DATATYPE_LAYOUT_H
#define DATATYPE_LAYOUT_H

#include "base/base.h"
#include <rma/layout.h>

struct rma_layout {
    rma_bounds bounds;
    rma_type type; /* of every element, or RMA_TYPE_MIXED; a layout without data matches any type */
    uint64_t id;   /* never 0, and never reused in this process: the key of peers' caches */
};

/* Where some repetitions of a layout put their data, from their base. The only source of addresses
 * for bounds checks and for the contiguous shortcut. */
typedef struct layout_span {
    int64_t bytes;     /* of data */
    int64_t low, high; /* the data lies in [low, high); both 0 if there is none */
    bool contiguous;   /* the data is the bytes from low to high, in that order */
} layout_span;

/* False if `count` is negative or a measure overflows. */
bool layout_measure(const rma_layout *layout, int64_t count, layout_span *span);

/* Another reference, to be dropped with rma_layout_free(). Thread-safe; element layouts allow it too. */
rma_layout *layout_retain(const rma_layout *layout);

/* The size of the serialised form, which is a multiple of 8 and at most LAYOUT_WIRE_MAX. */
#define LAYOUT_WIRE_MAX ((int64_t)1 << 31)
int64_t layout_wire_size(const rma_layout *layout);
void layout_serialise(const rma_layout *layout, void *wire);

/* Trusts nothing: whatever it accepts has bounds that it worked out itself. `wire` may be unaligned. */
rma_status layout_deserialise(const void *wire, int64_t bytes, rma_layout **layout);

#endif
