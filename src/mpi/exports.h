/* What lies behind a shim in the loader's order, and which of its names it therefore gives up. */
#pragma once

#include <stdbool.h>

/* The first definition of `name` in a library that was loaded after the shim, in any scope; or NULL. */
void *exports_next(const char *name);

/* Whether the function `name` at `address` is a profiling tool's, which passes the call on through PMPI. */
bool exports_is_wrapper(const char *name, const void *address);

/* Withdraws the names that this library must not answer to. It serves the MPI of `family`, or with NULL that
 * of any shim beside it. For a constructor: no other thread may be loading libraries. */
void exports_withdraw(const char *family);
