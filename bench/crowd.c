/* Times MPI's synchronisation and contended updates among more ranks than there are cores, on one node.
 * A time is that in which every rank takes one step. Prints "call NAME RESULT" for each cell. */
#include "mpi_job.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* X(name, the words that a step adds 1 to, whether all ranks add to the same ones) */
#define CROWD_CELLS(X)           \
    X(crowd_fence, 1, false)     \
    X(crowd_lock_next, 1, false) \
    X(crowd_lock_one, 1, true)   \
    X(crowd_acc_8B, 1, true)     \
    X(crowd_acc_1KiB, WORDS, true)

enum {
    WORDS = 128,
    LONGER = 50, /* than other samples, so that one holds many time slices of each rank */
};

#define X(name, words, contended) name,
typedef enum crowd_kind { CROWD_CELLS(X) } crowd_kind;
#undef X

typedef struct crowd_cell {
    crowd_kind kind;
    int words;
    bool contended;
} crowd_cell;

static mpi_window window;
static int rank, ranks;
static int64_t taken, ones[WORDS];

static void step(const crowd_cell *cell, int target)
{
    MPI_Win win = window.win;
    int64_t count = ++taken;
    if (cell->kind == crowd_fence) {
        MPI_Put(&count, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, win);
        MPI_Win_fence(0, win);
    } else if (cell->kind < crowd_acc_8B) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(&count, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, win);
        MPI_Win_flush(target, win);
        count++;
        MPI_Put(&count, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, win);
        MPI_Win_unlock(target, win);
    } else {
        MPI_Accumulate(ones, cell->words, MPI_INT64_T, target, 0, cell->words, MPI_INT64_T, MPI_SUM, win);
        MPI_Win_flush(target, win);
    }
}

/* From the first rank's start to the last one's end, on the clock that they share. */
static double run(const void *argument, int64_t steps)
{
    const crowd_cell *cell = argument;
    if (cell->kind == crowd_fence) MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    if (cell->kind >= crowd_acc_8B) MPI_Win_lock_all(0, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    double ends[2] = {-bench_seconds(CLOCK_MONOTONIC)}, widest[2];
    while (steps--) step(cell, cell->contended ? 0 : (rank + 1) % ranks);
    ends[1] = bench_seconds(CLOCK_MONOTONIC);
    if (cell->kind == crowd_fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    if (cell->kind >= crowd_acc_8B) MPI_Win_unlock_all(window.win);
    MPI_Allreduce(ends, widest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return widest[0] + widest[1];
}

/* Whether every rank's words show all the steps. Clears them. */
static bool settle(const crowd_cell *cell)
{
    const int64_t wanted = !cell->contended ? taken : rank == 0 ? taken * ranks : 0;
    int64_t found[WORDS];
    int wrong = 0, all_wrong;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
    memcpy(found, window.memory, sizeof found);
    memset(window.memory, 0, sizeof found);
    MPI_Win_unlock(rank, window.win);
    for (int i = 0; i < WORDS; i++) wrong += found[i] != (i < cell->words ? wanted : 0);
    taken = 0;
    MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return !all_wrong;
}

int main(int argc, char **argv)
{
#define X(name, words, contended) #name,
    static const char *const names[] = {CROWD_CELLS(X)};
#undef X
#define X(name, words, contended) {name, words, contended},
    static const crowd_cell cells[] = {CROWD_CELLS(X)};
    if (argc < 4) errx(2, "is run by scripts/bench, with FLAVOUR SAMPLE_MICROSECONDS HANG_SECONDS NAME...");
    MPI_Init(NULL, NULL);
    setlinebuf(stdout);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0) printf("library %s\n", mpi_library());
    for (int i = 0; i < WORDS; i++) ones[i] = 1;
    window = mpi_window_open(bench_flavour_named(argv[1]), sizeof ones, bench_allocate);
    settle(cells);
    for (int i = 4; i < argc; i++) {
        const crowd_cell *cell = &cells[bench_choice(argv[i], names, COUNT_OF(names))];
        alarm((unsigned)bench_number(argv[3], 1000));
        double seconds = bench_time(run, cell, LONGER * bench_sample_seconds(argv[2]));
        bool right = settle(cell);
        if (rank == 0) bench_print_call(argv[i], right, seconds);
    }
    mpi_window_close(&window);
    MPI_Finalize();
    return 0;
}
