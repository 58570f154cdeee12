/* The catalogue of a rank's dynamic window: those attached regions that lie in its heap, for the node's other
 * ranks to find and map without its help. One thread of the owner writes it, and readers take no lock. */
#pragma once

#include "base/base.h"

enum { CATALOGUE_ENTRIES = 1024 /* messages reach the regions that find no room */ };

/* An entry keeps its place from attach to detach. Each of the two raises its generation, which is therefore
 * odd in between. The other members hold for a generation if that is read again after them. */
typedef struct catalogue_entry {
    _Atomic uint64_t generation;
    _Atomic int64_t low, bytes;
    _Atomic int64_t offset; /* in the heap */
} catalogue_entry;

/* Only the two counts start zeroed, so that the pages of the rest stay untouched until they are needed. */
typedef struct catalogue {
    _Atomic int attached;
    int begun; /* entries that have a generation */
    /* The numbers of the attached entries by address, and then those of the others that have been begun. */
    _Atomic uint16_t order[CATALOGUE_ENTRIES];
    _Alignas(CACHE_LINE) catalogue_entry entries[CATALOGUE_ENTRIES];
} catalogue;

/* False if it is full. */
bool catalogue_add(catalogue *self, int64_t low, int64_t bytes, int64_t offset);
void catalogue_remove(catalogue *self, int64_t low);

/* The number of the one entry that may hold an address, or -1. During a change it may miss that entry. */
int catalogue_find(const catalogue *self, int64_t address);

/* Whether an entry is in that generation, and then holds the `bytes` >= 0 at `address`. */
static ALWAYS_INLINE bool catalogue_holds(const catalogue_entry *entry, uint64_t generation, int64_t address,
                                          int64_t bytes)
{
    /* These pair with the stores of a later catalogue_add(), which follow the change of generation. */
    uint64_t into = (uint64_t)address - (uint64_t)atomic_load_explicit(&entry->low, memory_order_acquire);
    uint64_t size = (uint64_t)atomic_load_explicit(&entry->bytes, memory_order_acquire);
    return into < size && (uint64_t)bytes <= size - into &&
           atomic_load_explicit(&entry->generation, memory_order_acquire) == generation;
}
