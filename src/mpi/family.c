/* Tells the ABI family of an MPI from its library's name, which carries the ABI's version. */
#include "family.h"

#include <dlfcn.h>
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

/* Old releases and development builds of Open MPI have had MPICH's names, and some MPIs predate MPI 3. */
static bool has_symbols_of(const char *family, const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return false;
    bool has = dlsym(library, "PMPI_Win_allocate") &&
               (strcmp(family, "mpich") != 0 || dlsym(library, "MPIR_Dup_fn")) &&
               (strcmp(family, "openmpi") != 0 || dlsym(library, "ompi_mpi_comm_world"));
    dlclose(library);
    return has;
}

const char *family_loaded(char path[PATH_MAX])
{
    if (!dl_iterate_phdr(take_if_mpi, path)) return NULL;
    const char *family = family_of_library(path);
    return family && has_symbols_of(family, path) ? family : "";
}

bool family_shim_path(const char *family, const char *folder, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/librma_mpi_%s.so", folder, family) < PATH_MAX &&
           access(path, R_OK) == 0;
}

bool family_shim_beside(const char *family, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    Dl_info self = {.dli_fname = ""};
    dladdr(LIBRARIES, &self);
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(basename(self.dli_fname) - self.dli_fname),
                   self.dli_fname);
    return family_shim_path(family, folder, path);
}

void family_explain_unserved(const char *library, const char *family, const char *shim)
{
    if (!*family)
        (void)fprintf(stderr, WITHOUT_LIBRMA "there is no shim for the MPI in %s\n", library);
    else if (shim)
        (void)fprintf(stderr, WITHOUT_LIBRMA "the shim for %s is loaded, but %s needs the one for %s\n", shim,
                      library, family);
    else
        (void)fprintf(stderr, WITHOUT_LIBRMA "%s needs the shim for %s, which this build lacks\n", library,
                      family);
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
