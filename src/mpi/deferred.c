/* Keeps the operations of an access epoch until its targets have posted.
 *
 * MPI_Win_start may wait for the posts, but where a host works by messages it does not, and programs have
 * come to start before they post. No host allows that on a window that it has allocated on one node. */
#include "deferred.h"
#include "lifetime.h"
#include "progress.h"

#include <utlist.h>

enum {
    POLLS = 200, /* for a post that is about to come, which spares the operations their detour */
    CHECKED_WAIT_NS = 2000000000,
    COPY_MAX = 4096 /* no more than a page, so that the gaps in such data can be read too */
};

struct deferred {
    struct transfer transfer;
    rma_layout *layouts[3];  /* copies, since the program may free a datatype as soon as the call returns */
    void *origin, *expected; /* copies of small buffers */
    struct deferred *prev, *next;
};

static void deferred_free(struct deferred *kept)
{
    for (size_t i = 0; i < LENGTH(kept->layouts); i++) rma_layout_free(kept->layouts[i]);
    free(kept->origin);
    free(kept->expected);
    free(kept);
}

/* Hosts take small data at once, and programs rely on it. It may be a device's once CUDA is loaded. */
static int keep_data(rma_local *local, void **copy)
{
    rma_bounds bounds = rma_layout_bounds(local->layout);
    if (local->count < 1 || local->count > COPY_MAX || bounds.extent < 0 || bounds.extent > COPY_MAX ||
        bounds.true_extent > COPY_MAX || bounds.size == 0 || rma_cuda_loaded())
        return MPI_SUCCESS;
    int64_t bytes = (local->count - 1) * bounds.extent + bounds.true_extent;
    if (bytes > COPY_MAX) return MPI_SUCCESS;
    TRY(error_unless_allocated(*copy = malloc((size_t)bytes)));
    memcpy(*copy, (void *)((uintptr_t)local->address + (uintptr_t)bounds.true_lb), (size_t)bytes);
    local->address = (void *)((uintptr_t)*copy - (uintptr_t)bounds.true_lb);
    return MPI_SUCCESS;
}

static int deferred_fill(struct deferred *kept)
{
    struct transfer *t = &kept->transfer;
    const rma_layout **layouts[] = {&t->target.layout, &t->origin.layout, &t->result.layout};
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        if (*layouts[i]) TRY(error_from_engine(rma_layout_contiguous(1, *layouts[i], &kept->layouts[i])));
        *layouts[i] = kept->layouts[i];
    }
    TRY(keep_data(&t->origin, &kept->origin));
    return keep_data(&t->expected, &kept->expected);
}

static int keep(struct window *window, const struct transfer *transfer)
{
    struct deferred *kept = calloc(1, sizeof *kept);
    TRY(error_unless_allocated(kept));
    kept->transfer = *transfer;
    int code = deferred_fill(kept);
    if (code == MPI_SUCCESS)
        DL_APPEND(window->deferred.operations, kept);
    else
        deferred_free(kept);
    return code;
}

static bool is_pending(const struct window *window)
{
    return window_epoch(window) == EPOCH_START && window->targets.count &&
           window_target(window, window->targets.ranks[0]) == TARGET_PENDING;
}

static bool all_have_posted(const struct window *window)
{
    return rma_start_is_ready(window->engine, window->targets.ranks, window->targets.count);
}

static int start_engine(const struct window *window, unsigned flags)
{
    return error_from_engine(rma_start(window->engine, window->targets.ranks, window->targets.count, flags));
}

/* The targets open only afterwards, so that no thread's accumulate overtakes one that was kept. */
static int open_targets(struct window *window)
{
    struct deferred *kept = NULL;
    struct deferred *next = NULL;
    assert(is_pending(window));
    int started = start_engine(window, 0);
    int code = started;
    DL_FOREACH (window->deferred.operations, kept) {
        rma_status issued =
            started == MPI_SUCCESS ? transfer_issue(window->engine, &kept->transfer, NULL) : RMA_OK;
        if (code == MPI_SUCCESS) code = error_from_engine(issued);
    }
    /* The engine may still read the copies. */
    rma_status flushed = window->deferred.operations ? rma_flush_local_all(window->engine) : RMA_OK;
    DL_FOREACH_SAFE (window->deferred.operations, kept, next) deferred_free(kept);
    window->deferred.operations = NULL;
    window_set_targets(window, TARGET_STARTED);
    return code == MPI_SUCCESS ? error_from_engine(flushed) : code;
}

struct short_wait {
    const struct window *window;
    int polls;
    int64_t until;
};

static bool is_over(void *argument)
{
    struct short_wait *wait = argument;
    return all_have_posted(wait->window) ||
           (++wait->polls >= POLLS && (!wait->until || progress_clock() > wait->until));
}

/* rma_start() reports a failure that concerns this window. */
static bool posts_come_soon(const struct window *window)
{
    for (int i = window->all_mapped ? POLLS : 1; i > 0; i--) /* there, a post is a store */
        if (all_have_posted(window)) return true;
    /* RMA_CHECK would take a kept operation for part of a later call, so it is worth a longer wait, until one
     * is in vain. */
    static atomic_bool in_vain;
    struct short_wait wait = {window, 0,
                              rma_check_is_on() && !in_vain ? progress_clock() + CHECKED_WAIT_NS : 0};
    (void)rma_wait_until(lifetime_context, "the posts for MPI_Win_start", -1, is_over, &wait);
    if (wait.until && !all_have_posted(window)) in_vain = true;
    return all_have_posted(window);
}

int deferred_start(struct window *window, unsigned flags)
{
    int flavour = window->attribute.flavour;
    bool now = flags || (window->all_mapped &&
                         (flavour == MPI_WIN_FLAVOR_ALLOCATE || flavour == MPI_WIN_FLAVOR_SHARED));
    if (!now) now = posts_come_soon(window);
    if (now) TRY(start_engine(window, flags));
    window_set_targets(window, now ? TARGET_STARTED : TARGET_PENDING);
    return MPI_SUCCESS;
}

int deferred_issue(struct window *window, const struct transfer *transfer, rma_request **request)
{
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&window->deferred.lock);
    if (is_pending(window) && (request || all_have_posted(window))) code = open_targets(window);
    if (code == MPI_SUCCESS)
        code = is_pending(window) ? keep(window, transfer)
                                  : error_from_engine(transfer_issue(window->engine, transfer, request));
    pthread_mutex_unlock(&window->deferred.lock);
    return code;
}

int deferred_finish(struct window *window)
{
    if (LIKELY(!is_pending(window))) return MPI_SUCCESS;
    pthread_mutex_lock(&window->deferred.lock);
    int code = is_pending(window) ? open_targets(window) : MPI_SUCCESS;
    pthread_mutex_unlock(&window->deferred.lock);
    return code;
}
