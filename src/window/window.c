/* The windows of a context and their handles: the register, queries, failure and the end. */
#include "window/wire.h"

#include "base/sparse.h"

#include <stdlib.h>

enum { POISON = 1 << 30 /* added to a failed handle's counts */ };

window *window_search(windows *all, uint64_t id)
{
    window *found;
    HASH_FIND_WORD(all->by_id, id, found);
    return all->latest = found;
}

static bool receive(channel *from, const record *head, const char *body, int64_t *progress)
{
    if (UNLIKELY(!from->conversation) && !conversation_of(from))
        peer_fail_self(from->context, "no memory for a channel");
    else if (head->kind & RECORD_REPLY)
        reply_receive(from, head, body);
    else
        return serve_request(from, head, body, progress);
    return true;
}

/* Notes what peer_is_settled() waits for. A put's own ticket does not say that it has landed. */
static void abandon_transfers(target *to)
{
    uint64_t ticket = 0;
    if (!to->unflushed || !to->direct->transport->ops->flush(to->direct, &ticket) ||
        ticket < to->remote.direct)
        ticket = to->remote.direct;
    if (ticket > to->direct->abandoned) to->direct->abandoned = ticket;
}

/* Sends every later call down a slow path, which reports the failure, and lets go of the user's buffers. */
static void window_fail(window *shared)
{
    shared->failed = true;
    serve_forget_waiters(shared);
    for (rma_win *win = shared->handles; win; win = win->next) {
        win->actives += POISON;
        win->readers += POISON;
        for (target *to = win->touched; to; to = to->next) {
            if (to->direct) abandon_transfers(to);
            target_open(to);
            target_retire(to);
            reply_forget(to);
        }
    }
}

static void team_failed(rma_context *context)
{
    for (window *shared = context->windows->by_id; shared; shared = shared->hh.next)
        if (!shared->failed && shared->team->dead_rank >= 0) window_fail(shared);
}

static void destroy_all(rma_context *context)
{
    windows *all = context->windows;
    while (all->by_id) window_destroy(all->by_id);
    for (channel *each = context->channels; each; each = each->next) conversation_destroy(each);
    awaited *spare, *next;
    LL_FOREACH_SAFE (all->spare, spare, next) free(spare);
    free(all);
    context->service = NULL;
}

static const service window_service = {receive, serve_lock_waiters, team_failed, destroy_all};

rma_status window_enlist(window *shared)
{
    rma_context *context = shared->context;
    shared->last_step = team_spare_step(shared->team);
    if (!context->windows) context->windows = calloc(1, sizeof(windows));
    if (context->windows) {
        context->service = &window_service;
        HASH_ADD_WORD(context->windows->by_id, id, shared);
    }
    return HASH_ADDED(shared) ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a window");
}

static size_t handle_bytes(int ranks)
{
    return sizeof(rma_win) + (size_t)ranks * sizeof(target *);
}

rma_status handle_create(window *shared, rma_win **made)
{
    int ranks = shared->team->size;
    rma_win *win = sparse_allocate(handle_bytes(ranks));
    if (!win) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window of %d ranks", ranks);
    *win = (rma_win){
        .ranks = ranks, .stream = shared->handles != NULL, .window = shared, .context = shared->context};
    if (win->stream) win->tag = (shared->streams_made++ % (UINT64_MAX / HANDLE_TAG) + 1) * HANDLE_TAG;
    DL_APPEND(shared->handles, win);
    *made = win;
    return RMA_OK;
}

static void handle_forget_targets(rma_win *win)
{
    for (target *to; (to = win->touched);) {
        win->touched = to->next;
        atomic_store_explicit(&win->targets[to->rank], NULL, memory_order_relaxed);
        target_destroy(to);
    }
}

static void handle_destroy(rma_win *win)
{
    handle_forget_targets(win);
    DL_DELETE(win->window->handles, win);
    sparse_free(win, handle_bytes(win->ranks));
}

void window_destroy(window *shared)
{
    rma_context *context = shared->context;
    while (shared->handles) handle_destroy(shared->handles->prev);
    if (HASH_ADDED(shared)) {
        serve_forget_waiters(shared);
        context->windows->latest = NULL;
        HASH_DEL(context->windows->by_id, shared);
    }
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        if (!shared->registered[kind]) continue;
        context->transports[kind]->ops->release_memory(context->transports[kind],
                                                       shared->registered[kind]->memory);
        free(shared->registered[kind]);
    }
    if (shared->base_source) shm_unmap(shared->base_source, &shared->control->data);
    /* After a failure a survivor's store may still be under way, so the addresses are not used again. */
    if (shared->team->dead_rank < 0) {
        heap_free(context_heap(context), shared->allocation);
        heap_free(context_heap(context), shared->control);
    } else if (shared->flavour == FLAVOUR_CREATED && shared->bytes && shared->control &&
               shared->control->data_rank >= 0) {
        heap_condemn(context_heap(context), shared->base);
    }
    intervals_clear(&shared->regions, free);
    intervals_clear(&shared->empty_regions, free);
    team_release(shared->team);
    free(shared->epochs.targets);
    column_free(&shared->ids);
    column_free(&shared->sizes);
    column_free(&shared->notes);
    free(shared);
}

