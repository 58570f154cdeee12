/* The ABI families of MPI, and which of them a library belongs to. */
#ifndef MPI_FAMILY_H
#define MPI_FAMILY_H

#include <limits.h>
#include <stdbool.h>

/* The family of the library with this file name: "openmpi", "mpich" or "abi". An MPI of any other family
 * gives "", and a library that is no MPI gives NULL. */
const char *family_of_library(const char *name);

/* The family of the MPI in this process, whose file goes to `path`. Ends the process if it has none. */
const char *family_loaded(char path[PATH_MAX]);

/* Writes the path of a family's shim in `folder`, and returns whether it is there. */
bool family_shim_path(const char *family, const char *folder, char path[PATH_MAX]);

/* Prints why the program cannot run under a shim, and ends it. */
__attribute__((noreturn, format(printf, 1, 2))) void family_refuse(const char *format, ...);

#endif
