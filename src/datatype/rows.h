/* The inner loops: copies of many blocks, specialised by the blocks' length. Blocks are written in order. */
#pragma once

#include "base/base.h"

/* `count` blocks of `length` > 0 bytes, with a stride on each side. */
void rows_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
               int64_t count);

/* What the other side of a move is. */
typedef enum rows_way {
    ROWS_PACK,   /* packed data, to be written */
    ROWS_UNPACK, /* packed data, to be read */
    ROWS_MIRROR, /* the same blocks from another origin, to be read */
    ROWS_WAYS
} rows_way;

/* `count` blocks of `length` > 0 bytes at `offsets` from `origin`. */
void rows_move_indexed(char *origin, const int64_t *offsets, int64_t length, int64_t count, char *other,
                       rows_way way);

/* The same, where block i has starts[i + 1] - starts[i] > 0 bytes. */
void rows_move_ragged(char *origin, const int64_t *offsets, const int64_t *starts, int64_t count, char *other,
                      rows_way way);
