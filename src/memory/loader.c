/* Notices that the process loads the CUDA driver, at no cost to one that does not.
 *
 * The start-up code that the C library puts in every shared object calls __gmon_start__, if anything in the
 * process defines it, before that object's constructors. So defining it gets librma a call from inside the
 * dlopen() of the driver, before a device pointer can exist. A program built with -pg has its own, and then
 * only the calls of memory_watch() notice. */
#include "memory/loader.h"

#include "memory/driver.h"

#include <dlfcn.h>
#include <link.h>

typedef void listener(void);

atomic_bool memory_driver_seen;
static listener *_Atomic on_load;

/* How many objects had ever been loaded when a search last found no driver. */
static _Atomic unsigned long long searched;

static int visit(struct dl_phdr_info *object, size_t bytes, void *loads)
{
    (void)bytes;
    if (object->dlpi_adds == searched) return -1;
    *(unsigned long long *)loads = object->dlpi_adds;
    return strncmp(basename(object->dlpi_name), DRIVER_STEM, strlen(DRIVER_STEM)) == 0;
}

static void search(void)
{
    static atomic_bool told; /* only afterwards, so that no thread goes on while another is still telling */
    if (told) return;
    unsigned long long loads = 0;
    int found = dl_iterate_phdr(visit, &loads);
    if (found == 0) searched = loads;
    if (found <= 0) return;
    memory_driver_seen = true;
    listener *tell = on_load;
    if (tell) tell();
    told = true;
}

#if RMA_CUDA_AWARE_SUPPORT
RMA_API void __gmon_start__(void);

/* It is called before librma's own constructors too, and then does nothing. */
void __gmon_start__(void)
{
    if (on_load) search();
}
#endif

/* Later objects see the definition only if librma is in the global scope, and Python loads it outside. */
static void become_global(void)
{
    static atomic_bool done;
    Dl_info self;
    if (done) return;
    if (dladdr(&done, &self) && !dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL)) dlerror();
    done = true;
}

void memory_watch(void (*loaded)(void))
{
    if (!RMA_CUDA_AWARE_SUPPORT) return;
    if (loaded) {
        on_load = loaded;
        become_global();
    }
    search();
}
