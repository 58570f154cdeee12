/* Layouts that last for one call. They lie on its stack, and read the caller's arrays where those are. */
#pragma once

#include "datatype/layout.h"
#include <rma/vector.h>

typedef struct transient {
    rma_layout layout;
    shape_node nodes[RMA_DIMENSIONS_MAX];
} transient;

/* Both take checked arguments, and NULL strides or offsets for blocks without gaps. */
rma_status transient_strided(transient *made, rma_type type, const rma_strided *shape,
                             const int64_t *strides);
rma_status transient_vector(transient *made, rma_type type, const rma_vector *shape, const int64_t *offsets);

/* layout_retain() for any layout. Of a transient one it makes a lasting copy. */
rma_status transient_keep(const rma_layout *layout, const rma_layout **kept);
