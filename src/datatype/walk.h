/* The one resumable walker. It sees a layout as a stream of data bytes, and can stop at any of them. */
#ifndef DATATYPE_WALK_H
#define DATATYPE_WALK_H

#include "datatype/layout.h"

/* A position in the stream. It allocates nothing and holds no reference; it can be copied. */
typedef struct walker {
    const rma_layout *layout;
} walker;

/* The next part of the stream: `count` blocks of `length` bytes, their starts `stride` bytes apart. */
typedef struct walk_run {
    char *address;
    int64_t length, count, stride;
} walk_run;

/* Starts at byte 0 of `count` repetitions, which layout_measure() has accepted. */
void walk_start(walker *walk, const rma_layout *layout, int64_t count, const void *base);

/* Starts on plain memory, such as packed data. */
void walk_start_bytes(walker *walk, const void *address, int64_t bytes);

/* Goes to a byte of the stream, in time that does not grow with the bytes passed over. */
void walk_seek(walker *walk, int64_t position);

/* Each of these advances by `bytes`, which the stream must still hold. */
void walk_pack(walker *from, void *packed, int64_t bytes);
void walk_unpack(walker *to, const void *packed, int64_t bytes);
void walk_copy(walker *to, walker *from, int64_t bytes);

/* Advances by one run, of 1 to `limit` bytes in all; the stream must still hold `limit` > 0. */
walk_run walk_next(walker *walk, int64_t limit);

#endif
