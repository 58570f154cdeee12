/* The benchmark's calls through MPI 3, for any MPI with or without the shim. MPI's errors are fatal. */
#include "api.h"
#include "mpi_job.h"

#include <stdio.h>

typedef struct typed {
    int count;
    MPI_Datatype type;
} typed;

static mpi_window window;
static typed origin, target;

void api_start(bench_job *job, bench_flavour flavour, int64_t bytes, bool threads)
{
    const int rank = mpi_join(threads);
    job->is_origin = rank == ORIGIN;
    job->is_target = rank == TARGET;
    snprintf(job->library, sizeof job->library, "%s", mpi_library());
    window = mpi_window_open(flavour, bytes, bench_allocate);
    MPI_Win_lock_all(0, window.win);
    job->window = window.memory;
}

void api_stop(void)
{
    MPI_Win_unlock_all(window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    mpi_window_close(&window);
    MPI_Finalize();
}

int64_t api_sum(int64_t value)
{
    int64_t sum;
    MPI_Win_sync(window.win);
    MPI_Allreduce(&value, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Win_sync(window.win);
    return sum;
}

static MPI_Datatype record_type(void)
{
    MPI_Datatype part, record;
    MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, offsetof(bench_part, position)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_DOUBLE}, &part);
    MPI_Type_create_struct(3, (int[]){1, 2, 1},
                           (MPI_Aint[]){0, offsetof(bench_record, parts), offsetof(bench_record, tail)},
                           (MPI_Datatype[]){MPI_DOUBLE, part, MPI_DOUBLE}, &record);
    MPI_Type_free(&part);
    return record;
}

static typed describe(bench_side side, int words)
{
    if (side.stride == side.length) return (typed){words, MPI_DOUBLE};
    typed made = {.count = 1};
    if (side.stride == RECORDS)
        made = (typed){words / RECORD_DATA, record_type()};
    else
        MPI_Type_vector(words / side.length, side.length, side.stride, MPI_DOUBLE, &made.type);
    MPI_Type_commit(&made.type);
    return made;
}

void api_prepare(const bench_transfer *transfer)
{
    origin = describe(transfer->origin, (int)transfer->words);
    target = describe(transfer->target, (int)transfer->words);
}

void api_release(void)
{
    if (origin.type != MPI_DOUBLE) MPI_Type_free(&origin.type);
    if (target.type != MPI_DOUBLE) MPI_Type_free(&target.type);
}

void api_repeat(const bench_transfer *transfer, double *local, int64_t times)
{
    const bench_op op = transfer->op;
    const MPI_Aint base = window.base;
    MPI_Win win = window.win;
    while (times--) {
        if (op == OP_PUT)
            MPI_Put(local, origin.count, origin.type, TARGET, base, target.count, target.type, win);
        else if (op == OP_GET)
            MPI_Get(local, origin.count, origin.type, TARGET, base, target.count, target.type, win);
        else
            MPI_Accumulate(local, origin.count, origin.type, TARGET, base, target.count, target.type, MPI_SUM,
                           win);
        MPI_Win_flush(TARGET, win);
    }
}

void api_burst(bench_op op, int64_t index, int stream)
{
    (void)stream;
    const int words = op == OP_ACC_ARRAY ? ARRAY_WORDS : 1;
    const MPI_Aint at = window.base + 8 * index;
    MPI_Win win = window.win;
    int64_t seen[BURST];
    for (int i = 0; i < BURST; i++) {
        if (op == OP_PUT)
            MPI_Put(api_ones, 1, MPI_INT64_T, TARGET, at, 1, MPI_INT64_T, win);
        else if (op != OP_FETCH_ADD)
            MPI_Accumulate(api_ones, words, MPI_INT64_T, TARGET, at, words, MPI_INT64_T, MPI_SUM, win);
        else
            MPI_Fetch_and_op(api_ones, &seen[i], MPI_INT64_T, TARGET, at, MPI_SUM, win);
    }
    MPI_Win_flush(TARGET, win);
}
