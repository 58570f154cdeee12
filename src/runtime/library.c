/* Loads a library and looks up its functions. */
#include "runtime/library.h"

#include "base/error.h"
#include "base/fp.h"

#include <dlfcn.h>

rma_status library_load(const char *soname, const char *const *names, void *pointers)
{
    FP_SCOPE;
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library) return FAIL(RMA_ERR_SYSTEM, "cannot load %s: %s", soname, dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) return FAIL(RMA_ERR_SYSTEM, "%s lacks %s", soname, names[i]);
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return RMA_OK;
}
