/* Starts and ends the library, normally or for the whole job at once. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "environment.h"
#include "team.h"

enum { PAGE = 4096, ANSWER_MS = 200 };

struct job job;

/* Before the launcher ends the job, shmem_global_exit() lets the PEs that are waiting flush their output. */
typedef struct notice {
    _Atomic uint64_t call; /* 0, or the calling PE plus one in the upper half and its status in the lower */
    _Atomic uint64_t answers;
} notice;

static segment notices;
static atomic_bool leaving;
static pid_t process; /* that started the library, as opposed to its children */
static int thread_level;
static int my_number, pe_count; /* kept after the end, since programs use them in their last words */

static notice *my_notice(void)
{
    return (notice *)(void *)notices.base;
}

static uint64_t exit_call(void)
{
    return notices.base ? atomic_load_explicit(&my_notice()->call, memory_order_relaxed) : 0;
}

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
    char text[512];
    (void)vsnprintf(text, sizeof text, format, arguments);
    if (job.world)
        (void)fprintf(stderr, "librma: PE %d: %s\n", job.me, text);
    else
        (void)fprintf(stderr, "librma: %s\n", text);
}

/* Launchers end the job when a process fails, and librma ends its peers' waits. */
static _Noreturn void leave(int status)
{
    (void)fflush(NULL);
    _exit(status);
}

void job_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    leave(EXIT_FAILURE);
}

void job_debug(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (job.debug) say(format, arguments);
    va_end(arguments);
}

void job_fail_call(void)
{
    if (exit_call()) leave((int)(uint32_t)exit_call());
    job_fail("%s", rma_last_error());
}

void job_require_running(void)
{
    if (!job.size) job_fail("OpenSHMEM was called before shmem_init() or after shmem_finalize()");
}

typedef struct condition {
    bool (*done)(void *);
    void *argument;
} condition;

static bool done_or_called(void *argument)
{
    const condition *awaited = argument;
    return awaited->done(awaited->argument) || exit_call();
}

static rma_status notify(int pe, size_t offset, uint64_t value, rma_op op)
{
    return rma_put_notify(notices.win, pe, 0, NULL, 0, notices.win, (int64_t)offset, value, op);
}

void job_wait(const char *what, int pe, bool (*done)(void *), void *argument)
{
    must(rma_wait_until(job.context, what, pe, done_or_called, &(condition){done, argument}));
    uint64_t call = exit_call();
    if (LIKELY(!call)) return;
    (void)fflush(NULL);
    if (!atomic_exchange(&leaving, true))
        must(notify((int)(call >> 32) - 1, offsetof(notice, answers), 1, RMA_SUM));
    must(rma_wait_signal(notices.win, offsetof(notice, call), RMA_EQ, 0, NULL)); /* until the job ends */
    job_fail_call();
}

static int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool answered_or_late(void *deadline)
{
    return atomic_load(&my_notice()->answers) >= (uint64_t)job.size - 1 || clock_ms() > *(int64_t *)deadline;
}

/* Errors are of no use here: the job ends in any case. */
static void end_job(int status)
{
    (void)fflush(NULL);
    for (int pe = 0; pe < job.size; pe++)
        notify(pe, offsetof(notice, call), (uint64_t)(job.me + 1) << 32 | (uint32_t)status, RMA_REPLACE);
    rma_wait_until(job.context, "the other PEs to flush their output", -1, answered_or_late,
                   &(int64_t){clock_ms() + ANSWER_MS});
    rma_job_abort(status);
    leave(status);
}

/* A PE that fails must not wait for the others, so only a successful exit finalises. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    if (!job.size || getpid() != process) return;
    if (leaving) end_job(status);
    if (status == 0) pshmem_finalize();
}

ROUTINE(void, global_exit, int status)
{
    if (job.size && atomic_exchange(&leaving, true)) end_job(status);
    exit(status);
}

/* What each PE would like; the job takes the largest of each. */
typedef struct wishes {
    size_t heap_bytes, data_bytes, observed, refusal;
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
        *mine = (wishes){larger(mine->heap_bytes, its->heap_bytes), larger(mine->data_bytes, its->data_bytes),
                         mine->observed | its->observed, mine->refusal | its->refusal};
    free(all);
    return status;
}

