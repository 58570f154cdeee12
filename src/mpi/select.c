/* Stands in for a shim where the MPI is known only once the program runs, as with a script or an
 * interpreter. The first MPI call that arrives loads the shim for the MPI that the process has by then. */
#include "exports.h"
#include "family.h"
#include "forward.h"
#include "symbols.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

static void *shim; /* NULL if the MPI keeps its own calls */

static void load(void)
{
    char library[PATH_MAX] = "a library of unknown name";
    char path[PATH_MAX];
    const char *family = family_loaded(library);
    if (!family || !family_shim_beside(family, path)) {
        family_explain_unserved(library, family ? family : "", NULL);
        return;
    }
    shim = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!shim) family_refuse("%s", dlerror());
}

static void load_shim(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

/* RMA_CHECK needs the shim from the start, to follow the program's messages. */
static void load_shim_to_check(void)
{
    const char *family = getenv("RMA_CHECK") ? family_loaded((char[PATH_MAX]){0}) : NULL;
    if (family && family_shim_beside(family, (char[PATH_MAX]){0})) load_shim();
}

__attribute__((constructor)) static void start(void)
{
    exports_withdraw(NULL);
    load_shim_to_check();
}

/* A tool that was loaded late comes first. A few calls are in only some families' shims. */
static any_call *resolve(const char *name)
{
    load_shim();
    void *next = exports_next(name);
    void *call = shim && !(next && exports_is_wrapper(name, next)) ? dlsym(shim, name) : NULL;
    (void)dlerror(); /* a failed look-up is not the program's error to find */
    if (!call && !next) family_refuse("the program calls %s, which its MPI lacks", name);
    return call ? call : next;
}

void *rma_mpix_entry(const char *name)
{
    load_shim();
    __typeof__(rma_mpix_entry) *entry = shim ? dlsym(shim, __func__) : NULL;
    return entry ? entry(name) : NULL;
}

/* A jump leaves the arguments where they are, which saves a tenth of a small operation. */
#if defined(__x86_64__)
#define ENTRY(name)                           \
    __attribute__((naked)) void name(void)    \
    {                                         \
        __asm__("jmp *next_" #name "(%rip)"); \
    }
#else
#define ENTRY(name)                                    \
    word name(PARAMETERS)                              \
    {                                                  \
        volatile word result = next_##name(ARGUMENTS); \
        return result;                                 \
    }
#endif

#define FORWARD(name)                                                                         \
    static any_call first_##name;                                                             \
    __attribute__((used, visibility("hidden"))) any_call *_Atomic next_##name = first_##name; \
    static word first_##name(PARAMETERS)                                                      \
    {                                                                                         \
        next_##name = resolve(#name);                                                         \
        volatile word result = next_##name(ARGUMENTS);                                        \
        return result;                                                                        \
    }                                                                                         \
    __attribute__((visibility("default"))) ENTRY(name)
#define FORWARD_C(name) FORWARD(PMPI##name) FORWARD(MPI##name)
#define FORWARD_SPELLING(name, unused) FORWARD(name)
#define FORWARD_FORTRAN(name, NAME) FORTRAN_NAMES(FORWARD_SPELLING, name, NAME, )

C_CALLS(FORWARD_C)
BLOCKING_CALLS(FORWARD_C)
INTEL_CALLS(FORWARD_C)
MPICH_INTERNAL_CALLS(FORWARD)
FORTRAN_CALLS(FORWARD_FORTRAN)

/* The real shims have this too. */
__attribute__((visibility("default"))) void rma_shim_after_init(void)
{
    load_shim_to_check();
    void (*tell)(void) = shim ? dlsym(shim, "rma_shim_after_init") : NULL;
    if (tell) tell();
}

#define FORWARD_INIT(name)                                                       \
    __attribute__((visibility("default"))) word name(PARAMETERS)                 \
    {                                                                            \
        any_call *next = exports_next(#name);                                    \
        if (!next) family_refuse("the program calls %s, but has no MPI", #name); \
        word result = next(ARGUMENTS);                                           \
        rma_shim_after_init();                                                   \
        return result;                                                           \
    }
FORWARD_INIT(MPI_Init)
FORWARD_INIT(MPI_Init_thread)
