/* The program's imports tell whether it leaves MPI's start to its coarray library. */
#include "host_mpi.h"

#include <dlfcn.h>
#include <string.h>

#include "../linker/object.h"
#include "fault.h"

static bool started;

static bool begins_with(const char *name, const char *start)
{
    return strncasecmp(name, start, strlen(start)) == 0;
}

/* In any language's spelling. */
static bool starts_mpi(const char *name)
{
    return (begins_with(name, "mpi_init") && !begins_with(name, "mpi_initialized")) ||
           begins_with(name, "mpi_session_init");
}

static bool is_mpi_call(const char *name)
{
    return begins_with(name, "mpi_");
}

static bool imports(const loaded_object *object, bool (*matches)(const char *))
{
    for (struct reference each = {0}; object_next_reference(object, &each);)
        if (each.symbol->st_shndx == SHN_UNDEF && matches(each.name)) return true;
    return false;
}

static bool mpi_is(const char *query)
{
    int (*function)(int *) = (int (*)(int *))dlsym(RTLD_DEFAULT, query), answer = 0;
    return function && function(&answer) == 0 && answer;
}

void host_mpi_begin(void)
{
    int (*init)(int *, char ***) = (int (*)(int *, char ***))dlsym(RTLD_DEFAULT, "MPI_Init");
    loaded_object object;
    if (!init || !object_numbered(0, &object) || !imports(&object, is_mpi_call) || mpi_is("MPI_Initialized"))
        return;
    for (int i = 0; object_numbered(i, &object); i++)
        if (!begins_with(basename(object.dlpi_name), "libmpi") && imports(&object, starts_mpi)) return;
    if (init(NULL, NULL) != 0) FATAL("MPI_Init has failed");
    started = true;
}

void host_mpi_end(void)
{
    if (started && !mpi_is("MPI_Finalized")) ((int (*)(void))dlsym(RTLD_DEFAULT, "MPI_Finalize"))();
}
