/* Couples the engine's progress with the host's, in both directions. */
#include "progress.h"
#include "../linker/object.h"

#include <pthread.h>
#include <time.h>

_Thread_local int progress_countdown;
rma_context *_Atomic progress_polled;
atomic_int progress_unserved;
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

static atomic_bool ucx_polls;

static unsigned poll_from_ucx(void *worker)
{
    if (!atomic_load_explicit(&ucx_polls, memory_order_relaxed)) ucx_polls = true;
    rma_progress(progress_polled);
    return host.ucp_worker_progress(worker);
}

/* An MPICH that runs on UCX calls into that library in each turn of a wait. Returns whether this one does. */
static bool hook_ucx(void)
{
    loaded_object library;
    if (!host.ucp_worker_progress || !object_at(host.Test, &library)) return false;
    object_redirect(&library, "ucp_worker_progress", (void (*)(void))poll_from_ucx);
    progress_host(NULL);
    return ucx_polls;
}

static bool hook(void)
{
    enum { MPICH_STREAM_NULL = 0x3c000000 };
    if (host.opal_progress_register) return host.opal_progress_register(poll_from_open_mpi) == MPI_SUCCESS;
    if (host.PMPIX_Async_start)
        return host.PMPIX_Async_start(poll_from_mpich, NULL, MPICH_STREAM_NULL) == MPI_SUCCESS;
    return hook_ucx();
}

static atomic_bool hooked;

bool progress_window_opened(rma_context *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (host_state != HOST_RUNS) return true;
    pthread_mutex_lock(&lock);
    if (!atomic_exchange(&progress_polled, context)) hooked = hook();
    pthread_mutex_unlock(&lock);
    progress_unserved += !hooked;
    return hooked;
}

void progress_window_closed(void)
{
    if (host_state == HOST_RUNS && progress_unserved) progress_unserved--;
}

int64_t progress_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The engine knows when to yield the core. It would also sleep in a long wait, while the host may have data
 * to move, so each of its waits is kept short. */
struct slice {
    bool (*done)(void *);
    void *argument;
    int turns;
    bool finished;
};

static bool slice_is_over(void *argument)
{
    enum { TURNS = 512 };
    struct slice *slice = argument;
    if ((slice->finished = slice->done(slice->argument))) return true;
    rma_progress(progress_polled);
    return ++slice->turns % TURNS == 0;
}

void progress_serve_until(bool (*done)(void *), void *argument)
{
    enum { PLAIN_TURNS = 32 };
    struct slice slice = {done, argument, 0, done(argument)};
    if (!slice.finished) rma_push(progress_polled);
    while (!slice.finished && slice.turns < PLAIN_TURNS) slice_is_over(&slice);
    while (!slice.finished) /* also if a peer has failed */
        if (rma_wait_until(progress_polled, "a call of the host MPI", -1, slice_is_over, &slice) != RMA_OK)
            slice_is_over(&slice);
}

struct awaited_request {
    MPI_Request *request;
    MPI_Status *status;
    int code;
};

static bool request_is_done(void *argument)
{
    struct awaited_request *wait = argument;
    int done = 0;
    return (wait->code = host.Test(wait->request, &done, wait->status)) != MPI_SUCCESS || done;
}

int progress_serve_request(MPI_Request *request, MPI_Status *status)
{
    struct awaited_request wait = {request, status, MPI_SUCCESS};
    progress_serve_until(request_is_done, &wait);
    return wait.code;
}

/* MPICH 4 on UCX's TCP hangs in MPI_Finalize if a rank answers a peer's goodbye from an earlier call, since
 * that peer stops listening once it has its answers. The shim's polls make that likelier, so the others get
 * time to leave their last call. */
static void let_peers_leave_the_host(void)
{
    enum { PAUSE_NS = 200000000 };
    if (ucx_polls && *rma_context_network(progress_polled)) nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
}

void progress_set_host(enum host_state state)
{
    if (state == HOST_ENDS) let_peers_leave_the_host();
    host_state = state;
    progress_unserved = 0;
    if (state == HOST_ENDS && atomic_exchange(&progress_polled, NULL) && host.opal_progress_unregister)
        host.opal_progress_unregister(poll_from_open_mpi);
}
