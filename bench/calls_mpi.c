/* Checks and times the cells of calls.h through MPI 3, for any MPI with or without the shim. */
#include "calls.h"
#include "mpi_job.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHECKED_STEPS = 3, SMALL_WINDOW_BYTES = 1 << 16 };

/* The busy target computes for BUSY_SECONDS, and the origin starts its steps once that is sure to have begun.
 * calls.awk knows what a step takes if it must wait: BUSY_SECONDS / BUSY_STEPS. */
enum { BUSY_STEPS = 20 };
static const double BUSY_SECONDS = 0.1, BUSY_LEAD_SECONDS = 0.002;

static int rank, offsets[WINDOW_WORDS], layout_count;
static mpi_window window;
static MPI_Group other;
static MPI_Datatype layout;
static double *buffer;

static MPI_Datatype make_layout(const call_cell *cell)
{
    MPI_Datatype type = MPI_DOUBLE;
    const int side = call_patch_side(cell);
    switch (cell->shape) {
    case CONTIGUOUS: return type;
    case STRIDED: MPI_Type_vector(cell->words, 1, 2, MPI_DOUBLE, &type); break;
    case PATCH:
    case NEW_PATCH:
        MPI_Type_create_subarray(2, (int[]){GRID, GRID}, (int[]){side, side},
                                 (int[]){PATCH_ROW, PATCH_COLUMN}, MPI_ORDER_C, MPI_DOUBLE, &type);
        break;
    case FACE:
        MPI_Type_create_subarray(3, (int[]){CUBE, CUBE, CUBE}, (int[]){CUBE, CUBE, 1}, (int[]){0, 0, 1},
                                 MPI_ORDER_C, MPI_DOUBLE, &type);
        break;
    case SCATTERED: MPI_Type_create_indexed_block(cell->words, 1, offsets, MPI_DOUBLE, &type); break;
    }
    MPI_Type_commit(&type);
    return type;
}

static void put_word(int i)
{
    MPI_Put(buffer + i, 1, MPI_DOUBLE, TARGET, window.base + 8 * i, 1, MPI_DOUBLE, window.win);
}

static void passive_step(const call_cell *cell, int64_t step)
{
    const int64_t one = 1, next = step + 1;
    const MPI_Aint base = window.base;
    int64_t seen;
    MPI_Win win = window.win;
    MPI_Request request;
    MPI_Datatype type;
    switch (cell->kind) {
    case PUT: MPI_Put(buffer, cell->words, MPI_DOUBLE, TARGET, base, layout_count, layout, win); break;
    case GET: MPI_Get(buffer, cell->words, MPI_DOUBLE, TARGET, base, layout_count, layout, win); break;
    case ACC:
    case BUSY_ACC:
        type = cell->shape == NEW_PATCH ? make_layout(cell) : layout;
        MPI_Accumulate(buffer, cell->words, MPI_DOUBLE, TARGET, base, layout_count, type, MPI_SUM, win);
        if (cell->shape == NEW_PATCH) MPI_Type_free(&type);
        break;
    case PUT_BURST:
        for (int i = 0; i < BURST; i++) put_word(i);
        break;
    case ACC_BURST:
        for (int i = 0; i < BURST; i++)
            MPI_Accumulate(buffer + i, 1, MPI_DOUBLE, TARGET, base + 8 * i, 1, MPI_DOUBLE, MPI_SUM, win);
        break;
    case RPUT:
        MPI_Rput(buffer, 1, MPI_DOUBLE, TARGET, base, 1, MPI_DOUBLE, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case FETCH_ADD:
    case COUNTER: MPI_Fetch_and_op(&one, &seen, MPI_INT64_T, TARGET, base, MPI_SUM, win); break;
    case CAS: MPI_Compare_and_swap(&next, &step, &seen, MPI_INT64_T, TARGET, base, win); break;
    default: break;
    }
    MPI_Win_flush(TARGET, win);
}

static void epoch_step(const call_cell *cell)
{
    if (cell->kind == WINDOW) {
        mpi_window made = mpi_window_open(window.flavour, SMALL_WINDOW_BYTES, call_allocate);
        mpi_window_close(&made);
    } else if (cell->kind == FENCE) {
        if (rank == ORIGIN) put_word(0);
        MPI_Win_fence(0, window.win);
    } else if (cell->kind == LOCK && rank == ORIGIN) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
        put_word(0);
        MPI_Win_unlock(TARGET, window.win);
    } else if (cell->kind == PSCW && rank == ORIGIN) {
        MPI_Win_start(other, 0, window.win);
        put_word(0);
        MPI_Win_complete(window.win);
    } else if (cell->kind == PSCW) {
        MPI_Win_post(other, 0, window.win);
        MPI_Win_wait(window.win);
    }
}

static void compute_for(double seconds)
{
    const double end = bench_seconds(CLOCK_MONOTONIC) + seconds;
    while (bench_seconds(CLOCK_MONOTONIC) < end) continue;
}

static enum way { BARRIER, ALLREDUCE, BCAST, RECV, WAIT, IPROBE } waits_in;

