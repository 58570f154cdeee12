/* Loads hwloc and PMIx at first need instead of linking them.
 *
 * A host MPI may bring newer copies under the same sonames. Were they dependencies of a preloaded
 * librma, the loader could hand the host ours; opened late, librma gets the host's. */
#pragma once

#include "base/base.h"

/* For an X-macro list of functions: the members of a struct of pointers to them, and their names. */
#define LIBRARY_POINTER(function) __typeof__(function) *(function);
#define LIBRARY_NAME(function) #function,

/* Fills the struct `pointers` with the functions in `names`, which ends in NULL. The library stays loaded. */
rma_status library_load(const char *soname, const char *const *names, void *pointers);
