/* Stands in for a shim where the MPI is known only once the program runs, as with a script or an
 * interpreter. The first MPI call that arrives loads the shim for the MPI that the process has by then. */
#include "family.h"
#include "symbols.h"

#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

/* Every argument and result of these calls is an integer or a pointer, and the caller pops the stack. So
 * on the 64-bit ABIs one signature, as long as the longest call's, passes any of them on. The surplus words
 * are the caller's own data, which may be read but not written, as a tail call would. */
typedef uintptr_t word;
#define PARAMETERS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef word any_call(PARAMETERS);

static void *shim, *host;

static void load_shim(void)
{
    char library[PATH_MAX];
    char self[PATH_MAX];
    char path[PATH_MAX];
    const char *family = family_loaded(library);
    Dl_info info = {.dli_fname = ""};
    dladdr(&shim, &info);
    (void)snprintf(self, sizeof self, "%s", info.dli_fname);
    if (!family_shim_path(family, dirname(self), path))
        family_refuse("%s needs the shim for %s, which this build lacks: %s is missing", library, family,
                      path);
    host = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    shim = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!shim) family_refuse("%s", dlerror());
}

/* A few calls are in only some families' shims. */
static any_call *resolve(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_shim);
    any_call *call = dlsym(shim, name);
    if (!call) call = dlsym(host, name);
    if (!call) family_refuse("the program calls %s, which its MPI lacks", name);
    return call;
}

#define FORWARD(name)                                            \
    __attribute__((visibility("default"))) word name(PARAMETERS) \
    {                                                            \
        static any_call *_Atomic next;                           \
        if (!next) next = resolve(#name);                        \
        volatile word result = next(ARGUMENTS);                  \
        return result;                                           \
    }
#define ALIAS(name, target) __attribute__((visibility("default"), weak, alias(#target))) any_call name;
#define FORWARD_C(name) FORWARD(PMPI##name) ALIAS(MPI##name, PMPI##name)
#define FORWARD_SPELLING(name, unused) FORWARD(name)
#define FORWARD_FORTRAN(name, NAME) FORTRAN_NAMES(FORWARD_SPELLING, name, NAME, )

C_CALLS(FORWARD_C)
MPICH_INTERNAL_CALLS(FORWARD)
FORTRAN_CALLS(FORWARD_FORTRAN)
