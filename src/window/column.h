/* A table of numbers that never changes, in as few bytes each as their differences need: none if they
 * are all equal. It is for what a window knows of every rank. */
#ifndef WINDOW_COLUMN_H
#define WINDOW_COLUMN_H

#include "base/base.h"

typedef struct column {
    uint64_t least;
    unsigned char *digits; /* of each difference from `least`, less its low zero bits; low byte first */
    uint8_t width, shift;
} column;

/* Takes all the memory that column_fill() may need, so that that cannot fail. */
bool column_reserve(column *table, size_t count);

/* Reads `count` > 0 numbers that lie `stride` bytes apart, and gives back the memory that is not needed. */
void column_fill(column *table, const void *first, size_t stride, size_t count);

uint64_t column_at(const column *table, size_t index);

void column_free(column *table);

#endif
