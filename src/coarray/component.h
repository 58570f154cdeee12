/* The memory of coarrays' allocatable and pointer components, which each image allocates by itself. */
#pragma once

#include "pool.h"

/* Whether a token is a component's, by where it lies. */
bool component_owns_token(void *const *token);

/* NULL if there is no memory. */
void *component_allocate(void **token, size_t bytes);

void component_free(void **token);

/* The component's memory that holds an address, or an empty range at NULL. */
range component_block(const void *address);

/* `copies` are values of a derived type that have come from an image. Gives them copies of its components. */
bool component_fetch_all(const place *from, const section *copies);

rma_status component_serve(rma_invocation *call);
