/* The transfers that are measured: an operation, a shape and a size. All data is doubles, or "words". */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include <stddef.h>
#include <stdint.h>

typedef enum bench_op { OP_PUT, OP_GET, OP_ACC, OP_ACC_ARRAY, OP_FETCH_ADD } bench_op;

/* The nested struct. Members named `gap` stay behind. */
typedef struct bench_part {
    double weight, gap, position[2];
} bench_part;

typedef struct bench_record {
    double head, gap[2];
    bench_part parts[2];
    double gap2, tail;
} bench_record;

enum { RECORD_DATA = 8, RECORD_WORDS = sizeof(bench_record) / sizeof(double), RECORDS = 0 };

/* Rows of `length` words, `stride` words apart; or an array of bench_record, if `stride` is RECORDS. */
typedef struct bench_side {
    int length, stride;
} bench_side;

/* Name; words in which both sides repeat; the origin's length and stride; the target's. */
#define BENCH_SHAPES(X)          \
    X(contiguous, 1, 1, 1, 1, 1) \
    X(strided, 1, 1, 1, 1, 2)    \
    X(rows, 3, 1, 1, 3, 8)       \
    X(patch, 32, 1, 1, 32, 80)   \
    X(both, 1, 1, 3, 1, 2)       \
    X(unlike, 12, 4, 5, 6, 8)    \
    X(nested, RECORD_DATA, RECORD_DATA, RECORDS, RECORD_DATA, RECORDS)

typedef enum bench_shape {
#define X(name, ...) SHAPE_##name,
    BENCH_SHAPES(X)
#undef X
} bench_shape;

typedef struct bench_transfer {
    bench_op op;
    bench_shape shape;
    bench_side origin, target;
    int64_t words;
} bench_transfer;

/* The index in memory of a side's word `i`. It owes nothing to the datatypes, so it can check them. */
static inline int64_t side_index(bench_side side, int64_t i)
{
    static const int in_record[RECORD_DATA] = {0, 3, 5, 6, 7, 9, 10, 12};
    if (side.stride == side.length) return i;
    if (side.stride == RECORDS) return i / RECORD_DATA * RECORD_WORDS + in_record[i % RECORD_DATA];
    return i / side.length * side.stride + i % side.length;
}

#endif
