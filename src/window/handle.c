/* Streams, and closing and freeing windows. */
#include "window/handle.h"

#include "base/sparse.h"
#include "channel/closing.h"
#include "protocol/completion.h"
#include "protocol/epoch.h"
#include "protocol/layout_cache.h"
#include "protocol/lock.h"
#include "protocol/rdma.h"
#include "protocol/service.h"
#include "team/collective.h"

static size_t handle_bytes(int ranks)
{
    return sizeof(rma_win) + (size_t)ranks * sizeof(target *);
}

rma_status handle_create(window *common, rma_win **made)
{
    const group *members = common->exposure.group;
    worker *main_worker = context_main(members->context);
    rma_win *win = sparse_allocate(handle_bytes(members->size));
    if (!win) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window of %d ranks", members->size);
    worker_lock(main_worker);
    *win = (rma_win){.ranks = members->size,
                     .stream = common->handles != NULL,
                     .group = members,
                     .window = common,
                     .context = members->context,
                     .worker = main_worker};
    if (win->stream)
        win->tag = (common->streams_made++ % (UINT64_MAX / EXPOSURE_ID_LIMIT) + 1) * EXPOSURE_ID_LIMIT;
    DL_APPEND(common->handles, win);
    *made = win;
    return worker_leave(main_worker, RMA_OK);
}

rma_status rma_win_stream(rma_win *win, rma_win **stream)
{
    if (!win || !stream) return FAIL(RMA_ERR_ARG, "rma_win_stream: a NULL argument");
    TRY(handle_check(win, 0));
    return handle_create(win->window, stream);
}

static void destroy_targets(rma_win *win)
{
    if (!win->touched) return;
    handle_lock(win);
    for (target *to = win->touched; to; to = to->next) {
        service_forget(to);
        rdma_forget_key(to);
    }
    win->listed = NULL;
    handle_unlock(win, RMA_OK);
    worker_lock(context_main(win->context));
    for (target *to; (to = win->touched); free(to)) {
        win->touched = to->next;
        atomic_store_explicit(&win->targets[to->region.rank], NULL, memory_order_relaxed);
        views_release(&to->region);
        region_release(&to->region);
    }
    worker_unlock(context_main(win->context));
}

static void handle_destroy(rma_win *win)
{
    destroy_targets(win);
    worker_lock(context_main(win->context));
    DL_DELETE(win->window->handles, win);
    worker_unlock(context_main(win->context));
    sparse_free(win, handle_bytes(win->ranks));
}

void window_destroy(window *common)
{
    exposure *own = &common->exposure;
    rma_context *context = own->group->context;
    while (common->handles) handle_destroy(common->handles->prev);
    worker_lock(context_main(context));
    lock_forget_waiters(own);
    exposure_withdraw(own);
    node_unmap_lent(common->base_mapping);
    worker_unlock(context_main(context));
    /* After a failure a survivor's store may still be under way, so the addresses are not used again. */
    if (!group_has_failed(own->group)) {
        heap_free(&context->heap, common->allocation);
        heap_free(&context->heap, own->control);
    } else if (own->flavour == FLAVOUR_CREATED && own->bytes && own->control &&
               own->control->data_rank == own->group->rank) {
        heap_quarantine(&context->heap, own->base);
    }
    rma_team_free(common->team);
    free(common->epoch.ranks);
    free(common->handlers);
    packed_array_free(&common->ids);
    packed_array_free(&common->sizes);
    packed_array_free(&common->notes);
    free(common);
}

void window_drain_failed(window *common)
{
    if (!group_has_failed(common->exposure.group)) return;
    closing_drain_if_failed(common->exposure.group);
    /* No survivor takes what it reads here for a result any more. A shared window's parts are theirs. */
    if (common->exposure.flavour == FLAVOUR_ALLOCATED && common->allocation)
        heap_drop_pages(common->allocation, common->exposure.bytes);
}

/* The handle's last flush. Its targets can then drop the layouts that they have kept for it. */
static rma_status finish(rma_win *win)
{
    if (!win->touched) return group_status(win->group);
    handle_lock(win);
    rma_status status = completion_flush_all(win, NULL);
    for (const target *to = win->touched; to && status == RMA_OK; to = to->next)
        status = layout_cache_shrink(to);
    return handle_unlock(win, status);
}

/* Completes what is outstanding, and waits until no other rank uses the window any more. */
static rma_status quiesce(window *common)
{
    held_error flushed, met;
    flushed.status = met.status = RMA_OK;
    for (rma_win *each = common->handles; each; each = each->next) error_hold(&flushed, finish(each));
    error_hold(&met, team_barrier_at(common->team, common->last_step));
    common->last_step ^= UINT64_C(1) << 62; /* a closed shared window meets once more */
    closing_drain_if_failed(common->exposure.group);
    return error_resume(met.status == RMA_OK ? &flushed : &met);
}

static rma_status check_outside_epochs(const rma_win *win)
{
    if (group_has_failed(win->group)) return RMA_OK;
    TRY(epoch_check_none(win));
    return lock_check_none(win);
}

rma_status rma_win_close(rma_win *win)
{
    TRY(handle_check_own(win, "rma_win_close"));
    window *common = win->window;
    if (common->closed || win->context->forked) return RMA_OK;
    TRY(check_outside_epochs(win));
    rma_status status = quiesce(common);
    common->closed = true;
    /* The other parts may go at any moment, but for those of a shared window. */
    for (rma_win *each = win; each && common->exposure.flavour != FLAVOUR_SHARED; each = each->next)
        destroy_targets(each);
    return status;
}

static rma_status free_stream(rma_win *stream)
{
    held_error flushed = {0};
    error_hold(&flushed, finish(stream));
    closing_drain_if_failed(stream->group);
    channels_push(stream->context);
    handle_destroy(stream);
    return error_resume(&flushed);
}

rma_status rma_win_free(rma_win *win)
{
    if (!win) return FAIL(RMA_ERR_ARG, "rma_win_free: the window is NULL");
    TRY(refuse_in_handler());
    if (win->context->forked) return RMA_OK;
    if (win->stream) return free_stream(win);
    window *common = win->window;
    TRY(check_outside_epochs(win));
    /* Rank 0 holds the parts of a shared window, which their owners may read until they free it. */
    rma_status status =
        !common->closed || common->exposure.flavour == FLAVOUR_SHARED ? quiesce(common) : RMA_OK;
    held_error first;
    first.status = RMA_OK;
    error_hold(&first, status);
    window_drain_failed(common);
    window_destroy(common);
    return error_resume(&first);
}