static bool succeeds(rma_status status, const char *aim)
{
    if (status != RMA_OK) (void)fprintf(stderr, "librma: cannot %s: %s\n", aim, rma_last_error());
    return status == RMA_OK;
}

static void find_observers(const rma_fact *fact, void *found)
{
    if (strcmp(fact->path[2], "value") != 0) return;
    *(bool *)found |= (strcmp(fact->path[1], "RMA_STATS") == 0 && strcmp(fact->text, "on") == 0) ||
                      (strcmp(fact->path[1], "RMA_TRACE") == 0 && *fact->text);
}

static bool open_segments(int size)
{
    environment values = {0};
    char *variables;
    size_t data_bytes;
    segment_find_variables(&variables, &data_bytes);
    bool valid = environment_read(&values, job.me == 0);
    bool observed = false;
    must(rma_info_walk("settings", find_observers, &observed));
    wishes agreed = {larger(values.heap_bytes, 1), data_bytes, observed, !valid};
    if (!succeeds(agree(&agreed, size), "reach the other PEs") || agreed.refusal) return false;
    job.debug = values.debug;
    job.shortcuts = !agreed.observed; /* librma counts and traces only what it sees */

    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_NIC_ATOMICS;
    rma_win *win;
    if (!succeeds(rma_win_create(job.world, variables, (int64_t)data_bytes, &options, &win),
                  "make the global and static variables symmetric"))
        return false;
    segment_adopt(&job.data, win, variables, data_bytes);
    size_t heap_bytes = (agreed.heap_bytes + PAGE - 1) / PAGE * PAGE;
    options.alignment = (int64_t)heap_alignment(heap_bytes);
    if (!succeeds(segment_allocate(&job.heap, job.world, heap_bytes, &options),
                  "make a symmetric heap of SHMEM_SYMMETRIC_SIZE bytes"))
        return false;
    for (int pe = 0; pe < size; pe++) job.data_lags |= job.heap.parts[pe] && !job.data.parts[pe];
    rma_status status = segment_allocate(&notices, job.world, sizeof(notice), NULL);
    if (status == RMA_OK && job.heap.direct)
        status = segment_allocate(&job.twin, job.world, agreed.data_bytes, NULL);
    if (status == RMA_OK) status = memory_open();
    return succeeds(status, "allocate OpenSHMEM's own memory");
}

static void close_job(void)
{
    rma_status status = rma_finalize(job.world);
    memory_close();
    segment_forget(&job.heap);
    segment_forget(&job.data);
    segment_forget(&job.twin);
    segment_forget(&notices);
    must(status);
    job = (struct job){0};
}

ROUTINE(int, init_thread, int requested, int *provided)
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        job_fail("%d is not one of the SHMEM_THREAD_* levels", requested);
    if (!job.size) {
        if (!succeeds(rma_init(&job.world), "start")) return -1;
        job.context = rma_team_context(job.world);
        job.me = rma_team_rank(job.world);
        int size = rma_team_size(job.world);
        if (!open_segments(size)) {
            close_job();
            return -1;
        }
        job.size = size;
        job.ctx = (struct shmem_ctx){job.heap.win, job.data.win, size, .team = SHMEM_TEAM_WORLD};
        teams_open();
        if (!process && on_exit(at_exit, NULL) != 0) job_fail("out of memory");
        process = getpid();
        thread_level = requested;
        my_number = job.me;
        pe_count = size;
        job_debug("symmetric heap: %zu bytes at %p; variables: %zu bytes at %p", job.heap.bytes,
                  (void *)job.heap.base, job.data.bytes, (void *)job.data.base);
    }
    if (provided) *provided = thread_level;
    return 0;
}

ROUTINE(void, init, void)
{
    if (pshmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL) != 0) leave(EXIT_FAILURE);
}

ROUTINE(void, finalize, void)
{
    if (!job.size || leaving) return;
    context_destroy_all(SHMEM_TEAM_INVALID);
    pshmem_barrier_all();
    teams_close();
    close_job();
}

ROUTINE(void, query_thread, int *provided)
{
    job_require_running();
    *provided = thread_level;
}

ROUTINE(int, my_pe, void)
{
    if (!pe_count) job_require_running();
    return my_number;
}

ROUTINE(int, n_pes, void)
{
    if (!pe_count) job_require_running();
    return pe_count;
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
