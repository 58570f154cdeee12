/* The ABI families of MPI, and which of them a library belongs to. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Opens the line that says why a program is left to its MPI. */
#define WITHOUT_LIBRMA "rma-mpi: running without librma: "

/* The family of the library with this file name: "openmpi", "mpich" or "abi". An MPI of any other family
 * gives "", and a library that is no MPI gives NULL. */
const char *family_of_library(const char *name);

/* The same for the MPI in this process, whose file goes to `path`. It is "" too if the library's symbols
 * belie its name. */
const char *family_loaded(char path[PATH_MAX]);

/* Writes the path of a family's shim in `folder`, and returns whether it is there. */
bool family_shim_path(const char *family, const char *folder, char path[PATH_MAX]);

/* The same in the folder of the calling library. */
bool family_shim_beside(const char *family, char path[PATH_MAX]);

/* Says in one line why the MPI in `library`, of `family`, keeps its own one-sided calls. `shim` is the family
 * of the shim that is loaded, or NULL. */
void family_explain_unserved(const char *library, const char *family, const char *shim);

/* Prints why the program cannot run under a shim, and ends it. */
__attribute__((noreturn, format(printf, 1, 2))) void family_refuse(const char *format, ...);
