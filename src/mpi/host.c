/* Finds the host MPI's functions and objects in the running process. */
#include "host.h"
#include "exports.h"
#include "family.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct host host;

static void *require(void *library, const char *path, const char *name)
{
    void *address = dlsym(library, name);
    if (!address) family_refuse("%s lacks %s, which the shim needs", path, name);
    return address;
}

/* A program that names an object holds the copy of it that the host uses too. */
__attribute__((unused)) static void *find_object(void *library, const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    return address ? address : dlsym(library, name);
}

__attribute__((constructor)) static void settle_exports(void)
{
    exports_settle(SHIM_FAMILY);
}

static void bind(void)
{
    char path[PATH_MAX];
    const char *family = family_loaded(path);
    if (!family || strcmp(family, SHIM_FAMILY) != 0)
        family_refuse("the shim for %s is loaded, but the program has no MPI of that family", SHIM_FAMILY);
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) family_refuse("cannot open %s", path);

#define BIND_CALL(name) host.name = require(library, path, "PMPI_" #name);
#define BIND_EXTRA(name, type, parameters) host.name = dlsym(library, #name);
#define BIND_OBJECT(name) host.name = find_object(library, #name);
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
