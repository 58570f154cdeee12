/* Starts the engine on first need, and stops it with MPI. */
#include "lifetime.h"
#include "arrivals.h"
#include "datatype.h"
#include "groups.h"
#include "progress.h"
#include "window.h"

#include <limits.h>
#include <sys/random.h>
#include <unistd.h>

rma_context *_Atomic lifetime_context;
atomic_long lifetime_allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int team_key = MPI_KEYVAL_INVALID;
static pid_t owner;
static atomic_int sessions;
static atomic_bool host_gone;

/* A communicator does not tell which session, and so which level, it belongs to. */
bool lifetime_is_threaded(void)
{
    int level = MPI_THREAD_MULTIPLE;
    if (!sessions && host_has_world()) host.Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

/* A spawned process has none that would tell it from its parents. */
static int world_rank(void)
{
    int rank = -1;
    MPI_Comm parent = MPI_COMM_NULL;
    if (host_has_world() && host.Comm_get_parent(&parent) == MPI_SUCCESS && parent == MPI_COMM_NULL)
        host.Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int lifetime_start(void)
{
    if (LIKELY(lifetime_context && !host_gone)) return MPI_SUCCESS;
    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    options.label = lifetime_context ? -1 : world_rank();
    options.wait_hook = progress_host;
    pthread_mutex_lock(&lock);
    rma_context *context = lifetime_context;
    if (!context) owner = getpid();
    rma_status status = context ? RMA_OK : rma_context_create(&options, &context);
    lifetime_context = context;
    if (host_gone) progress_set_host(HOST_RUNS);
    host_gone = false;
    pthread_mutex_unlock(&lock);
    return error_from_engine(status);
}

/* The program's memory must outlast even the last flush of its streams, so the context stays. */
static void close_at_exit(void)
{
    if (lifetime_context && getpid() == owner) (void)rma_context_close(lifetime_context);
}

static int gather_through_host(const void *mine, void *all, size_t bytes, void *comm)
{
    return bytes > INT32_MAX ||
           host.Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, *(MPI_Comm *)comm);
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

static int create_team(MPI_Comm comm, struct comm_team **found)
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
    int code = agree_to_start(comm, rank, made ? lifetime_start() : error_unless_allocated(made), &order);
    if (code == MPI_SUCCESS)
        code = error_from_engine(
            rma_team_create(lifetime_context, rank, size, gather_through_host, &comm, &team));
    if (code == MPI_SUCCESS) code = error_from_host(host.Comm_set_attr(comm, team_key, made));
    if (code != MPI_SUCCESS) {
        rma_team_free(team);
        free(made);
        return code;
    }
    *made = (struct comm_team){team, order, false};
    *found = made;
    return MPI_SUCCESS;
}

int lifetime_team(MPI_Comm comm, struct comm_team **found)
{
    if (comm == MPI_COMM_NULL) return FAIL(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL");
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    if (team_key == MPI_KEYVAL_INVALID) {
        code = host.Comm_create_keyval(host_do_not_copy, release_team, &team_key, NULL);
        if (code == MPI_SUCCESS) code = datatype_start();
    }
    pthread_mutex_unlock(&lock);
    TRY(error_from_host(code));

    int cached = 0;
    TRY(error_from_host(host.Comm_get_attr(comm, team_key, (void *)found, &cached)));
    return cached ? MPI_SUCCESS : create_team(comm, found);
}

static void after_host_ends(void)
{
    host_gone = true;
    progress_set_host(HOST_GONE);
    team_key = MPI_KEYVAL_INVALID; /* a new session starts the host afresh */
    datatype_stop();
    groups_stop();
    if (!lifetime_context) return;
    /* Programs read memory that they never freed even after MPI_Finalize, as every host lets them. */
    if (window_finish_leaked() || lifetime_allocations) {
        (void)atexit(close_at_exit);
    } else if (getpid() == owner) {
        (void)rma_context_destroy(lifetime_context);
        lifetime_context = NULL;
    }
}

EXPORT(int, Finalize, (void))
{
    host_bind();
    arrivals_stop();
    if (sessions) return host.Finalize();
    progress_set_host(HOST_ENDS);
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
    if (last) progress_set_host(HOST_ENDS);
    if (last) arrivals_stop();
    int code = host.PMPI_Session_finalize(session);
    if (code != MPI_SUCCESS) return code;
    sessions--;
    if (last) after_host_ends();
    /* Intel MPI starts the world with a session, and never says that it has ended. */
    if (!last && !sessions && lifetime_context) (void)atexit(close_at_exit);
    return code;
}
