/* A rank that joins its job and checks allgathers of several sizes. It prints "rank R of N".
 *
 * member [WHAT]: the last rank misbehaves as WHAT says: "absent" exits before it joins, "killed" and
 * "vanishes" end after joining, "stops" stops itself then, and "aborts STATUS" ends the job.
 * With "all_stop" every rank stops itself after joining.
 * With HOST_MPI, WHAT is the order: "inside" or "around" MPI's lifetime. */
#include "runtime/bootstrap.h"

#include <err.h>
#include <rma/team.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef HOST_MPI
#include <mpi.h>
#endif

enum { EXIT_REFUSED = 3, EXIT_WRONG = 4 };

static uint8_t pattern(int rank, size_t at, size_t bytes)
{
    return (uint8_t)((size_t)rank * 37 + at * 11 + bytes);
}

static bootstrap *join(int *rank, int *size)
{
    bootstrap *job;
    if (bootstrap_open(&job, rank, size) != RMA_OK) errx(EXIT_REFUSED, "%s", rma_last_error());
    return job;
}

static void check_allgather(bootstrap *job, int rank, int size, size_t bytes)
{
    uint8_t *mine = malloc(bytes + 1), *all = calloc((size_t)size, bytes + 1);
    for (size_t at = 0; at < bytes; at++) mine[at] = pattern(rank, at, bytes);
    if (bootstrap_allgather(mine, all, bytes, job) != 0) errx(EXIT_REFUSED, "%s", rma_last_error());
    for (int peer = 0; peer < size; peer++)
        for (size_t at = 0; at < bytes; at++)
            if (all[(size_t)peer * bytes + at] != pattern(peer, at, bytes))
                errx(EXIT_WRONG, "byte %zu of %zu from rank %d is wrong", at, bytes, peer);
    free(mine);
    free(all);
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    const char *what = argc > 1 ? argv[1] : "";
    const char *launched_as = getenv("RMARUN_RANK");
    if (strcmp(what, "absent") == 0 && launched_as && strcmp(launched_as, "0") != 0) return 0;
#ifdef HOST_MPI
    if (strcmp(what, "inside") == 0) MPI_Init(NULL, NULL);
#endif
    int rank, size;
    bootstrap *first = join(&rank, &size), *second = join(&rank, &size);
#ifdef HOST_MPI
    for (size_t bytes = 16; bytes < 19; bytes++) check_allgather(first, rank, size, bytes);
    if (strcmp(what, "around") == 0) MPI_Init(NULL, NULL);
#endif
    if (strcmp(what, "killed") == 0 && rank == size - 1) raise(SIGKILL);
    if (*what) check_allgather(first, rank, size, 4); /* all have joined */
    if (strcmp(what, "vanishes") == 0 && rank == size - 1) _exit(0);
    if ((strcmp(what, "stops") == 0 && rank == size - 1) || strcmp(what, "all_stop") == 0) raise(SIGSTOP);
    if (strcmp(what, "aborts") == 0) {
        if (rank == size - 1 && rma_job_abort((int)strtol(argv[2], NULL, 10)) != RMA_OK)
            errx(EXIT_REFUSED, "%s", rma_last_error());
        pause();
    }

    static const size_t sizes[] = {8, 0, 1, 256, 257, 5000};
    for (size_t i = 0; i < LENGTH(sizes); i++) check_allgather(i % 2 ? first : second, rank, size, sizes[i]);
    bootstrap_close(first);
    bootstrap_close(second);
    bootstrap *again = join(&rank, &size);
    check_allgather(again, rank, size, 24);
#ifdef HOST_MPI
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sum != size * (size - 1) / 2) errx(EXIT_WRONG, "MPI and librma disagree about the job");
    if (strcmp(what, "around") == 0) MPI_Finalize();
#endif
    bootstrap_close(again);
#ifdef HOST_MPI
    if (strcmp(what, "inside") == 0) MPI_Finalize();
#endif
    const char *launched = getenv("LAUNCH_RANKS");
    if (launched && strtol(launched, NULL, 10) != size)
        errx(EXIT_WRONG, "%d ranks found of %s", size, launched);
    printf("rank %d of %d\n", rank, size);
    return 0;
}
