/* The cells of the table of MPI calls, for calls_mpi.c and calls_floor.c. calls.awk has their titles. */
#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

#include "common.h"

#include <err.h>
#include <stdlib.h>

enum { WINDOW_WORDS = 1 << 19, GRID = 512, CUBE = 64, PATCH_ROW = 3, PATCH_COLUMN = 5 };

/* Those before LOCK run under MPI_Win_lock_all, with a flush after each step. */
typedef enum call_kind {
    PUT,
    GET,
    ACC,
    PUT_BURST,
    ACC_BURST,
    RPUT,
    FETCH_ADD,
    CAS,
    COUNTER,  /* both ranks add to one word */
    BUSY_ACC, /* the target computes and makes no MPI call */
    LOCK,
    FENCE,
    PSCW,
    WINDOW
} call_kind;

/* The target's side. NEW_PATCH makes and frees its datatype for each call, as ARMCI-MPI does. */
typedef enum call_shape { CONTIGUOUS, STRIDED, PATCH, NEW_PATCH, FACE, SCATTERED } call_shape;

/* Name, kind, shape, doubles. jobs.sh reads the names from these lines. */
#define BENCH_CALLS(X)                            \
    X(put_8B, PUT, CONTIGUOUS, 1)                 \
    X(get_8B, GET, CONTIGUOUS, 1)                 \
    X(acc_8B, ACC, CONTIGUOUS, 1)                 \
    X(put_8B_burst, PUT_BURST, CONTIGUOUS, BURST) \
    X(acc_8B_burst, ACC_BURST, CONTIGUOUS, BURST) \
    X(rput_8B, RPUT, CONTIGUOUS, 1)               \
    X(fetch_add, FETCH_ADD, CONTIGUOUS, 1)        \
    X(cas, CAS, CONTIGUOUS, 1)                    \
    X(counter, COUNTER, CONTIGUOUS, 1)            \
    X(put_64KiB, PUT, CONTIGUOUS, 8192)           \
    X(put_4MiB, PUT, CONTIGUOUS, WINDOW_WORDS)    \
    X(get_4MiB, GET, CONTIGUOUS, WINDOW_WORDS)    \
    X(acc_8KiB, ACC, CONTIGUOUS, 1024)            \
    X(acc_1MiB, ACC, CONTIGUOUS, 1 << 17)         \
    X(put_strided, PUT, STRIDED, 1024)            \
    X(get_face, GET, FACE, 4096)                  \
    X(put_scattered, PUT, SCATTERED, 1024)        \
    X(acc_patch, ACC, PATCH, 64 * 64)             \
    X(acc_new_patch, ACC, NEW_PATCH, 16 * 16)     \
    X(lock_put, LOCK, CONTIGUOUS, 1)              \
    X(fence_put, FENCE, CONTIGUOUS, 1)            \
    X(pscw_put, PSCW, CONTIGUOUS, 1)              \
    X(busy_acc, BUSY_ACC, CONTIGUOUS, 128)        \
    X(window, WINDOW, CONTIGUOUS, 1)

typedef struct call_cell {
    call_kind kind;
    call_shape shape;
    int words;
} call_cell;

static inline call_cell call_named(const char *text)
{
#define X(name, ...) #name,
    static const char *const names[] = {BENCH_CALLS(X)};
#undef X
#define X(name, ...) {__VA_ARGS__},
    static const call_cell cells[] = {BENCH_CALLS(X)};
#undef X
    return cells[bench_choice(text, names, COUNT_OF(names))];
}

static inline int call_patch_side(const call_cell *cell)
{
    return cell->shape == PATCH ? 64 : 16;
}

/* Where in the window each of the cell's words lies. */
static inline void call_fill_offsets(const call_cell *cell, int *offsets)
{
    const int side = call_patch_side(cell);
    for (int i = 0; i < cell->words; i++) {
        switch (cell->shape) {
        case CONTIGUOUS: offsets[i] = i; break;
        case STRIDED: offsets[i] = 2 * i; break;
        case PATCH:
        case NEW_PATCH: offsets[i] = (PATCH_ROW + i / side) * GRID + PATCH_COLUMN + i % side; break;
        case FACE: offsets[i] = i * CUBE + 1; break;
        case SCATTERED: offsets[i] = (int)((unsigned)i * 2654435761U % 16384U); break;
        }
    }
}

/* These cells stand for a program's calls, so their memory is aligned only as malloc leaves it. */
static inline void *call_allocate(int64_t bytes)
{
    void *memory = malloc((size_t)bytes);
    if (!memory) err(1, "malloc");
    return memory;
}

#endif
