/* The inner loops: copies of many blocks, specialised by the blocks' length. Blocks are written in order. */
#ifndef DATATYPE_ROWS_H
#define DATATYPE_ROWS_H

#include "base/base.h"

/* `count` blocks of `length` > 0 bytes, with a stride on each side. */
void rows_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
               int64_t count);

/* `count` blocks of `length` > 0 bytes at `offsets` from `origin`, to or from packed data. */
void rows_move_indexed(char *origin, const int64_t *offsets, int64_t length, int64_t count, char *packed,
                       bool unpack);

/* The same, where block i has starts[i + 1] - starts[i] > 0 bytes. */
void rows_move_ragged(char *origin, const int64_t *offsets, const int64_t *starts, int64_t count,
                      char *packed, bool unpack);

#endif
