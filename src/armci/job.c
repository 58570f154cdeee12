/* The job's state, its domains, and its ending on an error. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct job job = {.lock = PTHREAD_MUTEX_INITIALIZER};

void job_abort(int code)
{
    int started = 0, ended = 0;
    code = code % 256 ? code : EXIT_FAILURE;
    fflush(NULL);
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started && !ended) MPI_Abort(MPI_COMM_WORLD, code);
    exit(code);
}

void job_fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "librma: ARMCI on process %d: %s\n", job.rank, text);
    job_abort(EXIT_FAILURE);
}

CALL(void, Error, const char *message, int code)
{
    fprintf(stderr, "ARMCI error on process %d: %s (%d)\n", job.rank, message, code);
    job_abort(code);
}

void *job_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) job_fail("no memory for %zu items of %zu bytes", count, size);
    return memory;
}

void job_check_running(void)
{
    if (!job.context) job_fail("a call was made before ARMCI_Init() or after ARMCI_Finalize()");
}

void job_check_process(int process)
{
    if (LIKELY((unsigned)process < (unsigned)job.size)) return;
    job_check_running();
    job_fail("there is no process %d in a job of %d", process, job.size);
}

void job_turn_mpi(void *unused)
{
    (void)unused;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, job.comm, &(int){0}, MPI_STATUS_IGNORE);
}

void job_turn_mpi_if_due(void)
{
    static _Thread_local long tick __attribute__((tls_model("initial-exec")));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (LIKELY(now.tv_nsec == tick)) return;
    tick = now.tv_nsec;
    job_turn_mpi(NULL);
}

void ARMCIX_Progress(void)
{
    job_check_running();
    rma_progress(job.context);
    job_turn_mpi(NULL);
}

int armci_domain_id(armci_domain_t domain, int process)
{
    (void)domain;
    job_check_process(process);
    return job.domains[process];
}

int armci_domain_count(armci_domain_t domain)
{
    return armci_domain_id(domain, job.size - 1) + 1;
}

int armci_domain_my_id(armci_domain_t domain)
{
    return armci_domain_id(domain, job.rank);
}

int armci_domain_same_id(armci_domain_t domain, int process)
{
    return armci_domain_id(domain, process) == job.domains[job.rank];
}

CALL(int, Same_node, int process)
{
    return armci_domain_same_id(ARMCI_DOMAIN_SMP, process);
}

static const int *domain_start(armci_domain_t domain, int id)
{
    if (id >= armci_domain_count(domain))
        job_fail("there is no domain %d among %d", id, armci_domain_count(domain));
    return &job.domain_starts[id < 0 ? job.domains[job.rank] : id];
}

int armci_domain_nprocs(armci_domain_t domain, int id)
{
    const int *start = domain_start(domain, id);
    return start[1] - start[0];
}

int armci_domain_glob_proc_id(armci_domain_t domain, int id, int index)
{
    if (index < 0 || index >= armci_domain_nprocs(domain, id))
        job_fail("domain %d has no process at index %d", id, index);
    return *domain_start(domain, id) + index;
}
