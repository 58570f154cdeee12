/* The benchmark's calls through MPI 3, for any MPI with or without the shim. MPI's errors are fatal. */
#include "api.h"

#include <dlfcn.h>
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct typed {
    int count;
    MPI_Datatype type;
} typed;

static MPI_Win win;
static bench_flavour kind;
static void *memory;
static MPI_Aint base;
static typed origin, target;

/* The file that serves MPI_Put tells a run under the shim from one without. */
static void name_library(bench_job *job)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    Dl_info found;
    MPI_Get_library_version(version, &length);
    bool known = dladdr(dlsym(RTLD_DEFAULT, "MPI_Put"), &found);
    snprintf(job->library, sizeof job->library, "%.*s (%s)", (int)strcspn(version, ",\n"), version,
             known ? basename(found.dli_fname) : "static");
}

void api_start(bench_job *job, bench_flavour flavour, int64_t bytes, bool threads)
{
    int wanted = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given, rank, size;
    MPI_Init_thread(NULL, NULL, wanted, &given);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) errx(2, "needs 2 ranks");
    if (given < wanted) errx(1, "this MPI lacks MPI_THREAD_MULTIPLE");
    job->is_origin = rank == ORIGIN;
    job->is_target = rank == TARGET;
    name_library(job);

    kind = flavour;
    if (flavour == ALLOCMEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
    if (flavour == CREATE || flavour == DYNAMIC) memory = bench_allocate(bytes);
    if (flavour == ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    } else if (flavour == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        MPI_Win_attach(win, memory, bytes);
        MPI_Get_address(memory, &base);
        MPI_Bcast(&base, 1, MPI_AINT, TARGET, MPI_COMM_WORLD);
    } else {
        MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    }
    MPI_Win_lock_all(0, win);
    job->window = memory;
}

void api_stop(void)
{
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (kind == DYNAMIC) MPI_Win_detach(win, memory);
    MPI_Win_free(&win);
    if (kind == ALLOCMEM) MPI_Free_mem(memory);
    if (kind == CREATE || kind == DYNAMIC) free(memory);
    MPI_Finalize();
}

int64_t api_sum(int64_t value)
{
    int64_t sum;
    MPI_Win_sync(win);
    MPI_Allreduce(&value, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Win_sync(win);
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

void api_burst(bench_op op, int64_t index)
{
    const int64_t one = 1;
    const MPI_Aint at = base + 8 * index;
    int64_t seen[BURST];
    for (int i = 0; i < BURST; i++) {
        if (op == OP_PUT)
            MPI_Put(&one, 1, MPI_INT64_T, TARGET, at, 1, MPI_INT64_T, win);
        else if (op == OP_ACC)
            MPI_Accumulate(&one, 1, MPI_INT64_T, TARGET, at, 1, MPI_INT64_T, MPI_SUM, win);
        else
            MPI_Fetch_and_op(&one, &seen[i], MPI_INT64_T, TARGET, at, MPI_SUM, win);
    }
    MPI_Win_flush(TARGET, win);
}
