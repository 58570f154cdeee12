/* Starts the engine on first need, couples its progress with the host's, and stops it with MPI. */
#include "lifetime.h"
#include "datatype.h"
#include "requests.h"
#include "window.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

rma_context *lifetime_context;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int team_key = MPI_KEYVAL_INVALID;
static pid_t owner;
static atomic_long allocations; /* from MPI_Alloc_mem */
static atomic_int sessions;
static atomic_bool host_gone, closing, polled;

void lifetime_progress_host(void *unused)
{
    (void)unused;
    if (atomic_load_explicit(&host_gone, memory_order_relaxed)) return;
    if (host.opal_progress)
        host.opal_progress();
    else
        requests_progress_host();
}

static int poll_from_open_mpi(void)
{
    return rma_progress(lifetime_context);
}

/* MPICH calls this until it returns 1, and does not finalise before. */
static int poll_from_mpich(void *thing)
{
    (void)thing;
    rma_progress(lifetime_context);
    return !atomic_load_explicit(&polled, memory_order_relaxed);
}

bool lifetime_is_polled(void)
{
    return polled;
}

void lifetime_poll_from_host(void)
{
    enum { MPICH_STREAM_NULL = 0x3c000000 };
    if (closing || polled || atomic_exchange(&polled, true)) return;
    if (host.opal_progress_register)
        host.opal_progress_register(poll_from_open_mpi);
    else if (host.PMPIX_Async_start)
        host.PMPIX_Async_start(poll_from_mpich, NULL, MPICH_STREAM_NULL);
}

/* A communicator does not tell which session, and so which level, it belongs to. */
bool lifetime_is_threaded(void)
{
    int level = MPI_THREAD_MULTIPLE;
    if (!sessions && host_has_world()) host.Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

static int start(void)
{
    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    int rank = -1;
    if (host_has_world()) host.Comm_rank(MPI_COMM_WORLD, &rank);
    options.label = rank;
    options.wait_hook = lifetime_progress_host;
    pthread_mutex_lock(&lock);
    rma_status status = lifetime_context ? RMA_OK : rma_context_create(&options, &lifetime_context);
    owner = getpid();
    pthread_mutex_unlock(&lock);
    host_gone = false;
    return error_from_engine(status);
}

static int start_once(void)
{
    pthread_mutex_lock(&lock);
    bool running = lifetime_context && !host_gone;
    pthread_mutex_unlock(&lock);
    return running ? MPI_SUCCESS : start();
}

static void stop(void)
{
    if (!lifetime_context || getpid() != owner) return;
    (void)rma_context_destroy(lifetime_context);
    lifetime_context = NULL;
}

static int gather_through_host(const void *mine, void *all, size_t bytes, void *comm)
{
    return bytes > INT32_MAX ||
           host.Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, *(MPI_Comm *)comm);
}

static int do_not_copy(MPI_Comm comm, int key, void *state, void *team, void *copy, int *copied)
{
    (void)comm, (void)key, (void)state, (void)team, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int release_team(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)state;
    struct comm_team *gone = value;
    if (key == team_key) rma_team_free(gone->team); /* else it went with an earlier session's context */
    free(gone);
    return MPI_SUCCESS;
}

/* A rank that has failed with `code` must not leave the others waiting for it. Rank 0 draws the order. */
static int agree_to_start(MPI_Comm comm, int rank, int code, int64_t *order)
{
    int mine[3] = {code, INT_MIN, INT_MIN};
    int all[3] = {0};
    if (rank == 0 && getrandom(mine + 1, sizeof *order, 0) < 0 && code == MPI_SUCCESS)
        mine[0] = code = FAIL(MPI_ERR_OTHER, "cannot draw a number: %m");
    TRY(error_from_host(host.Allreduce(mine, all, LENGTH(mine), MPI_INT, MPI_MAX, comm)));
    memcpy(order, all + 1, sizeof *order);
    if (code != MPI_SUCCESS || all[0] == MPI_SUCCESS) return code;
    return FAIL(all[0], "librma could not start on another rank");
}

