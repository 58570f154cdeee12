/* A set of disjoint intervals, in the C library's balanced tree. */
#include "base/intervals.h"

#include <search.h>

/* Intervals that overlap compare equal. */
static int compare(const void *left, const void *right)
{
    const interval *a = left, *b = right;
    return (a->low >= b->high) - (a->high <= b->low);
}

interval *intervals_add(intervals *set, interval *item)
{
    assert(item->low < item->high);
    interval **found = tsearch(item, &set->root, compare);
    return found ? *found : NULL;
}

interval *intervals_find(intervals *set, uintptr_t address)
{
    interval *latest = atomic_load_explicit(&set->latest, memory_order_relaxed);
    if (latest && address >= latest->low && address < latest->high) return latest;
    interval **found =
        address == UINTPTR_MAX ? NULL : tfind(&(interval){address, address + 1}, &set->root, compare);
    if (found) atomic_store_explicit(&set->latest, *found, memory_order_relaxed);
    return found ? *found : NULL;
}

void intervals_remove(intervals *set, const interval *item)
{
    set->latest = NULL;
    tdelete(item, &set->root, compare);
}

void intervals_clear(intervals *set, void (*release)(void *item))
{
    tdestroy(set->root, release);
    *set = (intervals){0};
}
