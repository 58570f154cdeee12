/* A halo exchange in three ways: with notified puts, with puts between fences, and with two-sided calls.
 *
 * The ranks form a ring, and each holds some rows of a grid that it smooths. Each step needs one row from
 * each neighbour. The program prints each way's time for a step, and checks its result against the whole
 * grid's.
 *
 *     mpicc -I$PREFIX/include halo.c -o halo
 *     mpirun -n 2 rma-mpi ./halo [STEPS]
 */
#include <mpi.h>
#include <rma/mpix.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 4, COLUMNS = 128 };
enum side { ABOVE, BELOW };
enum way { NOTIFIED, FENCES, TWO_SIDED, WAYS };

typedef uint32_t row[COLUMNS];

static int rank, ranks, neighbour[2];
static MPI_Win win;
/* The window. Steps take turns with two pairs of rows, so that a neighbour may be a step ahead. */
static row (*halos)[2];

/* A rank's edge is its neighbour's halo on the other side. */
static MPI_Aint halo_there(long step, enum side side)
{
    return (step % 2 * 2 + (side == ABOVE ? BELOW : ABOVE)) * COLUMNS;
}

/* Counter ABOVE counts the rows that have come from above, and counter BELOW the others. */
static void exchange_notified(long step, const uint32_t *edges[2])
{
    MPI_Request arrived[2];
    for (enum side side = ABOVE; side <= BELOW; side++)
        MPIX_Put_notify(edges[side], COLUMNS, MPI_UINT32_T, neighbour[side], halo_there(step, side), COLUMNS,
                        MPI_UINT32_T, side == ABOVE ? BELOW : ABOVE, win);
    for (enum side side = ABOVE; side <= BELOW; side++)
        MPIX_Win_get_notify_request(win, (int)side, step + 1, &arrived[side]);
    MPI_Waitall(2, arrived, (MPI_Status[2]){0});
    MPI_Win_flush_local_all(win); /* the edges may change again */
}

static void exchange_with_fences(long step, const uint32_t *edges[2])
{
    for (enum side side = ABOVE; side <= BELOW; side++)
        MPI_Put(edges[side], COLUMNS, MPI_UINT32_T, neighbour[side], halo_there(step, side), COLUMNS,
                MPI_UINT32_T, win);
    MPI_Win_fence(0, win);
}

static void exchange_two_sided(long step, const uint32_t *edges[2])
{
    MPI_Request requests[4];
    for (enum side side = ABOVE; side <= BELOW; side++)
        MPI_Irecv(halos[step % 2][side], COLUMNS, MPI_UINT32_T, neighbour[side], (int)side, MPI_COMM_WORLD,
                  &requests[side]);
    for (enum side side = ABOVE; side <= BELOW; side++)
        MPI_Isend(edges[side], COLUMNS, MPI_UINT32_T, neighbour[side], side == ABOVE ? BELOW : ABOVE,
                  MPI_COMM_WORLD, &requests[2 + side]);
    MPI_Waitall(4, requests, (MPI_Status[4]){0});
}

/* In integers, so that every way must give the same bits, and no value fades. */
static void smooth(row *grid, int rows, const uint32_t *above, const uint32_t *below)
{
    row before;
    memcpy(before, above, sizeof before);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < COLUMNS; j++) {
            uint32_t own = grid[i][j];
            grid[i][j] = before[j] + 3 * own + (i + 1 < rows ? grid[i + 1][j] : below[j]);
            before[j] = own;
        }
}

static void fill(row *grid, int first, int rows)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < COLUMNS; j++)
            grid[i][j] = (uint32_t)((first + i) * COLUMNS + j) * 2654435761U >> 7;
}

/* Returns the seconds that the steps took. */
static double run(enum way way, long steps, row *grid)
{
    static void (*const exchange[WAYS])(long, const uint32_t *[2]) = {exchange_notified, exchange_with_fences,
                                                                      exchange_two_sided};
    fill(grid, rank * ROWS, ROWS);
    if (way == NOTIFIED) MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    if (way == NOTIFIED) MPI_Win_lock_all(0, win);
    if (way == FENCES) MPI_Win_fence(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (long step = 0; step < steps; step++) {
        exchange[way](step, (const uint32_t *[2]){grid[0], grid[ROWS - 1]});
        smooth(grid, ROWS, halos[step % 2][ABOVE], halos[step % 2][BELOW]);
    }
    double seconds = MPI_Wtime() - start;
    if (way == NOTIFIED) MPI_Win_unlock_all(win);
    if (way == FENCES) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    return seconds;
}

int main(int argc, char **argv)
{
    static const char *const names[WAYS] = {"notification", "fences", "two-sided"};
    char *end = "";
    long steps = argc > 1 ? strtol(argv[1], &end, 10) : 10000;
    if (argc > 2 || *end || steps <= 0) {
        fprintf(stderr, "usage: %s [STEPS], a positive number\n", argv[0]);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    neighbour[ABOVE] = (rank + ranks - 1) % ranks;
    neighbour[BELOW] = (rank + 1) % ranks;
    MPI_Win_allocate(2 * sizeof *halos, sizeof(uint32_t), MPI_INFO_NULL, MPI_COMM_WORLD, &halos, &win);

    row *whole = calloc((size_t)ranks * ROWS, sizeof(row));
    if (!whole) return MPI_Abort(MPI_COMM_WORLD, 1);
    fill(whole, 0, ranks * ROWS);
    for (long step = 0; step < steps; step++) {
        row first;
        memcpy(first, whole[0], sizeof first);
        smooth(whole, ranks * ROWS, whole[ranks * ROWS - 1], first);
    }

    int failures = 0;
    for (enum way way = NOTIFIED; way < WAYS; way++) {
        row grid[ROWS];
        run(way, 2, grid); /* makes the connections */
        double seconds = run(way, steps, grid);
        int wrong = memcmp(grid, whole + (size_t)rank * ROWS, sizeof grid) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (rank == 0)
            printf("halo: %-12s %8.2f us a step: %s\n", names[way], 1e6 * seconds / (double)steps,
                   wrong ? "WRONG" : "ok");
        failures += wrong;
    }
    free(whole);
    MPI_Win_free(&win);
    MPI_Finalize();
    return failures != 0;
}
