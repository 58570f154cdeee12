/* Ping-pongs of 8 bytes under the shim: with MPI_Send and MPI_Recv; with a put, a flush, a flag and a flush;
 * and with a notified put. Each figure is one way. It prints the lines that probes.c does. */
#include "mpi_job.h"

#include <err.h>
#include <rma/mpix.h>
#include <stdio.h>
#include <unistd.h>

enum { TRIALS = 15, WINDOW_BYTES = 4096, FLAG = 256 /* words from the data */ };
typedef enum way { SEND, FLAGGED, NOTIFIED, WAYS } way;
static const char *const names[WAYS] = {"send", "flag", "notified"};

static int rank;
static mpi_window window;
static MPI_Aint there;
static int64_t sent[WAYS], received[WAYS];

static void send_next(way how)
{
    const int64_t *number = &sent[how];
    const int other = 1 - rank;
    sent[how]++;
    if (how == SEND) MPI_Send(number, 1, MPI_INT64_T, other, 0, MPI_COMM_WORLD);
    if (how == NOTIFIED) MPIX_Put_notify(number, 1, MPI_INT64_T, other, there, 1, MPI_INT64_T, 0, window.win);
    if (how != FLAGGED) return;
    MPI_Put(number, 1, MPI_INT64_T, other, there, 1, MPI_INT64_T, window.win);
    MPI_Win_flush(other, window.win);
    MPI_Accumulate(number, 1, MPI_INT64_T, other, there + (MPI_Aint)8 * FLAG, 1, MPI_INT64_T, MPI_REPLACE,
                   window.win);
    MPI_Win_flush(other, window.win);
}

/* The answer shows that the put has read its buffer, so the notified way needs no flush at all. */
static void receive_next(way how)
{
    const volatile int64_t *words = (const int64_t *)(void *)window.memory;
    const int64_t wanted = ++received[how];
    int64_t got = 0;
    if (how == SEND) MPI_Recv(&got, 1, MPI_INT64_T, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (MPI_Count count = 0; how == NOTIFIED && count < wanted;)
        MPIX_Win_get_notify_value(window.win, 0, &count);
    while (how == FLAGGED && words[FLAG] < wanted) MPI_Win_sync(window.win);
    if (how != SEND) got = words[0];
    if (got != wanted) errx(1, "message %lld arrived as %lld", (long long)wanted, (long long)got);
}

static double ping_pong(const void *argument, int64_t steps)
{
    const way how = *(const way *)argument;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_seconds(CLOCK_MONOTONIC);
    for (int64_t i = 0; i < steps; i++) {
        if (rank == TARGET) receive_next(how);
        send_next(how);
        if (rank == ORIGIN) receive_next(how);
    }
    return mpi_origins(bench_seconds(CLOCK_MONOTONIC) - start);
}

/* The ways take turns, so that the machine's drift touches all alike. */
static void time_ways(const char *place, const char *flavour, double sample_seconds)
{
    double seconds[WAYS][TRIALS];
    for (int trial = 0; trial < TRIALS; trial++)
        for (way how = SEND; how < WAYS; how++)
            seconds[how][trial] = bench_time(ping_pong, &how, sample_seconds);
    for (way how = SEND; how < WAYS && rank == ORIGIN; how++)
        printf("probe pingpong_%s_%s_%s %.1f\n", place, flavour, names[how],
               1e9 * bench_median(seconds[how], TRIALS) / 2);
}

static void time_flavour(const char *place, const char *flavour, double sample_seconds)
{
    window = mpi_window_open(bench_flavour_named(flavour), WINDOW_BYTES, bench_allocate);
    MPI_Aint here = 0;
    if (window.flavour >= DYNAMIC) MPI_Get_address(window.memory, &here);
    memset(window.memory, 0, WINDOW_BYTES);
    sent[FLAGGED] = received[FLAGGED] = sent[NOTIFIED] = received[NOTIFIED] = 0;
    MPI_Sendrecv(&here, 1, MPI_AINT, 1 - rank, 0, &there, 1, MPI_AINT, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPIX_Win_set_num_notify(window.win, MPI_INFO_NULL, 1);
    MPI_Win_lock_all(0, window.win);
    time_ways(place, flavour, sample_seconds);
    MPI_Win_unlock_all(window.win);
    mpi_window_close(&window);
}

int main(int argc, char **argv)
{
    if (argc < 4) errx(2, "is run by scripts/bench, with PLACE SAMPLE_MICROSECONDS FLAVOUR...");
    const double sample_seconds = bench_sample_seconds(argv[2]);
    alarm(10 * HANG_SECONDS);
    rank = mpi_join(false);
    if (rank == ORIGIN) printf("library %s\n", mpi_library());
    for (int i = 3; i < argc; i++) time_flavour(argv[1], argv[i], sample_seconds);
    MPI_Finalize();
    return 0;
}
