/* Whether the process has loaded the CUDA driver. */
#pragma once

#include "base/base.h"

extern __attribute__((visibility("hidden"))) atomic_bool memory_driver_seen;

/* False while the process has loaded no driver, so that all its memory is the host's. */
static inline bool memory_has_driver(void)
{
    return RMA_CUDA_AWARE_SUPPORT && atomic_load_explicit(&memory_driver_seen, memory_order_relaxed);
}

/* Brings memory_has_driver() up to date, and keeps it so: a thread that loads the driver later sets it and
 * calls `loaded`, the same in all calls or NULL, before its dlopen() returns. It may hold any lock. */
void memory_watch(void (*loaded)(void));
