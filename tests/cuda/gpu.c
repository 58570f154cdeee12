/* Uses the driver as a program on the CUDA runtime does: it is loaded with the first call. */
#include "gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct {
    DRIVER_CALLS(DRIVER_POINTER)
    PROGRAM_CALLS(DRIVER_POINTER)
} driver;
static stand_in_controls *controls;

#define MUST(call) must(driver.call, #call)

static void must(driver_result result, const char *call)
{
    if (result == 0) return;
    warnx("%s: CUDA error %u", call, result);
    abort();
}

static void load(void)
{
    void *library = dlopen(DRIVER_SONAME, RTLD_NOW), *function;
    if (!library) errx(EXIT_FAILURE, "%s", dlerror());
#define BIND(symbol, ...)                                                           \
    if (!(function = dlsym(library, #symbol))) errx(EXIT_FAILURE, "%s", dlerror()); \
    memcpy(&driver.symbol, &function, sizeof function);
    DRIVER_CALLS(BIND)
    PROGRAM_CALLS(BIND)
    controls = dlsym(library, "stand_in");
    MUST(cuInit(0));
}

static driver_context enter(int ordinal)
{
    int device;
    driver_context context;
    if (driver.cuDeviceGet(&device, ordinal) != 0) MUST(cuDeviceGet(&device, 0));
    MUST(cuDevicePrimaryCtxRetain(&context, device));
    MUST(cuCtxPushCurrent_v2(context));
    return context;
}

driver_context gpu_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    driver_context context;
    pthread_once(&once, load);
    MUST(cuCtxGetCurrent(&context));
    return context ? context : enter(0);
}

stand_in_controls *gpu_stand_in(void)
{
    gpu_context();
    return controls;
}

void gpu_copy_only(void *to, const void *from, int64_t bytes)
{
    gpu_context();
    if (bytes) MUST(cuMemcpy((uintptr_t)to, (uintptr_t)from, (size_t)bytes));
}

void gpu_copy(void *to, const void *from, int64_t bytes)
{
    gpu_copy_only(to, from, bytes);
    MUST(cuCtxSynchronize());
}

void *gpu_clone_on(int ordinal, const void *content, int64_t bytes)
{
    driver_address address;
    driver_context context = gpu_context();
    enter(ordinal);
    MUST(cuMemAlloc_v2(&address, (size_t)(bytes ? bytes : 1)));
    gpu_copy((void *)(uintptr_t)address, content, bytes);
    MUST(cuCtxPopCurrent_v2(&context));
    return (void *)(uintptr_t)address;
}

void *gpu_clone(const void *content, int64_t bytes)
{
    return gpu_clone_on(0, content, bytes);
}

void gpu_free(void *memory)
{
    MUST(cuMemFree_v2((uintptr_t)memory));
}
