/* What all of ARMCI shares: the job, and how a failed call ends it. */
#pragma once

#include <armcix.h>
#include <pthread.h>
#include <rma/rma.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Begins the definition of PARMCI_name, and makes ARMCI_name a weak name for it. */
#define CALL(type, name, ...)                                                     \
    __attribute__((weak, alias("PARMCI_" #name))) type ARMCI_##name(__VA_ARGS__); \
    type PARMCI_##name(__VA_ARGS__)

struct job {
    rma_context *context; /* NULL unless ARMCI runs */
    rma_team *team;
    MPI_Comm comm; /* of armci_msg_snd() */
    int rank, size;
    int *domains;               /* of each process */
    int *domain_starts;         /* the first process of each domain, and then `size` */
    armcix_mutex_hdl_t mutexes; /* of ARMCI_Lock() */
    bool threaded;
    pthread_mutex_t lock; /* over the lists of allocations and requests */
};
extern __attribute__((visibility("hidden"))) struct job job;

_Noreturn __attribute__((format(printf, 1, 2))) void job_fail(const char *format, ...);
_Noreturn void job_abort(int code);

static inline void must(rma_status status)
{
    if (UNLIKELY(status != RMA_OK)) job_fail("%s: %s", rma_status_string(status), rma_last_error());
}

/* Zeroed memory. */
void *job_allocate(size_t count, size_t size);

/* Both also fail unless ARMCI runs. */
void job_check_running(void);
void job_check_process(int process);

static inline void job_lock(void)
{
    if (UNLIKELY(job.threaded)) pthread_mutex_lock(&job.lock);
}

static inline void job_unlock(void)
{
    if (UNLIKELY(job.threaded)) pthread_mutex_unlock(&job.lock);
}

/* Lets MPI move its own messages: a process that waits here may owe a peer the rest of one. */
void job_turn_mpi(void *unused);

/* The same every few milliseconds, for calls that a program may repeat until a peer answers. */
void job_turn_mpi_if_due(void);
