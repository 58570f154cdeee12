/* The errors and waits of this PE, and what becomes of its calls once it is cut off from the job. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "notice.h"

struct job job;

static _Thread_local bool has_departed;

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
void job_leave(int status)
{
    (void)fflush(NULL);
    _exit(status);
}

void job_fail(const char *format, ...)
{
    if (job.departed) job_divert();
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    job_leave(EXIT_FAILURE);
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
    int status;
    if (!job.departed && notice_heard(&status)) job_leave(status);
    job_fail("%s", rma_last_error());
}

void job_require_running(void)
{
    if (!job.size) job_fail("OpenSHMEM was called before shmem_init() or after shmem_finalize()");
}

bool job_is_over(void)
{
    if (!job.pes) job_require_running();
    return job_excused() || !job.size;
}

/* Other threads may be inside a call, so nothing is released. */
void job_depart(void)
{
    has_departed = true;
    job.departed = true;
    job.size = 0;
    job.heap.bytes = job.relocated.bytes = 0;
    for (int i = 0; i < job.data_count; i++) job.data[i].bytes = 0;
}

void job_divert(void)
{
    if (job.forked) {
        (void)fprintf(stderr, "librma: a child that PE %d has forked cannot communicate\n", job.me);
        _exit(EXIT_FAILURE);
    }
    if (has_departed) exit(job.exit_status); /* glibc goes on with the next handler */
    notice_send(); /* a handler may wait for this thread, so they must not take for ever */
    for (;;) pause();
}

void job_excuse(void)
{
    if (!has_departed && !job.forked) job_divert();
}

typedef struct condition {
    bool (*done)(void *);
    void *argument;
} condition;

static bool done_or_departed(void *argument)
{
    const condition *awaited = argument;
    return awaited->done(awaited->argument) || job.departed;
}

void job_wait(const char *what, bool (*done)(void *), void *argument)
{
    job_joined(rma_wait_until(job.context, what, -1, done_or_departed, &(condition){done, argument}));
}

/* A thread in a collective or a lock comes to job_divert() only if its wait ends, and a handler may wait for
 * it. */
void job_while_waiting(void *unused)
{
    (void)unused;
    if (UNLIKELY(job.departed) && !has_departed && !job.forked) notice_send();
}
