/* The host's predefined datatypes and ops as the engine's element types and ops. */
#pragma once

#include "errors.h"

/* What the shim knows of a datatype. */
struct description {
    const rma_layout *layout;
    rma_type element; /* of a predefined type that is one element; else RMA_TYPE_MIXED */
    int16_t bytes;    /* of a predefined type without padding; else 0 */
    bool predefined;
    bool empty; /* it has no data */
};

/* The element of a named type, and of one from MPI_Type_create_f90_* or MPI_Type_get_value_index. */
rma_type predefined_named(MPI_Datatype type);
rma_type predefined_f90(MPI_Datatype type, int combiner, const int64_t *arguments);
rma_type predefined_pair(rma_type value, rma_type index);

int predefined_describe(MPI_Datatype type, rma_type element, struct description *description);

#define OP_INVALID ((rma_op)-1)

/* The engine's op, or OP_INVALID. The common ones come first. */
static ALWAYS_INLINE rma_op predefined_op(MPI_Op op)
{
#define MATCH_OP(name) op == MPI_##name ? RMA_##name:
    if (LIKELY(op == MPI_SUM)) return RMA_SUM;
    // clang-format off
    return MATCH_OP(REPLACE) MATCH_OP(NO_OP) MATCH_OP(MAX) MATCH_OP(MIN) MATCH_OP(BOR)
           MATCH_OP(BAND) MATCH_OP(BXOR) MATCH_OP(PROD) MATCH_OP(LOR) MATCH_OP(LAND) MATCH_OP(LXOR)
           MATCH_OP(MAXLOC) MATCH_OP(MINLOC) OP_INVALID;
    // clang-format on
}
