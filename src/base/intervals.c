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
    interval **found = tsearch(item, &set->root, compare);
    return found ? *found : NULL;
}

interval *intervals_find(intervals *set, uintptr_t address)
{
    if (set->latest && address >= set->latest->low && address < set->latest->high) return set->latest;
    if (address == UINTPTR_MAX) return NULL;
    interval **found = tfind(&(interval){address, address + 1}, &set->root, compare);
    return set->latest = found ? *found : NULL;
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
