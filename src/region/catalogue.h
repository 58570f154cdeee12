/* A catalogue of a rank's dynamic window, in which the node's other ranks find attached regions without its
 * help. One thread of the owner writes it, and readers take no lock. */
#pragma once

#include "base/base.h"

enum { CATALOGUE_ENTRIES = 1024 /* messages reach the regions that find no room */ };

/* One is for the regions that lie in the owner's heap, which neighbours map, and one for private ones, which
 * they reach by cross-memory attach. */
enum { CATALOGUE_SHARED, CATALOGUE_PRIVATE, CATALOGUES };

/* An entry keeps its place from attach to detach. Each of the two raises its generation, which is therefore
 * odd in between. The other members hold for a generation if that is read again after them. */
typedef struct catalogue_entry {
    _Atomic uint64_t generation;
    _Atomic int64_t low, bytes;
    _Atomic int64_t offset; /* in the heap */
    _Atomic int copiers;    /* that hold a private region, whose detach waits for them */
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

/* Gives the entry that the region had. */
const catalogue_entry *catalogue_remove(catalogue *self, int64_t low);

/* The number of the one entry that may hold an address, or -1. During a change it may miss that entry. */
int catalogue_find(const catalogue *self, int64_t address);

/* The entry of a region that holds those bytes, with one more copier, for catalogue_release(); or NULL. */
catalogue_entry *catalogue_hold(catalogue *self, int64_t address, int64_t bytes);

static inline void catalogue_release(catalogue_entry *held)
{
    atomic_fetch_sub_explicit(&held->copiers, 1, memory_order_release);
}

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
