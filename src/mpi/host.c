/* Finds the host MPI's functions and objects in the running process. */
#include "host.h"
#include "exports.h"
#include "family.h"

#include <dlfcn.h>
#include <pthread.h>

struct host host;

__attribute__((constructor(101))) static void withdraw_exports(void)
{
    exports_withdraw(SHIM_FAMILY);
}

static void bind(void)
{
    char path[PATH_MAX];
    const char *family = family_loaded(path);
    if (!family || strcmp(family, SHIM_FAMILY) != 0)
        family_refuse("the shim for %s is loaded, but the program has no MPI of that family", SHIM_FAMILY);
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) family_refuse("cannot open %s", path);

#define BIND_CALL(name)                               \
    if (!(host.name = dlsym(library, "PMPI_" #name))) \
        family_refuse("%s lacks PMPI_%s, which the shim needs", path, #name);
#define BIND_EXTRA(name, type, parameters) host.name = dlsym(library, #name);
/* A program that names an object holds the copy of it that the host uses too. */
#define BIND_OBJECT(name) \
    if (!(host.name = dlsym(RTLD_DEFAULT, #name))) host.name = dlsym(library, #name);
    HOST_CALLS(BIND_CALL)
    HOST_EXTRAS(BIND_EXTRA)
    HOST_OBJECTS(BIND_OBJECT)
    /* Some tools, such as Darshan, take the PMPI_ name too. The shim makes this call only for the program. */
    void *finalize = exports_next("PMPI_Finalize");
    if (finalize) host.Finalize = finalize;
    (void)dlerror(); /* a missing extra is not the program's error to find */
    atomic_store_explicit(&host.bound, true, memory_order_release);
}

void host_bind_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind);
}

bool host_has_world(void)
{
    int initialized = 0;
    int finalized = 0;
    host.Initialized(&initialized);
    host.Finalized(&finalized);
    return initialized && !finalized;
}

static int fill_status(void *state, MPI_Status *status)
{
    (void)state;
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    host.Status_set_cancelled(status, 0);
    return host.Status_set_elements(status, MPI_BYTE, 0);
}

static int ignore_cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

int host_start_request(MPI_Grequest_free_function *release, void *state, MPI_Request *handle)
{
    return host.Grequest_start(fill_status, release, ignore_cancel, state, handle);
}

int host_do_not_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}
