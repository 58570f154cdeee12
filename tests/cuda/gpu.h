/* Device memory for the tests, from whichever libcuda.so.1 the loader finds. A failure aborts. */
#ifndef CUDA_GPU_H
#define CUDA_GPU_H

#include "memory/driver.h"

#include <stdbool.h>
#include <stdint.h>

/* What the tests call besides DRIVER_CALLS. */
#define PROGRAM_CALLS(X)                       \
    X(cuCtxGetCurrent, driver_context *)       \
    X(cuCtxSynchronize, void)                  \
    X(cuMemAlloc_v2, driver_address *, size_t) \
    X(cuMemFree_v2, driver_address)            \
    X(cuMemcpy, driver_address, driver_address, size_t)

typedef struct stand_in_controls {
    _Atomic int64_t questions, copies; /* about pointers, and asynchronous */
    _Atomic bool capturing;            /* a thread captures a graph in the global mode */
    _Atomic bool capture_broken;
    _Atomic bool failing; /* every asynchronous copy */
} stand_in_controls;

/* Each of these loads the driver, and gives the thread a context if it has none. */

/* NULL on a real driver. */
stand_in_controls *gpu_stand_in(void);

/* A copy of host memory on device 0, or with gpu_clone_on() on that device if there is one. */
void *gpu_clone(const void *content, int64_t bytes);
void *gpu_clone_on(int ordinal, const void *content, int64_t bytes);
void gpu_free(void *memory);

/* Between any kinds of memory. */
void gpu_copy(void *to, const void *from, int64_t bytes);

/* A blocking copy to a device, with no wait for the device after it. */
void gpu_copy_only(void *to, const void *from, int64_t bytes);

driver_context gpu_context(void);

#endif
