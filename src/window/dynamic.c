/* The regions of a dynamic window. Only their owner knows them, and it checks every access. */
#include "window/staging.h"

#include <stdlib.h>

/* Regions with data are members of one set. Empty ones are counted in another, under one byte at their
 * address.
 *
 * Where both kinds start at one address, a detach does not say which it means. It takes an empty one, since
 * that harms no access, and leaves the other in doubt. A later attach over that shows that it was meant. */
typedef struct region {
    interval range;
    int64_t count;
    bool in_doubt;
} region;

/* A layout with repeats can name more bytes than are attached, almost without end. */
enum { REPEATS_CHECKED_AHEAD = 64 << 10 };

static rma_status check_dynamic(const rma_win *win, const char *call)
{
    if (!win) return FAIL(RMA_ERR_ARG, "%s: the window is NULL", call);
    if (win->window->flavour != FLAVOUR_DYNAMIC)
        return FAIL(RMA_ERR_FLAVOUR, "%s: the window is not dynamic", call);
    return RMA_OK;
}

static region *region_starting_at(intervals *set, uintptr_t low)
{
    interval *found = intervals_find(set, low);
    return found && found->low == low ? (region *)found : NULL;
}

static void region_drop(window *shared, intervals *set, region *dropped)
{
    if (--dropped->count) return;
    if (set == &shared->regions) shared->attached -= (int64_t)(dropped->range.high - dropped->range.low);
    intervals_remove(set, &dropped->range);
    free(dropped);
}

/* `found` gets the region that was in the way, or NULL. */
static rma_status region_add(intervals *set, uintptr_t low, int64_t bytes, region **found)
{
    region *added = malloc(sizeof *added);
    if (added) *added = (region){{low, low + (uintptr_t)bytes}, 1, false};
    *found = added ? (region *)intervals_add(set, &added->range) : NULL;
    bool no_memory = !*found;
    if (*found == added)
        *found = NULL;
    else
        free(added);
    return no_memory ? FAIL(RMA_ERR_NO_MEMORY, "no memory for a region") : RMA_OK;
}

static rma_status attach_empty(window *shared, uintptr_t low)
{
    region *found;
    TRY(region_add(&shared->empty_regions, low, 1, &found));
    if (found) found->count++;
    return RMA_OK;
}

static rma_status attach(window *shared, uintptr_t low, int64_t bytes)
{
    if (!bytes) return attach_empty(shared, low);
    for (region *found;; region_drop(shared, &shared->regions, found)) {
        TRY(region_add(&shared->regions, low, bytes, &found));
        if (!found) break;
        if (!found->in_doubt)
            return FAIL(RMA_ERR_ATTACH,
                        "%" PRId64 " bytes at %#" PRIxPTR " overlap the %" PRIuPTR " attached at %#" PRIxPTR,
                        bytes, low, found->range.high - found->range.low, found->range.low);
        TRY(attach_empty(shared, found->range.low));
    }
    shared->attached += bytes;
    return RMA_OK;
}

rma_status rma_win_attach(rma_win *win, void *base, int64_t bytes)
{
    TRY(check_dynamic(win, "rma_win_attach"));
    if (bytes < 0 || (uintptr_t)base >= (uintptr_t)(INT64_MAX - bytes))
        return FAIL(RMA_ERR_COUNT, "cannot attach %" PRId64 " bytes at %p", bytes, base);
    if (window_range_is_null(base, bytes))
        return FAIL(RMA_ERR_ARG, "cannot attach %" PRId64 " bytes at NULL", bytes);
    memory_kind kind;
    TRY(staging_admit(win->window, base, bytes, &kind));
    context_lock(win->context);
    if (kind) win->window->kind = kind;
    return context_leave(win->context, attach(win->window, (uintptr_t)base, bytes));
}

static rma_status detach(window *shared, const void *base)
{
    region *full = region_starting_at(&shared->regions, (uintptr_t)base),
           *empty = region_starting_at(&shared->empty_regions, (uintptr_t)base);
    if (!full && !empty) return FAIL(RMA_ERR_ATTACH, "no attached region starts at %p", base);
    if (full) full->in_doubt = true;
    region_drop(shared, empty ? &shared->empty_regions : &shared->regions, empty ? empty : full);
    return RMA_OK;
}

rma_status rma_win_detach(rma_win *win, const void *base)
{
    TRY(check_dynamic(win, "rma_win_detach"));
    context_lock(win->context);
    return context_leave(win->context, detach(win->window, base));
}

/* Adjacent regions count as one. */
static bool covered(window *shared, uintptr_t low, int64_t bytes)
{
    for (uintptr_t at = low; at - low < (uintptr_t)bytes;) {
        const interval *found = intervals_find(&shared->regions, at);
        if (!found) return false;
        at = found->high;
    }
    return true;
}

rma_status dynamic_check(window *shared, const operation *what, int64_t position, int64_t bytes)
{
    const interval *first = intervals_find(&shared->regions, (uintptr_t)what->low);
    if (LIKELY(first && (uintptr_t)what->high <= first->high)) return RMA_OK;

    walker walk;
    side part = operation_target(what, NULL);
    side_walk(&part, position, bytes, &walk);
    while (bytes > 0) {
        walk_run run = walk_next(&walk, bytes);
        bytes -= run.length * run.count;
        for (int64_t i = 0; i < (run.stride ? run.count : 1); i++) {
            uintptr_t block = (uintptr_t)address_at(run.address, i * run.stride);
            if (!covered(shared, block, run.length))
                return FAIL(RMA_ERR_RANGE,
                            "%" PRId64 " bytes at %#" PRIxPTR " are not inside rank %d's attached regions",
                            run.length, block, shared->team->rank);
        }
    }
    return RMA_OK;
}

rma_status dynamic_check_ahead(window *shared, const operation *what, int64_t bytes, int64_t capacity)
{
    return dynamic_check(shared, what, 0,
                         max64(bytes, min64(capacity, shared->attached + REPEATS_CHECKED_AHEAD)));
}
