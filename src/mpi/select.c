/* Stands in for a shim where the MPI is known only once the program runs, as with a script or an
 * interpreter. The first MPI call that arrives loads the shim for the MPI that the process has by then. */
#include "exports.h"
#include "family.h"
#include "symbols.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Every argument and result of these calls is an integer or a pointer, and the caller pops the stack. So
 * on the 64-bit ABIs one signature, as long as the longest call's, passes any of them on. The surplus words
 * are the caller's own data, which may be read but not written, as a tail call would. */
typedef uintptr_t word;
#define PARAMETERS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef word any_call(PARAMETERS);

static void *shim; /* NULL if the MPI keeps its own calls */
static pthread_once_t once = PTHREAD_ONCE_INIT;

__attribute__((constructor)) static void withdraw_exports(void)
{
    exports_withdraw(NULL);
}

static void load_shim(void)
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

/* A tool that was loaded late comes first. A few calls are in only some families' shims. */
static any_call *resolve(const char *name)
{
    pthread_once(&once, load_shim);
    void *next = exports_next(name);
    void *call = shim && !(next && exports_is_wrapper(name, next)) ? dlsym(shim, name) : NULL;
    (void)dlerror(); /* a failed look-up is not the program's error to find */
    if (!call && !next) family_refuse("the program calls %s, which its MPI lacks", name);
    return call ? call : next;
}

void *rma_mpix_entry(const char *name)
{
    pthread_once(&once, load_shim);
    __typeof__(rma_mpix_entry) *entry = shim ? dlsym(shim, __func__) : NULL;
    return entry ? entry(name) : NULL;
}

#define FORWARD(name)                                            \
    __attribute__((visibility("default"))) word name(PARAMETERS) \
    {                                                            \
        static any_call *_Atomic next;                           \
        if (!next) next = resolve(#name);                        \
        volatile word result = next(ARGUMENTS);                  \
        return result;                                           \
    }
#define FORWARD_C(name) FORWARD(PMPI##name) FORWARD(MPI##name)
#define FORWARD_SPELLING(name, unused) FORWARD(name)
#define FORWARD_FORTRAN(name, NAME) FORTRAN_NAMES(FORWARD_SPELLING, name, NAME, )

C_CALLS(FORWARD_C)
BLOCKING_CALLS(FORWARD_C)
INTEL_CALLS(FORWARD_C)
MPICH_INTERNAL_CALLS(FORWARD)
FORTRAN_CALLS(FORWARD_FORTRAN)
