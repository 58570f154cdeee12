/* Tells the ABI family of an MPI from its library's name, which carries the ABI's version. */
#include "family.h"

#include <fnmatch.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first match counts. Cray's names carry the compiler, as in libmpi_gnu_123.so.12. The ABI version 0 is
 * MVAPICH's, but also that of other MPIs. */
static const struct {
    const char *pattern, *family;
} LIBRARIES[] = {
    {"libmpi.so.40?(.*)", "openmpi"},
    {"libmpi?(ch).so.@(0|12)?(.*)", "mpich"},
    {"libmpi?(ch)_@(cray|gnu|intel|aocc|amd|nvidia|pgi)?(_+([0-9])).so.12?(.*)", "mpich"},
    {"libmpi_abi.so.[01]?(.*)", "abi"},
    {"libmpi?(ch)?(_@(abi|ibm|mt|cray|gnu|intel|aocc|amd|nvidia|pgi))?(_+([0-9])).so?(.*)", ""},
};

const char *family_of_library(const char *name)
{
    if (strncmp(basename(name), "libmpi", strlen("libmpi")) != 0) return NULL;
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++)
        if (fnmatch(LIBRARIES[i].pattern, basename(name), FNM_EXTMATCH) == 0) return LIBRARIES[i].family;
    return NULL;
}

/* A library that was opened as plain libmpi.so shows its version only behind the link. */
static int take_if_mpi(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    const char *family = family_of_library(object->dlpi_name);
    if (!family) return 0;
    if (*family || !realpath(object->dlpi_name, path))
        (void)snprintf(path, PATH_MAX, "%s", object->dlpi_name);
    return 1;
}

const char *family_loaded(char path[PATH_MAX])
{
    if (!dl_iterate_phdr(take_if_mpi, path))
        family_refuse("the program calls MPI, but has loaded no MPI library that there is a shim for");
    const char *family = family_of_library(path);
    if (!family || !*family) family_refuse("there is no shim for the MPI in %s", path);
    return family;
}

bool family_shim_path(const char *family, const char *folder, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/librma_mpi_%s.so", folder, family) < PATH_MAX &&
           access(path, R_OK) == 0;
}

void family_refuse(const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "rma-mpi: %s\n", text);
    (void)fflush(NULL);
    _exit(EXIT_FAILURE); /* exit handlers may call MPI again */
}
