/* Starts ARMCI on a communicator, and ends it. */
#include "memory.h"

#include <stdlib.h>

static int starts, finalize_key;
static bool owns_mpi, mpi_ends;

static int gather_through_mpi(const void *mine, void *all, size_t bytes, void *unused)
{
    (void)unused;
    return bytes > INT32_MAX ||
           MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, job.comm);
}

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* A process joins the run of the one before it if it can map that one's memory. Global Arrays takes all
 * domains to have one size, so the runs are cut into the largest equal parts. */
static void find_domains(void)
{
    rma_win *trial;
    rma_route route = RMA_ROUTE_SHM;
    job.domains = job_allocate(2 * (size_t)job.size + 1, sizeof *job.domains);
    job.domain_starts = job.domains + job.size;
    must(rma_win_allocate(job.team, 1, NULL, &(void *){NULL}, &trial));
    if (job.rank && rma_team_node(job.team, job.rank) == rma_team_node(job.team, job.rank - 1))
        must(rma_win_route(trial, job.rank - 1, &route));
    must(rma_allgather(job.team, &(int){route != RMA_ROUTE_MAPPED}, job.domains, sizeof *job.domains));
    must(rma_win_free(trial));
    int size = job.size;
    for (int process = 0; process < job.size; process++)
        if (job.domains[process]) size = common_divisor(size, process);
    for (int process = 0; process < job.size; process++) job.domains[process] = process / size;
    for (int domain = 0; domain <= job.size / size; domain++) job.domain_starts[domain] = domain * size;
}

/* Runs when ARMCI ends, or else when MPI does. In that case the program may go on using its memory. */
static int stop(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    rma_context *context = job.context;
    PARMCI_WaitAll();
    PARMCI_Barrier();
    if (job.mutexes) PARMCI_Destroy_mutexes();
    memory_forget();
    groups_close();
    must(mpi_ends ? rma_context_close(context) : rma_context_destroy(context));
    MPI_Comm_free(&job.comm);
    free(job.domains);
    job.context = NULL;
    job.size = starts = 0;
    return MPI_SUCCESS;
}

static int start(int *argc, char ***argv, int level, MPI_Comm comm)
{
    if (starts++) return 0;
    int started;
    MPI_Initialized(&started);
    if ((owns_mpi = !started)) MPI_Init_thread(argc, argv, level, &level);
    MPI_Query_thread(&level);
    job.threaded = level == MPI_THREAD_MULTIPLE;
    MPI_Comm_dup(comm, &job.comm);
    MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(job.comm, &job.rank);
    MPI_Comm_size(job.comm, &job.size);

    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    options.wait_hook = job_turn_mpi;
    must(rma_context_create(&options, &job.context));
    must(rma_team_create(job.context, job.rank, job.size, gather_through_mpi, NULL, &job.team));
    find_domains();
    groups_open();
    mpi_ends = true;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &finalize_key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
    return 0;
}

CALL(int, Init, void)
{
    return start(NULL, NULL, MPI_THREAD_SINGLE, MPI_COMM_WORLD);
}

CALL(int, Init_args, int *argc, char ***argv)
{
    return start(argc, argv, MPI_THREAD_SINGLE, MPI_COMM_WORLD);
}

CALL(int, Init_thread, int level)
{
    return start(NULL, NULL, level, MPI_COMM_WORLD);
}

CALL(int, Init_thread_comm, int level, MPI_Comm comm)
{
    return start(NULL, NULL, level, comm);
}

CALL(int, Init_mpi_comm, MPI_Comm comm)
{
    return start(NULL, NULL, MPI_THREAD_SINGLE, comm);
}

CALL(int, Initialized, void)
{
    return starts > 0;
}

CALL(int, Finalize, void)
{
    if (starts == 0 || --starts) return 0;
    mpi_ends = false;
    MPI_Comm_delete_attr(MPI_COMM_SELF, finalize_key);
    MPI_Comm_free_keyval(&finalize_key);
    if (owns_mpi) MPI_Finalize();
    return 0;
}

CALL(void, Cleanup, void)
{
}
