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

/* Takes the size and the true bounds from the very parts that a walker follows, so they cannot differ. */
rma_status layout_make(const layout_draft *draft, rma_layout **layout);

#endif