void window_retreat(window *shared)
{
    if (shared->team->dead_rank < 0) return;
    team_settle(shared->team);
    /* No survivor takes what it reads here for a result any more. A shared window's parts are theirs. */
    if (shared->flavour == FLAVOUR_ALLOCATED && shared->allocation)
        heap_drop_pages(shared->allocation, shared->bytes);
}

/* Completes what is outstanding, and for a window waits until no other rank uses it any more. */
static rma_status quiesce(rma_win *win)
{
    held_error flushed = {0}, met = {0};
    for (rma_win *each = win; each; each = win->stream ? NULL : each->next)
        error_hold(&flushed, handle_flush(each));
    if (!win->stream) {
        error_hold(&met, team_barrier_at(win->window->team, win->window->last_step));
        win->window->last_step ^= UINT64_C(1) << 62; /* a closed shared window meets once more */
        window_retreat(win->window);
    } else if (win->window->failed) {
        team_settle(win->window->team);
    }
    waiter wait = {.context = win->context, .what = "another thread's rma_order"};
    while (win->context->windows->ordering) wait_turn(&wait);
    return error_resume(met.status == RMA_OK ? &flushed : &met);
}

static rma_status close_window(rma_win *win)
{
    window *shared = win->window;
    if (shared->closed) return RMA_OK;
    if (!shared->failed) TRY(window_check_closed(win));
    rma_status status = quiesce(win);
    shared->closed = true;
    /* The other parts may go at any moment, but for those of a shared window. */
    for (rma_win *each = win; each && shared->flavour != FLAVOUR_SHARED; each = each->next)
        handle_forget_targets(each);
    return status;
}

rma_status rma_win_close(rma_win *win)
{
    TRY(window_check_own(win, "rma_win_close"));
    context_lock(win->context);
    return context_leave(win->context, close_window(win));
}

static rma_status free_handle(rma_win *win)
{
    const window *shared = win->window;
    if (!win->stream && !shared->failed) TRY(window_check_closed(win));
    /* Rank 0 holds the parts of a shared window, which their owners may read until they free it. */
    rma_status status = !shared->closed || shared->flavour == FLAVOUR_SHARED ? quiesce(win) : RMA_OK;
    if (win->stream)
        handle_destroy(win);
    else
        window_destroy(win->window);
    return status;
}

rma_status rma_win_free(rma_win *win)
{
    if (!win) return FAIL(RMA_ERR_ARG, "rma_win_free: the window is NULL");
    rma_context *context = win->context;
    if (context->forked) return RMA_OK;
    context_lock(context);
    return context_leave_pushing(context, free_handle(win));
}

rma_status window_check(const rma_win *win, int rank)
{
    if (!win) return FAIL(RMA_ERR_ARG, "the window is NULL");
    if (rank < 0 || rank >= win->ranks)
        return FAIL(RMA_ERR_RANK, "rank %d is not in a window of %d ranks", rank, win->ranks);
    return team_status(win->window->team);
}

rma_status rma_win_stream(rma_win *win, rma_win **stream)
{
    if (!win || !stream) return FAIL(RMA_ERR_ARG, "rma_win_stream: a NULL argument");
    context_lock(win->context);
    rma_status status = team_status(win->window->team);
    return context_leave(win->context, status == RMA_OK ? handle_create(win->window, stream) : status);
}

rma_team *rma_win_team(const rma_win *win)
{
    return win ? win->window->team : NULL;
}

uint64_t rma_win_flags(const rma_win *win)
{
    return win ? win->window->flags | (win->window->all_mapped ? RMA_WIN_ALL_MAPPED : 0) : 0;
}

rma_status rma_win_size(const rma_win *win, int rank, int64_t *bytes)
{
    if (!bytes) return FAIL(RMA_ERR_ARG, "rma_win_size: a NULL argument");
    TRY(window_check(win, rank));
    *bytes = window_size(win->window, rank);
    return RMA_OK;
}

rma_status rma_win_note(const rma_win *win, int rank, uint64_t *note)
{
    if (!note) return FAIL(RMA_ERR_ARG, "rma_win_note: a NULL argument");
    TRY(window_check(win, rank));
    *note = column_at(&win->window->notes, (size_t)rank);
    return RMA_OK;
}

rma_status rma_win_route(rma_win *win, int rank, rma_route *route)
{
    static const rma_route routes[TRANSPORT_KINDS] = {RMA_ROUTE_SHM, RMA_ROUTE_UCX, RMA_ROUTE_VERBS};
    target *to;
    if (!route) return FAIL(RMA_ERR_ARG, "rma_win_route: a NULL argument");
    TRY(target_get(win, rank, &to));
    const rma_team *team = win->window->team;
    *route = to->mapped || to->own ? RMA_ROUTE_MAPPED : routes[team->members[rank]->route];
    return RMA_OK;
}

rma_status rma_win_pointer(rma_win *win, int rank, void *base)
{
    target *to;
    if (!base) return FAIL(RMA_ERR_ARG, "rma_win_pointer: a NULL argument");
    TRY(target_get(win, rank, &to));
    if (!to->mapped) return FAIL(RMA_ERR_NOT_MAPPED, "rank %d's part of the window is not mapped here", rank);
    memcpy(base, &to->area.base, sizeof to->area.base);
    return RMA_OK;
}
