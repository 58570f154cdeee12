/* Checks and times collective calls on doubles between two ranks: librma's if WITH_LIBRMA is defined, and
 * else an MPI's. A cell is named as in "allreduce_1024", with the bytes that each rank gives. */
#include "common.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef WITH_LIBRMA
#include <rma/rma.h>
static rma_team *world;
#define EITHER(ours, theirs) ((ours) == RMA_OK ? (void)0 : errx(1, "%s", rma_last_error()))
#else
#include "mpi_job.h"
#define EITHER(ours, theirs) (void)(theirs)
#endif

enum { BYTES_MAX = 1 << 20 };

/* jobs.sh reads the names from these lines. */
#define COLLECTIVES(X)                                                                                      \
    X(broadcast, rma_broadcast(world, out, bytes, 0), MPI_Bcast(out, count, MPI_DOUBLE, 0, MPI_COMM_WORLD)) \
    X(reduce, rma_reduce(world, in, out, count, RMA_DOUBLE, RMA_SUM, 0),                                    \
      MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD))                                   \
    X(allreduce, rma_allreduce(world, in, out, count, RMA_DOUBLE, RMA_SUM),                                 \
      MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD))                                   \
    X(scan, rma_scan(world, in, out, count, RMA_DOUBLE, RMA_SUM),                                           \
      MPI_Scan(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD))                                        \
    X(gather, rma_gather(world, in, out, bytes, 0),                                                         \
      MPI_Gather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, 0, MPI_COMM_WORLD))                         \
    X(allgather, rma_allgather(world, in, out, bytes),                                                      \
      MPI_Allgather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, MPI_COMM_WORLD))                         \
    X(alltoall, rma_alltoall(world, in, out, bytes),                                                        \
      MPI_Alltoall(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, MPI_COMM_WORLD))

#define X(name, ours, theirs) CELL_##name,
typedef enum kind { COLLECTIVES(X) } kind;
#undef X
#define X(name, ours, theirs) #name,
static const char *const names[] = {COLLECTIVES(X)};
#undef X

typedef struct cell {
    kind kind;
    int count;
} cell;

static double *source, *result;
static int rank;
static bool wrong;

static void call(kind which, const double *in, double *out, int count)
{
    __attribute__((unused)) int64_t bytes = count * (int64_t)sizeof *in;
    switch (which) {
#define X(name, ours, theirs) \
    case CELL_##name: EITHER(ours, theirs); break;
        COLLECTIVES(X)
#undef X
    }
}

/* Rank r gives r + 1 throughout. This is what the end of its result should be. */
static bool is_right(const cell *timed)
{
    double first = result[timed->count - 1], second = result[2 * timed->count - 1];
    if (timed->kind == CELL_broadcast) return first == 1;
    if (rank && (timed->kind == CELL_reduce || timed->kind == CELL_gather)) return true;
    return timed->kind >= CELL_gather ? first == 1 && second == 2
                                      : first == (timed->kind == CELL_scan && !rank ? 1 : 3);
}

static double run(const void *argument, int64_t steps)
{
    const cell *timed = argument;
    double mine[2] = {0}, both[2];
    result[timed->count - 1] = result[2 * timed->count - 1] = !rank && timed->kind == CELL_broadcast;
    call(CELL_allreduce, mine, both, 1);
    const double start = bench_seconds(CLOCK_MONOTONIC);
    while (steps--) call(timed->kind, source, result, timed->count);
    mine[1] = !is_right(timed);
    call(CELL_allreduce, mine, both, 2); /* a rank that only sends may be ahead */
    wrong |= both[1] != 0;
    mine[0] = rank ? 0 : bench_seconds(CLOCK_MONOTONIC) - start;
    call(CELL_allreduce, mine, both, 1);
    return both[0];
}

int main(int argc, char **argv)
{
    if (argc < 4) errx(2, "is run by scripts/bench, with SAMPLE_MICROSECONDS HANG_SECONDS CELL...");
    const double sample_seconds = bench_sample_seconds(argv[1]);
    const unsigned hang_seconds = (unsigned)bench_number(argv[2], 1000);
    alarm(HANG_SECONDS + hang_seconds);
    setlinebuf(stdout);
#ifdef WITH_LIBRMA
    if (rma_init(&world) != RMA_OK || rma_team_size(world) != 2)
        errx(2, "needs 2 ranks. %s", rma_last_error());
    if ((rank = rma_team_rank(world)) == ORIGIN) printf("library librma %s\n", rma_version());
#else
    if ((rank = mpi_join(false)) == ORIGIN) printf("library %s\n", mpi_library());
#endif
    source = bench_allocate(INT64_C(2) * BYTES_MAX);
    result = memset(bench_allocate(INT64_C(2) * BYTES_MAX), 0, (size_t)2 * BYTES_MAX);
    for (size_t i = 0; i < (size_t)2 * BYTES_MAX / sizeof *source; i++) source[i] = rank + 1;
    for (int i = 3; i < argc; i++) {
        char *size = strchrnul(argv[i], '_'), *name = strndup(argv[i], (size_t)(size - argv[i]));
        cell timed = {(kind)bench_choice(name, names, COUNT_OF(names)),
                      (int)(bench_number(size + !!*size, BYTES_MAX) + 7) / 8};
        free(name);
        alarm(hang_seconds);
        wrong = false;
        run(&timed, 8);
        const double seconds = bench_time(run, &timed, sample_seconds);
        if (rank == ORIGIN) bench_print_call(argv[i], !wrong, seconds);
    }
    EITHER(rma_finalize(world), MPI_Finalize());
    return 0;
}
