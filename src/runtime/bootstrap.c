/* Finds out which launcher started the process, and keeps the one connection to it. */
#include "runtime/bootstrap.h"

#include "base/error.h"
#include "runtime/launcher.h"

#include <pthread.h>
#include <rma/team.h>
#include <unistd.h>

/* A launcher expects a process to come and go once, so all users share this, and it lasts until exit. */
static struct bootstrap {
    pthread_mutex_t lock;
    const launcher *_Atomic launcher; /* NULL until joined, and for a process alone */
    pid_t process;
    int rank, size;
    unsigned rounds;
    atomic_int users;
    atomic_bool exiting;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .size = 1};

/* A user may close in a later exit handler or in a destructor, which then comes here again. */
static void leave(void)
{
    shared.exiting = true;
    if (shared.process == getpid() && atomic_load(&shared.users) == 0) shared.launcher->leave();
}

static rma_status join(void)
{
    /* A launcher inside another's job passes the outer one's variables on, but not its socket. */
    static const launcher *const launchers[] = {&launcher_pmix, &launcher_pmi1};
    for (size_t i = pmi1_socket_is_live(); i < LENGTH(launchers); i++) {
        if (!getenv(launchers[i]->variable)) continue;
        if (launchers[i]->join(&shared.rank, &shared.size) != RMA_OK)
            return FAIL(RMA_ERR_BOOTSTRAP, "cannot join the launcher that set %s: %s", launchers[i]->variable,
                        rma_last_error());
        shared.launcher = launchers[i];
        shared.process = getpid();
        atexit(leave);
        return RMA_OK;
    }

    /* Signs of a job of several processes: the variable, and its value in a job of one. */
    static const char *const signs[][2] = {{"PMI_SIZE", "1"},
                                           {"PMI_PORT", ""},
                                           {"OMPI_COMM_WORLD_SIZE", "1"},
                                           {"SLURM_STEP_NUM_TASKS", "1"},
                                           {"PALS_RANKID", ""}};
    for (size_t i = 0; i < LENGTH(signs); i++) {
        const char *value = getenv(signs[i][0]);
        if (value && *value && strcmp(value, signs[i][1]) != 0)
            return FAIL(RMA_ERR_BOOTSTRAP,
                        "%s shows a launcher that offers neither PMIx nor PMI_FD; start the job with rmarun, "
                        "mpirun or srun --mpi=pmix",
                        signs[i][0]);
    }
    return RMA_OK;
}

rma_status bootstrap_open(bootstrap **job, int *rank, int *size)
{
    pthread_mutex_lock(&shared.lock);
    rma_status status = shared.launcher ? RMA_OK : join();
    if (status == RMA_OK) {
        atomic_fetch_add(&shared.users, 1);
        *job = &shared;
        *rank = shared.rank;
        *size = shared.size;
    }
    pthread_mutex_unlock(&shared.lock);
    return status;
}

int bootstrap_allgather(const void *mine, void *all, size_t bytes, void *job)
{
    bootstrap *self = job;
    rma_status status = RMA_OK;
    pthread_mutex_lock(&self->lock);
    if (self->size > 1)
        status = self->launcher->allgather(self->rounds++, mine, all, bytes);
    else if (bytes)
        memmove(all, mine, bytes);
    pthread_mutex_unlock(&self->lock);
    return (int)status;
}

void bootstrap_close(bootstrap *job)
{
    if (job && atomic_fetch_sub(&job->users, 1) == 1 && job->exiting) leave();
}

int (*bootstrap_before_abort)(int status);

rma_status rma_job_abort(int status)
{
    if (bootstrap_before_abort) status = bootstrap_before_abort(status);
    /* Without the lock, which a thread that waits for the other ranks may hold. */
    const launcher *joined = shared.launcher;
    return joined ? joined->abort(status) : RMA_OK;
}
