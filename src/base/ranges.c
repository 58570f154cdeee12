/* An allocator of ranges of offsets: free ranges in bins by size, merged with their neighbours. */
#include "base/ranges.h"

#include "base/hash.h"

struct range {
    int64_t start, bytes;
    bool free;
    bool opens_span;
    range *prev, *next;         /* in `all` */
    range *bin_prev, *bin_next; /* while free */
    UT_hash_handle hh;          /* while taken */
};

/* How many ranges of a bin are tried before a bin of larger ones. */
enum { TRIES = 8 };

static int bin_of(int64_t bytes)
{
    return 63 - __builtin_clzll((uint64_t)bytes);
}

static void bin_add(ranges *set, range *part)
{
    part->free = true;
    DL_PREPEND2(set->bins[bin_of(part->bytes)], part, bin_prev, bin_next);
}

static void bin_remove(ranges *set, range *part)
{
    part->free = false;
    DL_DELETE2(set->bins[bin_of(part->bytes)], part, bin_prev, bin_next);
}

bool ranges_add(ranges *set, int64_t start, int64_t bytes)
{
    if (bytes <= 0) return true;
    range *span = calloc(1, sizeof *span);
    if (!span) return false;
    *span = (range){.start = start, .bytes = bytes, .opens_span = true};
    DL_APPEND(set->all, span);
    bin_add(set, span);
    return true;
}

void ranges_remove(ranges *set, int64_t start, int64_t bytes)
{
    range *span = set->bins[bin_of(bytes)];
    while (span->start != start) span = span->bin_next;
    assert(span->opens_span && span->bytes == bytes);
    bin_remove(set, span);
    DL_DELETE(set->all, span);
    free(span);
}

static range *find_fit(const ranges *set, int64_t bytes, int64_t alignment, int64_t tries)
{
    for (int bin = bin_of(bytes); bin < (int)LENGTH(set->bins); bin++) {
        int64_t left = tries;
        for (range *part = set->bins[bin]; part && left > 0; part = part->bin_next, left--)
            if ((-part->start & (alignment - 1)) <= part->bytes - bytes) return part;
    }
    return NULL;
}

/* Cuts a range that is in no bin after `bytes`. Returns the second part, or NULL when out of memory. */
static range *split(ranges *set, range *first, int64_t bytes)
{
    range *second = malloc(sizeof *second); /* glibc's calloc() passes by its thread's cache */
    if (!second) return NULL;
    *second = (range){.start = first->start + bytes, .bytes = first->bytes - bytes};
    first->bytes = bytes;
    DL_APPEND_ELEM(set->all, first, second);
    return second;
}

static void absorb(ranges *set, range *first, range *second)
{
    first->bytes += second->bytes;
    DL_DELETE(set->all, second);
    free(second);
}

static void release(ranges *set, range *part)
{
    if (part->next && part->next->free && !part->next->opens_span) {
        bin_remove(set, part->next);
        absorb(set, part, part->next);
    }
    if (!part->opens_span && part->prev->free) {
        range *before = part->prev;
        bin_remove(set, before);
        absorb(set, before, part);
        part = before;
    }
    bin_add(set, part);
}

int64_t ranges_take(ranges *set, int64_t bytes, int64_t alignment)
{
    assert(bytes > 0 && alignment > 0 && (alignment & (alignment - 1)) == 0);
    range *part = find_fit(set, bytes, alignment, TRIES);
    if (!part) part = find_fit(set, bytes, alignment, INT64_MAX);
    if (!part) return -1;
    bin_remove(set, part);

    int64_t gap = -part->start & (alignment - 1);
    if (gap) {
        range *aligned = split(set, part, gap);
        bin_add(set, part);
        if (!aligned) return -1;
        part = aligned;
    }
    range *rest = part->bytes > bytes ? split(set, part, bytes) : NULL;
    if (rest) bin_add(set, rest);
    if (part->bytes == bytes) {
        HASH_ADD_WORD(set->taken, start, part);
        if (HASH_ADDED(part)) return part->start;
    }
    release(set, part);
    return -1;
}

int64_t ranges_size(const ranges *set, int64_t start)
{
    range *part;
    HASH_FIND_WORD(set->taken, start, part);
    return part ? part->bytes : 0;
}

bool ranges_resize(ranges *set, int64_t start, int64_t bytes)
{
    range *part;
    HASH_FIND_WORD(set->taken, start, part);
    if (!part) return false;
    if (bytes <= part->bytes) {
        range *rest = bytes < part->bytes ? split(set, part, bytes) : NULL;
        if (rest) release(set, rest);
        return part->bytes == bytes;
    }
    range *after = part->next;
    int64_t more = bytes - part->bytes;
    if (!after || !after->free || after->opens_span || after->bytes < more) return false;
    bin_remove(set, after);
    if (after->bytes == more) {
        absorb(set, part, after);
        return true;
    }
    part->bytes += more;
    after->start += more;
    after->bytes -= more;
    bin_add(set, after);
    return true;
}

bool ranges_give(ranges *set, int64_t start)
{
    range *part;
    HASH_FIND_WORD(set->taken, start, part);
    if (!part) return false;
    HASH_DEL(set->taken, part);
    release(set, part);
    return true;
}

void ranges_clear(ranges *set)
{
    range *part, *next;
    HASH_CLEAR(hh, set->taken);
    DL_FOREACH_SAFE (set->all, part, next) free(part);
    *set = (ranges){0};
}
