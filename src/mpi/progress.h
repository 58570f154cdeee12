/* How the engine and the host keep each other's traffic moving. */
#pragma once

#include "host.h"

#include <rma/rma.h>

/* While the host ends, attribute callbacks may still use windows; the progress thread serves them. */
enum host_state { HOST_RUNS, HOST_ENDS, HOST_GONE };
void progress_set_host(enum host_state state);

/* The engine's wait hook: a rank that waits here may owe a peer the rest of a message. */
void progress_host(void *unused);

/* A thread's calls until it next looks at the clock. */
INTERNAL _Thread_local int progress_countdown __attribute__((tls_model("initial-exec")));
void progress_host_by_clock(void);

/* A program may poll a window until a peer answers, while that peer awaits the rest of a message from it.
 * On mapped memory nothing waits in such a loop, so the calls that can be part of one end with this. */
static ALWAYS_INLINE void progress_host_if_due(void)
{
    if (UNLIKELY(--progress_countdown < 0)) progress_host_by_clock();
}

/* Has the host's own waits poll the engine from now on, if the host has a hook for that. */
void progress_poll_from_host(rma_context *context);

/* The context, once peers' operations may need this process to act. */
INTERNAL rma_context *_Atomic progress_polled;

/* Sends what the engine has buffered and serves peers, for a wait or test that would not enter it. */
static ALWAYS_INLINE void progress_engine(void)
{
    rma_context *context = atomic_load_explicit(&progress_polled, memory_order_acquire);
    if (LIKELY(!context)) return;
    rma_push(context);
    rma_progress(context);
}
