/* faults_mpi late|killed|killed-returning|starved: rank 0 misses a fence, or has no descriptors for its first
 * window. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Without MPI_Finalize, which would wait for the dead. */
static int report(int rank, int code)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(code, &class);
    printf("rank %d got %s\n", rank, class == MPI_ERR_OTHER ? "MPI_ERR_OTHER" : "something else");
    return fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const char *mode = argc > 1 ? argv[1] : "";
    int rank = 0;
    long *base = NULL;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(mode, "starved") == 0) {
        struct rlimit usual;
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* the host connects */
        getrlimit(RLIMIT_NOFILE, &usual);
        /* The lowest free descriptor, and not 0, since the host's poll() must still be allowed its own. */
        int next = dup(STDERR_FILENO);
        close(next);
        if (rank == 0) setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)next, usual.rlim_max});
        report(rank, MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
        setrlimit(RLIMIT_NOFILE, &usual);
    }
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    if (strcmp(mode, "killed-returning") == 0) MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && strncmp(mode, "killed", 6) == 0) usleep(100000), raise(SIGKILL);
    if (rank == 0 && strcmp(mode, "late") == 0)
        for (char word; read(STDIN_FILENO, &word, 1) > 0;) continue;
    int code = MPI_Win_fence(0, win);
    if (code != MPI_SUCCESS) _exit(report(rank, code));
    MPI_Win_free(&win);
    return MPI_Finalize();
}
