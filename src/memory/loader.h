/* Whether the process can have device pointers at all, and a quick way to tell that a pointer is none. */
#pragma once

#include "base/base.h"

extern __attribute__((visibility("hidden"))) atomic_bool memory_driver_seen;

/* False on a machine without the CUDA driver, where all memory is the host's. */
static inline bool memory_has_driver(void)
{
    return atomic_load_explicit(&memory_driver_seen, memory_order_relaxed);
}

/* Brings memory_has_driver() up to date. It loads the driver if there is one, but does not start it. */
void memory_look_for_driver(void);

/* True for NULL, the program's static data, malloc()'s main heap and the calling thread's stack. */
bool memory_is_plainly_host(const void *address);
