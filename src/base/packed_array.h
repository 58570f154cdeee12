/* A table of numbers that never changes, in as few bytes each as their differences need: none if they
 * are all equal. It is for what a window knows of every rank. */
#pragma once

#include "base/base.h"

typedef struct packed_array {
    uint64_t least;
    unsigned char *digits; /* of each difference from `least`, less its low zero bits; low byte first */
    uint8_t width, shift;
} packed_array;

/* Takes all the memory that packed_array_fill() may need, so that that cannot fail. */
bool packed_array_reserve(packed_array *table, size_t count);

/* Reads `count` > 0 numbers that lie `stride` bytes apart, and gives back the memory that is not needed. */
void packed_array_fill(packed_array *table, const void *first, size_t stride, size_t count);

uint64_t packed_array_at(const packed_array *table, size_t index);

void packed_array_free(packed_array *table);
