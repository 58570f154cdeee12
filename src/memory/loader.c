/* Looks for the CUDA driver. A program may load it at any time, and no call tells of that. So librma loads it
 * first: one that has not been started answers questions about pointers at once. */
#include "memory/loader.h"

#include "base/fp.h"
#include "memory/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

atomic_bool memory_driver_seen;

static int count_loads(struct dl_phdr_info *object, size_t bytes, void *loads)
{
    (void)bytes;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

/* A search takes many system calls. It is repeated only if the program may have brought a driver of its own.
 */
void memory_look_for_driver(void)
{
    static _Atomic unsigned long long searched;
    unsigned long long loads = 0;
    if (memory_has_driver() || (dl_iterate_phdr(count_loads, &loads) && loads == searched)) return;
    FP_SCOPE;
    if (dlopen(DRIVER_SONAME, RTLD_LAZY | RTLD_LOCAL))
        memory_driver_seen = true;
    else
        dlerror();
    searched = loads;
}

typedef struct span {
    uintptr_t low, bytes;
} span;

static NOINLINE span stack_of_thread(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return (span){(uintptr_t)low, bytes ? bytes : 1};
}

bool memory_is_plainly_host(const void *address)
{
    static _Thread_local span stack __attribute__((tls_model("initial-exec")));
    static _Thread_local uintptr_t program __attribute__((tls_model("initial-exec")));
    if (UNLIKELY(!stack.bytes)) {
        stack = stack_of_thread();
        program = getauxval(AT_PHDR);
    }
    /* Only the part in use, since the main thread's limit may reach down into other mappings. */
    uintptr_t at = (uintptr_t)address, frame = (uintptr_t)__builtin_frame_address(0);
    return !at || (frame - stack.low < stack.bytes && at >= frame && at - stack.low < stack.bytes) ||
           (at >= program && at < (uintptr_t)sbrk(0));
}
