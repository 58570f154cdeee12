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

/* Around the life of a window whose operations may need their target to act. The first has the host's own
 * waits poll the engine from now on, and returns whether the host has a hook for that. */
bool progress_window_opened(rma_context *context);
void progress_window_closed(void);

/* The context, once there has been such a window. */
INTERNAL rma_context *_Atomic progress_polled;

/* How many there are, if the host has no hook. */
INTERNAL atomic_int progress_unserved;

/* Whether a call that would wait in the host must poll the engine itself. */
static ALWAYS_INLINE bool progress_by_calls(void)
{
    return UNLIKELY(atomic_load_explicit(&progress_unserved, memory_order_relaxed) > 0);
}

/* Serves peers until `done`, which tests the host. Like the host's own wait, it does not sleep. */
void progress_serve_until(bool (*done)(void *), void *argument);

/* The host's MPI_Wait, in that way. */
int progress_serve_request(MPI_Request *request, MPI_Status *status);

int64_t progress_clock(void);

/* Sends what the engine has buffered and serves peers, for a wait or test that would not enter it. */
static ALWAYS_INLINE void progress_engine(void)
{
    rma_context *context = atomic_load_explicit(&progress_polled, memory_order_acquire);
    if (LIKELY(!context)) return;
    rma_push(context);
    rma_progress(context);
}
