/* What point-to-point calls cost, first without a window and then beside an idle one. The same program runs
 * with and without the shim. It prints the lines that probes.c does. */
#include "mpi_job.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CALLS = 512, TRIALS = 20, WINDOW_BYTES = 1 << 16 };

/* PENDING is MPI_Test of a request that is not complete, which makes the MPI poll. */
typedef enum call { WAIT, TEST, WAITALL, IRECV, ISEND, PENDING } call;
static const char *const names[] = {"wait", "test", "waitall", "irecv", "isend", "pending"};

static int rank, sent[CALLS], received[CALLS];
static MPI_Request receives[CALLS], sends[CALLS];

static void complete(call how, MPI_Request *request)
{
    MPI_Status status;
    if (how == WAIT) MPI_Wait(request, &status);
    if (how == WAITALL) MPI_Waitall(1, request, &status);
    for (int done = how != TEST; !done;) MPI_Test(request, &done, &status);
}

static double ping_pong(const void *argument, int64_t steps)
{
    const call how = *(const call *)argument;
    int in = 0, out = 0;
    MPI_Request receive, send;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_seconds(CLOCK_MONOTONIC);
    for (int64_t i = 0; i < steps; i++) {
        out++;
        MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &receive);
        if (rank == TARGET) complete(how, &receive);
        MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &send);
        complete(how, &send);
        if (rank == ORIGIN) complete(how, &receive);
        if (in != out) errx(1, "message %d arrived as %d", out, in);
    }
    return mpi_origins(bench_seconds(CLOCK_MONOTONIC) - start);
}

/* The best of many trials, since the machine's drift is larger than what the shim adds. */
static void time_calls(const char *state, double sample_seconds)
{
    double best[WAITALL + 1];
    for (int trial = 0; trial < TRIALS; trial++)
        for (call how = WAIT; how <= WAITALL; how++) {
            const double seconds = bench_time(ping_pong, &how, sample_seconds);
            if (trial == 0 || seconds < best[how]) best[how] = seconds;
        }
    for (call how = WAIT; how <= WAITALL && rank == ORIGIN; how++)
        printf("probe p2p_%s_%s %.1f\n", state, names[how], 1e9 * best[how]);
}

/* The messages go to this rank itself, so that no count depends on when another sends. */
static void make_calls(call what)
{
    int done;
    for (int i = 0; i < CALLS; i++) {
        if (what == IRECV) MPI_Irecv(&received[i], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &receives[i]);
        if (what == PENDING) MPI_Test(&receives[i], &done, MPI_STATUS_IGNORE);
        if (what == ISEND) MPI_Isend(&sent[i], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &sends[i]);
        if (what <= WAITALL) complete(what, &receives[i]);
    }
}

/* Callgrind counts inside make_calls() and writes a dump after dump_counts(). Calls through these pointers
 * keep both functions whole and under their names. */
static int dumps;
static void dump_counts(void)
{
    dumps++;
}
static void (*volatile const counted)(call) = make_calls, (*volatile const dump)(void) = dump_counts;

/* Prints nothing if `state` is NULL. */
static void count(const char *state, call what)
{
    counted(what);
    dump();
    if (state && rank == ORIGIN)
        printf("counted %d %d p2p_%s_%s_instructions\n", dumps, CALLS, state, names[what]);
}

/* The first pass pays for what is done once. */
static void count_calls(const char *state)
{
    for (int pass = 0; pass < 2; pass++)
        for (call how = WAIT; how <= WAITALL; how++) {
            const char *reported = pass ? state : NULL;
            for (int i = 0; i < CALLS; i++) sent[i] = dumps + i;
            count(reported, IRECV);
            count(reported, PENDING);
            count(reported, ISEND);
            for (int i = 0; i < CALLS; i++) complete(WAIT, &sends[i]);
            count(reported, how);
            if (memcmp(sent, received, sizeof sent) != 0) errx(1, "wrong data arrived");
        }
}

/* A window on malloc's memory that has been used, so that all that serves it is running. */
static mpi_window idle_window(void)
{
    mpi_window window = mpi_window_open(CREATE, WINDOW_BYTES, bench_allocate);
    MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window.win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window.win);
    MPI_Win_unlock(1 - rank, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    return window;
}

int main(int argc, char **argv)
{
    if (argc != 2) errx(2, "is run by scripts/bench, with SAMPLE_MICROSECONDS or \"count\"");
    const bool counting = strcmp(argv[1], "count") == 0;
    const double sample_seconds = counting ? 0 : bench_sample_seconds(argv[1]);
    alarm(10 * HANG_SECONDS);
    rank = mpi_join(false);
    if (rank == ORIGIN) printf("library %s\n", mpi_library());
    counting ? count_calls("none") : time_calls("none", sample_seconds);
    mpi_window window = idle_window();
    counting ? count_calls("idle") : time_calls("idle", sample_seconds);
    MPI_Barrier(MPI_COMM_WORLD);
    mpi_window_close(&window);
    MPI_Finalize();
    return 0;
}
