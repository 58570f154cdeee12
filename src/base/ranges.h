/* An allocator of ranges of offsets. It keeps its books apart from the memory that they stand for, and
 * the same calls always give the same offsets. Not thread-safe. */
#pragma once

#include "base/base.h"

typedef struct range range;

/* Starts zeroed, with nothing to give. */
typedef struct ranges {
    range *bins[64]; /* free ranges, by the logarithm of their size */
    range *taken;    /* hashed by start */
    range *all;      /* in the order of their offsets within each added span */
} ranges;

/* Offers a span. Ranges never cross from one span into another. False when out of memory. */
bool ranges_add(ranges *set, int64_t start, int64_t bytes);

/* Withdraws a span that is wholly free. */
void ranges_remove(ranges *set, int64_t start, int64_t bytes);

/* Takes `bytes` > 0 at a multiple of `alignment`, a power of two. Returns the start, or -1. */
int64_t ranges_take(ranges *set, int64_t bytes, int64_t alignment);

/* The size of the taken range at `start`, or 0 if none starts there. */
int64_t ranges_size(const ranges *set, int64_t start);

/* Shrinks the taken range at `start` to `bytes` > 0, or grows it into free space that follows it.
 * False, with nothing changed, if it cannot. */
bool ranges_resize(ranges *set, int64_t start, int64_t bytes);

/* Gives back the taken range at `start`; false if none starts there. */
bool ranges_give(ranges *set, int64_t start);

void ranges_clear(ranges *set);
