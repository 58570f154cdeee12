/* Finds a rank's own stores to the start of its part, by comparing that with a copy. All under the state
 * lock.
 *
 * Origins announce each write there before it lands, so any other change is a store. */
#pragma once

#include "check/spans.h"

typedef struct watch {
    const char *base;
    int64_t bytes; /* 0 once it has stopped */
    char *copy;
} watch;

void watch_start(watch *self, const void *base, int64_t bytes);
void watch_stop(watch *self);

/* The part of a range that is watched; it may be empty. */
static inline block watch_clip(const watch *self, block range)
{
    return block_common(range, (block){0, self->bytes});
}

/* Adds to `changed`, unless that is NULL, the bytes of a range that differ from the copy, and renews the
 * copy. It stops the watch if the memory cannot be read, or the process has spent its allowance of
 * comparisons. */
void watch_compare(watch *self, block range, blocks *changed);