static int create_team(MPI_Comm comm, const struct comm_team **found)
{
    int inter = 0;
    int rank = 0;
    int size = 0;
    int64_t order = 0;
    rma_team *team = NULL;
    TRY(error_from_host(host.Comm_test_inter(comm, &inter)));
    if (inter) return FAIL(MPI_ERR_COMM, "a window needs an intracommunicator");
    host.Comm_rank(comm, &rank);
    host.Comm_size(comm, &size);
    struct comm_team *made = malloc(sizeof *made);
    int code = agree_to_start(comm, rank, made ? start_once() : error_unless_allocated(made), &order);
    if (code == MPI_SUCCESS)
        code = error_from_engine(
            rma_team_create(lifetime_context, rank, size, gather_through_host, &comm, &team));
    if (code == MPI_SUCCESS) code = error_from_host(host.Comm_set_attr(comm, team_key, made));
    if (code != MPI_SUCCESS) {
        rma_team_free(team);
        free(made);
        return code;
    }
    *made = (struct comm_team){team, order};
    *found = made;
    return MPI_SUCCESS;
}

int lifetime_team(MPI_Comm comm, const struct comm_team **found)
{
    if (comm == MPI_COMM_NULL) return FAIL(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL");
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    if (team_key == MPI_KEYVAL_INVALID) {
        code = host.Comm_create_keyval(do_not_copy, release_team, &team_key, NULL);
        if (code == MPI_SUCCESS) code = datatype_start();
        requests_start(comm);
    }
    pthread_mutex_unlock(&lock);
    TRY(error_from_host(code));

    int cached = 0;
    TRY(error_from_host(host.Comm_get_attr(comm, team_key, (void *)found, &cached)));
    return cached ? MPI_SUCCESS : create_team(comm, found);
}

/* Before the host's last finalisation. The program's attribute callbacks may still use windows in it, so
 * the engine runs on, served by its progress thread. */
static void before_host_ends(void)
{
    closing = true;
    if (atomic_exchange(&polled, false) && host.opal_progress_unregister)
        host.opal_progress_unregister(poll_from_open_mpi);
}

static void after_host_ends(void)
{
    host_gone = true;
    closing = false;
    team_key = MPI_KEYVAL_INVALID; /* a new session starts the host afresh */
    datatype_stop();
    if (!lifetime_context) return;
    /* Programs read memory that they never freed even after MPI_Finalize, as every host lets them. */
    if (window_settle_leaked() || allocations)
        (void)atexit(stop);
    else
        stop();
}

EXPORT(int, Finalize, (void))
{
    host_bind();
    if (sessions) return host.Finalize();
    before_host_ends();
    int code = host.Finalize();
    after_host_ends();
    return code;
}

/* A host before MPI 4 has no sessions, and its programs never get here. */
#if MPI_VERSION < 4
typedef struct session *MPI_Session;
#endif

EXPORT(int, Session_init, (MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session))
{
    host_bind();
    if (!host.PMPI_Session_init) return MPI_ERR_UNSUPPORTED_OPERATION;
    TRY(host.PMPI_Session_init(info, errhandler, session));
    sessions++;
    return MPI_SUCCESS;
}

EXPORT(int, Session_finalize, (MPI_Session * session))
{
    host_bind();
    if (!host.PMPI_Session_finalize) return MPI_ERR_UNSUPPORTED_OPERATION;
    bool last = sessions == 1 && !host_has_world();
    if (last) before_host_ends();
    int code = host.PMPI_Session_finalize(session);
    if (code != MPI_SUCCESS) return code;
    sessions--;
    if (last) after_host_ends();
    return code;
}

static int allocate(MPI_Aint size, MPI_Info info, void *baseptr)
{
    struct hints hints;
    void *memory = NULL;
    TRY(error_unless_given(baseptr, "baseptr"));
    if (size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", size);
    TRY(hints_read(&hints, info));
    TRY(start_once());
    TRY(error_from_engine(rma_mem_alloc(lifetime_context, size, hints.value[HINT_ALIGNMENT], &memory)));
    allocations += memory != NULL;
    memcpy(baseptr, &memory, sizeof memory);
    return MPI_SUCCESS;
}

EXPORT(int, Alloc_mem, (MPI_Aint size, MPI_Info info, void *baseptr))
{
    host_bind();
    return error_raise_without_object("MPI_Alloc_mem", allocate(size, info, baseptr));
}

EXPORT(int, Free_mem, (void *base))
{
    if (!base) return MPI_SUCCESS;
    if (!lifetime_context || rma_mem_free(lifetime_context, base) != RMA_OK)
        return error_raise_without_object("MPI_Free_mem",
                                          FAIL(MPI_ERR_BASE, "%p is not from MPI_Alloc_mem", base));
    allocations--;
    return MPI_SUCCESS;
}