/* The target waits in that call of the MPI until the origin has finished. */
static void meet(void)
{
    int word = 0, there = 0;
    MPI_Request request;
    if (waits_in == BARRIER) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (waits_in == ALLREDUCE) {
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    } else if (waits_in == BCAST) {
        MPI_Bcast(&word, 1, MPI_INT, ORIGIN, MPI_COMM_WORLD);
    } else if (rank == ORIGIN) {
        MPI_Send(&word, 1, MPI_INT, TARGET, 0, MPI_COMM_WORLD);
    } else if (waits_in == WAIT) {
        MPI_Irecv(&word, 1, MPI_INT, ORIGIN, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        while (waits_in == IPROBE && !there) MPI_Iprobe(ORIGIN, 0, MPI_COMM_WORLD, &there, MPI_STATUS_IGNORE);
        MPI_Recv(&word, 1, MPI_INT, ORIGIN, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static double run(const void *argument, int64_t steps)
{
    const call_cell *cell = argument;
    const bool passive = cell->kind < LOCK;
    if (passive) MPI_Win_lock_all(0, window.win);
    if (cell->kind == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (cell->kind == BUSY_ACC) compute_for(rank == TARGET ? BUSY_SECONDS : BUSY_LEAD_SECONDS);
    const double start = bench_seconds(CLOCK_MONOTONIC);
    if (!passive)
        for (int64_t i = 0; i < steps; i++) epoch_step(cell);
    else if (rank == ORIGIN || cell->kind == COUNTER)
        for (int64_t i = 0; i < steps; i++) passive_step(cell, i);
    const double seconds = bench_seconds(CLOCK_MONOTONIC) - start;
    meet();
    if (cell->kind == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    if (passive) MPI_Win_unlock_all(window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    return mpi_origins(seconds);
}

/* Whether the window, which was zero, shows the checked steps and nothing else. */
static bool target_is_right(const call_cell *cell)
{
    if (cell->kind == FETCH_ADD || cell->kind == CAS || cell->kind == COUNTER) {
        int64_t count;
        memcpy(&count, window.memory, sizeof count);
        return count == (cell->kind == COUNTER ? 2 : 1) * CHECKED_STEPS;
    }
    const bool adds = cell->kind == ACC || cell->kind == ACC_BURST || cell->kind == BUSY_ACC;
    int touched = 0;
    for (int i = 0; i < WINDOW_WORDS; i++) touched += window.memory[i] != 0;
    for (int i = 0; i < cell->words; i++)
        if (window.memory[offsets[i]] != (i + 1.0) * (adds ? CHECKED_STEPS : 1)) return false;
    return touched == cell->words;
}

static bool moves_the_right_data(const call_cell *cell)
{
    int right = true;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
    for (int i = 0; i < WINDOW_WORDS; i++)
        window.memory[i] = cell->kind == GET && rank == TARGET ? -1.0 - i : 0;
    MPI_Win_unlock(rank, window.win);
    for (int i = 0; i < cell->words; i++) buffer[i] = i + 1.0;
    MPI_Barrier(MPI_COMM_WORLD);
    run(cell, CHECKED_STEPS);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
    if (cell->kind == GET && rank == ORIGIN)
        for (int i = 0; i < cell->words; i++) right &= buffer[i] == -1.0 - offsets[i];
    if (cell->kind != GET && cell->kind != WINDOW && rank == TARGET) right = target_is_right(cell);
    MPI_Win_unlock(rank, window.win);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return right;
}

static void measure(const char *name, double sample_seconds)
{
    const call_cell cell = call_named(name);
    call_fill_offsets(&cell, offsets);
    layout = make_layout(&cell);
    layout_count = cell.shape == CONTIGUOUS ? cell.words : 1;
    const bool right = moves_the_right_data(&cell);
    double seconds = !right                  ? 0
                     : cell.kind == BUSY_ACC ? bench_time_batch(run, &cell, BUSY_STEPS, sample_seconds)
                                             : bench_time(run, &cell, sample_seconds);
    if (cell.kind == PUT_BURST || cell.kind == ACC_BURST) seconds /= BURST;
    if (cell.shape != CONTIGUOUS) MPI_Type_free(&layout);
    if (rank == ORIGIN) bench_print_call(name, right, seconds);
    /* A crash in the next cell must not take this one's line along. */
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(2, "is run by scripts/bench, with FLAVOUR[+WAIT] SAMPLE_MICROSECONDS HANG_SECONDS CELL...");
    static const char *const waits[] = {"barrier", "allreduce", "bcast", "recv", "wait", "iprobe"};
    const bench_flavour flavour = bench_flavour_named(strsep(&argv[1], "+"));
    if (argv[1]) waits_in = (enum way)bench_choice(argv[1], waits, COUNT_OF(waits));
    const double sample_seconds = bench_sample_seconds(argv[2]);
    const unsigned hang_seconds = (unsigned)bench_number(argv[3], 1000);
    MPI_Group world;
    alarm(HANG_SECONDS + hang_seconds);
    rank = mpi_join(false);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){1 - rank}, &other);
    buffer = call_allocate(8 * WINDOW_WORDS);
    window = mpi_window_open(flavour, 8 * WINDOW_WORDS, call_allocate);
    if (rank == ORIGIN) printf("library %s\n", mpi_library());
    for (int i = 4; i < argc; i++) {
        alarm(hang_seconds);
        measure(argv[i], sample_seconds);
    }
    alarm(hang_seconds);
    mpi_window_close(&window);
    MPI_Group_free(&other);
    MPI_Group_free(&world);
    free(buffer);
    MPI_Finalize();
    return 0;
}
