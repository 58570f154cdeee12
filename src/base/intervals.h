/* A set of disjoint intervals of addresses, searched in logarithmic time. Threads may search it together. */
#pragma once

#include "base/base.h"

/* [low, high), not empty. It is the first member of a block from malloc(). */
typedef struct interval {
    uintptr_t low, high;
} interval;

/* Starts zeroed. */
typedef struct intervals {
    void *root;
    interval *_Atomic latest; /* found, which the next search is likely to want too */
} intervals;

/* Returns `item`, or the member that it overlaps, or NULL when out of memory. */
interval *intervals_add(intervals *set, interval *item);

/* The member that holds an address, or NULL. */
interval *intervals_find(intervals *set, uintptr_t address);

void intervals_remove(intervals *set, const interval *item);

/* Empties the set, and passes each member to `release`. */
void intervals_clear(intervals *set, void (*release)(void *item));
