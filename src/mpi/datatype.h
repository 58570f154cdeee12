/* The cache of decoded datatypes. */
#pragma once

#include "predefined.h"
#include "table.h"

INTERNAL struct table datatype_table;

/* NULL if the type is not cached. The description stays valid until the program frees the type. */
static ALWAYS_INLINE const struct description *datatype_cached(MPI_Datatype type)
{
    return table_find(&datatype_table, (uintptr_t)type);
}

/* Adds a type to the cache, which takes over its layout on success. */
int datatype_remember(MPI_Datatype type, const struct description *description,
                      const struct description **cached);

/* Frees a derived type, as MPI_Type_free does. */
int datatype_free(MPI_Datatype *type);

/* With the first window, and after the host has ended. */
int datatype_start(void);
void datatype_stop(void);
