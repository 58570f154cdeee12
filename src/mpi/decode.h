/* Datatypes as the engine's layouts. */
#pragma once

#include "datatype.h"

/* Asks the host what a type and its members are, and caches them. */
int decode_type(MPI_Datatype type, const struct description **description);

static inline int decode_unless_cached(MPI_Datatype type, const struct description **description)
{
    *description = datatype_cached(type);
    return LIKELY(*description && type) ? MPI_SUCCESS : decode_type(type, description);
}
