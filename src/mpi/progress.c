/* Couples the engine's progress with the host's, in both directions. */
#include "progress.h"

#include <time.h>

_Thread_local int progress_countdown;
rma_context *_Atomic progress_polled;
static _Atomic enum host_state host_state;

static int release_nothing(void *unused)
{
    (void)unused;
    return MPI_SUCCESS;
}

/* Any host makes progress in the test of a request that is not complete, which needs no communicator. */
void progress_host(void *unused)
{
    MPI_Request idle;
    if (atomic_load_explicit(&host_state, memory_order_relaxed) == HOST_GONE) return;
    if (host.opal_progress) {
        host.opal_progress();
    } else if (host_start_request(release_nothing, unused, &idle) == MPI_SUCCESS) {
        host.Test(&idle, &(int){0}, MPI_STATUS_IGNORE);
        host.Grequest_complete(idle);
        host.Request_free(&idle);
    }
}

/* The host gets a turn in every tick of the coarse clock, a few milliseconds, in which the thread calls.
 * Further turns in a tick come at calls 2, 4, 8 and so on, so that a slow loop gives many and a fast one
 * pays for few. Only a fast loop skips the clock, which takes a few nanoseconds to read. */
void progress_host_by_clock(void)
{
    enum { SKIPPED = 32, LONGEST_GAP = 1024 };
    static _Thread_local struct {
        struct timespec tick;
        unsigned calls;
    } pace __attribute__((tls_model("initial-exec")));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != pace.tick.tv_nsec || now.tv_sec != pace.tick.tv_sec) {
        pace.tick = now;
        pace.calls = 0;
    }
    unsigned calls = pace.calls += pace.calls < SKIPPED ? 1 : SKIPPED;
    progress_countdown = calls < SKIPPED ? 0 : SKIPPED - 1;
    if ((calls & (calls - 1)) == 0 || calls % LONGEST_GAP == 0) progress_host(NULL);
}

static int poll_from_open_mpi(void)
{
    return rma_progress(progress_polled);
}

/* MPICH calls this until it returns 1, and does not finalise before. */
static int poll_from_mpich(void *thing)
{
    (void)thing;
    rma_context *context = progress_polled;
    rma_progress(context);
    return !context;
}

void progress_poll_from_host(rma_context *context)
{
    enum { MPICH_STREAM_NULL = 0x3c000000 };
    if (host_state != HOST_RUNS || progress_polled || atomic_exchange(&progress_polled, context)) return;
    if (host.opal_progress_register)
        host.opal_progress_register(poll_from_open_mpi);
    else if (host.PMPIX_Async_start)
        host.PMPIX_Async_start(poll_from_mpich, NULL, MPICH_STREAM_NULL);
}

void progress_set_host(enum host_state state)
{
    host_state = state;
    if (state == HOST_ENDS && atomic_exchange(&progress_polled, NULL) && host.opal_progress_unregister)
        host.opal_progress_unregister(poll_from_open_mpi);
}
