/* The regions of a dynamic window. Only their owner knows them, and it checks every access. */
#include "window/staging.h"

#include <stdlib.h>

/* A short layout can name the same bytes almost without end, so checking it block by block has a limit:
 * this many bytes more than are attached. */
enum { OVERLAP_MAX = 64 << 10 };

static rma_status check_dynamic(const rma_win *win, const char *call)
{
    if (!win) return FAIL(RMA_ERR_ARG, "%s: the window is NULL", call);
    if (win->window->flavour != FLAVOUR_DYNAMIC)
        return FAIL(RMA_ERR_FLAVOUR, "%s: the window is not dynamic", call);
    return RMA_OK;
}

/* An empty region is kept as one byte in a set of its own, so that it can be detached but not reached. */
static rma_status attach(window *shared, uintptr_t low, int64_t bytes)
{
    interval *region = malloc(sizeof *region);
    if (!region) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a region");
    *region = (interval){low, low + (uintptr_t)max64(bytes, 1)};
    const interval *found = intervals_add(bytes ? &shared->regions : &shared->empty_regions, region);
    if (found == region) {
        shared->attached += bytes;
        return RMA_OK;
    }
    free(region);
    if (!found) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a region");
    if (!bytes) return RMA_OK;
    return FAIL(RMA_ERR_ATTACH,
                "%" PRId64 " bytes at %#" PRIxPTR " overlap the %" PRIuPTR " attached at %#" PRIxPTR, bytes,
                low, found->high - found->low, found->low);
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

static bool detach(window *shared, intervals *set, uintptr_t low)
{
    interval *region = intervals_find(set, low);
    if (!region || region->low != low) return false;
    if (set == &shared->regions) shared->attached -= (int64_t)(region->high - low);
    intervals_remove(set, region);
    free(region);
    return true;
}

rma_status rma_win_detach(rma_win *win, const void *base)
{
    TRY(check_dynamic(win, "rma_win_detach"));
    context_lock(win->context);
    bool known = detach(win->window, &win->window->regions, (uintptr_t)base) ||
                 detach(win->window, &win->window->empty_regions, (uintptr_t)base);
    return context_leave(win->context,
                         known ? RMA_OK : FAIL(RMA_ERR_ATTACH, "no attached region starts at %p", base));
}

/* Adjacent regions count as one. */
static bool covered(window *shared, uintptr_t low, int64_t bytes)
{
    for (uintptr_t at = low; at - low < (uintptr_t)bytes;) {
        const interval *region = intervals_find(&shared->regions, at);
        if (!region) return false;
        at = region->high;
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
    for (int64_t allowance = shared->attached + OVERLAP_MAX; bytes > 0;) {
        walk_run run = walk_next(&walk, bytes);
        bytes -= run.length * run.count;
        for (int64_t i = 0; i < (run.stride ? run.count : 1); i++) {
            uintptr_t block = (uintptr_t)address_at(run.address, i * run.stride);
            if (!covered(shared, block, run.length))
                return FAIL(RMA_ERR_RANGE,
                            "%" PRId64 " bytes at %#" PRIxPTR " are not inside rank %d's attached regions",
                            run.length, block, shared->team->rank);
            if ((allowance -= run.length) < 0)
                return FAIL(RMA_ERR_LIMIT, "the layout spans regions and names more bytes than are attached");
        }
    }
    return RMA_OK;
}
