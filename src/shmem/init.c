/* How a PE joins the job and leaves it. At an exit, the program's handlers and destructors run first. Then a
 * PE that has succeeded finalises, and any other waits for the rest of the job to flush its output. */
#include <pthread.h>
#include <stdio.h>

#include "active_set.h"
#include "context.h"
#include "environment.h"
#include "executable.h"
#include "memory.h"
#include "notice.h"
#include "segment.h"
#include "team.h"
#include "variables.h"

enum { PAGE = 4096 };

static int thread_level;
static atomic_int depth;    /* the initialisations that no shmem_finalize() has matched */
static atomic_bool exiting; /* exit() has told its status, and conclude() is yet to act on it */

/* What each PE would like; the job takes the largest of each. */
typedef struct wishes {
    size_t heap_bytes, data_count, refusal;
} wishes;

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static rma_status agree(wishes *mine, int size)
{
    wishes *all = calloc((size_t)size, sizeof *all);
    if (!all) job_fail("out of memory");
    rma_status status = rma_allgather(job.world, mine, all, sizeof *mine);
    for (const wishes *its = all; its < all + size; its++)
        *mine = (wishes){larger(mine->heap_bytes, its->heap_bytes), larger(mine->data_count, its->data_count),
                         mine->refusal | its->refusal};
    free(all);
    return status;
}

static bool succeeds(rma_status status, const char *aim)
{
    if (status != RMA_OK) (void)fprintf(stderr, "librma: cannot %s: %s\n", aim, rma_last_error());
    return status == RMA_OK;
}

static bool open_segments(int size)
{
    environment values = {0};
    bool valid = environment_read(&values, job.me == 0);
    wishes agreed = {larger(values.heap_bytes, 1), (size_t)executable_read(), !valid};
    if (!succeeds(agree(&agreed, size), "reach the other PEs") || agreed.refusal) return false;
    job.debug = values.debug;

    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_NIC_ATOMICS;
    size_t heap_bytes = (agreed.heap_bytes + PAGE - 1) / PAGE * PAGE;
    options.alignment = (int64_t)heap_alignment(heap_bytes);
    if (!succeeds(segment_allocate(&job.heap, job.world, heap_bytes, &options),
                  "make a symmetric heap of SHMEM_SYMMETRIC_SIZE bytes"))
        return false;
    if (!succeeds(variables_open((int)agreed.data_count), "make the global and static variables symmetric"))
        return false;
    rma_status status = notice_open(job.world);
    if (status == RMA_OK) status = memory_open();
    return succeeds(status, "allocate OpenSHMEM's own memory");
}

static void close_job(void)
{
    rma_status status = rma_barrier(job.world);
    if (status != RMA_OK && job.size) job_fail_call();
    notice_close();
    memory_close();
    must(rma_context_destroy(job.context));
    segment_forget(&job.heap);
    variables_close();
    job = (struct job){.me = job.me, .pes = job.pes};
}

static void finalize_wholly(void)
{
    context_destroy_all(SHMEM_TEAM_INVALID);
    pshmem_barrier_all();
    teams_close();
    active_sets_forget();
    close_job();
    depth = 0;
}

static void depart(int status, bool aborts)
{
    job.exit_status = status;
    notice_prepare(status, aborts);
    job_depart();
}

ROUTINE(void, global_exit, int status)
{
    static atomic_bool called;
    if (!job.world || job.forked) exit(status);
    if (atomic_exchange(&called, true)) job_divert();
    depart(status, true);
    notice_send();
    exiting = true;
    exit(status);
}

/* Runs as late as it can while the libraries below still work: after the program's destructors, and before
 * theirs. */
__attribute__((destructor)) static void conclude(void)
{
    if (!job.world || job.forked) return;
    bool departed = job_excused(); /* another thread's exit must not overtake the one that ends the job */
    if (!atomic_exchange(&exiting, false)) return;
    if (departed)
        notice_conclude();
    else if (job.size)
        finalize_wholly();
    notice_close();
}

static void after_destructors(int status, void *unused)
{
    (void)status, (void)unused;
    conclude();
}

/* A handler that is registered this early runs even if a destructor calls exit() again, and after that of a
 * shmem_init() in another library's constructor. */
__attribute__((constructor)) static void register_last_handler(void)
{
    if (on_exit(after_destructors, NULL) != 0) job_fail("out of memory");
}

/* A PE that fails must not wait for the others. */
static void note_exit(int status, void *unused)
{
    (void)unused;
    exiting = true;
    if ((uint8_t)status && job.size) depart(status, false);
}

/* A child inherits the handlers, and would take its parent's part in their collectives. */
static void note_fork(void)
{
    if (!job.world) return;
    job.forked = true;
    job_depart();
}

static void watch_exits(void)
{
    static bool registered;
    if (!registered && (on_exit(note_exit, NULL) != 0 || pthread_atfork(NULL, NULL, note_fork) != 0))
        job_fail("out of memory");
    registered = true;
    int error = notice_listen();
    if (error) job_fail("cannot start a thread: %s", strerror(error));
}

static rma_status join_world(void)
{
    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    options.wait_hook = job_while_waiting;
    /* rma_init() fails in the same way, and tells the other PEs. */
    if (rma_context_create(&options, &job.context) != RMA_OK) return rma_init(&job.world);
    return rma_team_world(job.context, &job.world);
}

ROUTINE(int, init_thread, int requested, int *provided)
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        job_fail("%d is not one of the SHMEM_THREAD_* levels", requested);
    if (job.departed) job_divert();
    if (!job.size) {
        if (!succeeds(join_world(), "start")) {
            if (job.context) (void)rma_context_destroy(job.context);
            job.context = NULL;
            return -1;
        }
        job.context = rma_team_context(job.world);
        job.me = rma_team_rank(job.world);
        int size = rma_team_size(job.world);
        if (!open_segments(size)) {
            close_job();
            return -1;
        }
        job.size = job.pes = size;
        job.ctx.heap = job.heap.win;
        job.ctx.size = size;
        job.ctx.team = SHMEM_TEAM_WORLD;
        thread_level = requested;
        teams_open();
        watch_exits();
        job_debug("symmetric heap: %zu bytes at %p", job.heap.bytes, (void *)job.heap.base);
    }
    depth++;
    if (requested > thread_level) thread_level = requested;
    if (provided) *provided = thread_level;
    return 0;
}

ROUTINE(void, init, void)
{
    if (pshmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL) != 0) job_leave(EXIT_FAILURE);
}

ROUTINE(void, finalize, void)
{
    if (job_excused() || !job.size) return;
    if (depth == 1) {
        finalize_wholly();
    } else {
        pshmem_barrier_all();
        depth--;
    }
}

ROUTINE(void, query_initialized, int *initialized)
{
    *initialized = depth > 0;
}

ROUTINE(void, query_thread, int *provided)
{
    if (!job.departed) job_require_running();
    *provided = thread_level;
}

ROUTINE(int, my_pe, void)
{
    if (!job.pes) job_require_running();
    return job.me;
}

ROUTINE(int, n_pes, void)
{
    if (!job.pes) job_require_running();
    return job.pes;
}

ROUTINE(void, info_get_version, int *major, int *minor)
{
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}

ROUTINE(void, info_get_name, char *name)
{
    memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

/* It exists to be replaced by a profiler's. */
ROUTINE(void, pcontrol, int level, ...)
{
    (void)level;
}
