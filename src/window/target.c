/* What a handle knows of each target: how to reach it, and what is outstanding there. */
#include "window/staging.h"
#include "window/wire.h"

#include <stdlib.h>

void target_open(target *to)
{
    const window *shared = to->handle->window;
    bool allowed = !shared->failed && !shared->context->monitor;
    bool open = allowed && to->mapped;
    uint64_t bytes = open ? (uint64_t)to->size : 0;
    if (bytes != atomic_load_explicit(&to->open_copy, memory_order_relaxed)) gate_set(to, bytes);

    bool by_message = allowed && to->channel && !to->mapped && !to->own;
    bool dynamic = shared->flavour == FLAVOUR_DYNAMIC;
    uint64_t reach = !by_message ? 0 : dynamic ? INT64_MAX : (uint64_t)to->size;
    bool rdma = by_message && !dynamic &&
                (~to->channel->endpoint->transport->capabilities & (CAP_DIRECT | CAP_REMOTE)) == 0;
    to->send_copy = rdma ? 0 : reach;
    to->send_update = shared->flags & RMA_WIN_NIC_ATOMICS ? 0 : reach;
}

/* update_area.check(): the holder of a stripe may have died. The owner will know, and tell.
 * The caller may hold stripes that a request needs, so this neither serves nor waits for a thread that does.
 */
static rma_status check_owner(void *argument, int64_t *memo)
{
    const target *to = argument;
    waiter wait = target_waiter(to, "another update to leave the memory of");
    wait_report_stall(&wait, memo);
    if (!latch_try(&wait.context->lock)) return team_status(wait.team);
    rma_status status = wait_check(&wait);
    progress_soon(&wait.context->thread); /* to send what gets in touch with the owner */
    return context_leave(wait.context, status);
}

/* Waits until a rank's heap can be mapped. */
static rma_status reach_heap(rma_team *team, int rank, endpoint **source)
{
    TRY(team_endpoint(team, rank, TRANSPORT_SHM, source));
    waiter wait = waiter_for(team, rank, "the shared memory of");
    while (!shm_can_map(*source)) TRY(wait_turn(&wait));
    return RMA_OK;
}

rma_status window_map(rma_team *team, int rank, const heap_place *place, endpoint **held, void **address)
{
    endpoint *source;
    TRY(reach_heap(team, rank, &source));
    TRY(shm_map(source, place, address));
    *held = source;
    return RMA_OK;
}

/* A part that finds no addresses here is reached as private memory is, unless the window is a shared one. */
static rma_status map_part(target *to, int holder, void **base)
{
    const window *shared = to->handle->window;
    rma_status status = window_map(shared->team, holder, &to->data, &to->data_source, base);
    to->mapped = status == RMA_OK;
    return status == RMA_ERR_NO_MEMORY && shared->flavour != FLAVOUR_SHARED ? RMA_OK : status;
}

static rma_status target_map(target *to)
{
    window *shared = to->handle->window;
    rma_team *team = shared->team;
    void *words = shared->control, *base = shared->base;
    if (to->own) {
        to->mapped = shared->flavour != FLAVOUR_DYNAMIC && !shared->kind;
    } else if (team->members[to->rank]->route == TRANSPORT_SHM || shared->flavour == FLAVOUR_SHARED) {
        heap_place place = heap_pooled_place((int64_t)(to->id % HANDLE_TAG));
        TRY(window_map(team, to->rank, &place, &to->control_source, &words));
        const control *block = words;
        to->mapped = block->data_rank >= 0;
        to->data = block->data;
        base = NULL;
        if (block->data_rank == team->rank) /* rank 0 holds all parts of a shared window */
            base = address_at(shared->base, to->data.offset - shared->control->data.offset);
        else if (to->mapped && to->data.length)
            TRY(map_part(to, block->data_rank, &base));
    } else {
        return RMA_OK;
    }
    to->control = words;
    update_area_init(&to->area, base, to->size, &to->control->guard, team->rank, check_owner, to);
    return RMA_OK;
}

void target_destroy(target *to)
{
    gate_set(to, 0);
    target_retire(to);
    reply_forget(to);
    heap_place place = heap_pooled_place((int64_t)(to->id % HANDLE_TAG));
    if (to->key_state == KEY_READY) to->direct->transport->ops->release_key(to->direct, to->key);
    if (to->control_source) shm_unmap(to->control_source, &place);
    if (to->data_source) shm_unmap(to->data_source, &to->data);
    free(to);
}

rma_status target_attach(rma_win *win, int rank, target **found)
{
    if ((*found = win->targets[rank])) return RMA_OK;
    if (win->window->closed) return FAIL(RMA_ERR_SYNC, "the window is closed");
    target *to = malloc(sizeof *to);
    if (!to) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a target");
    *to = (target){.handle = win,
                   .rank = rank,
                   .own = rank == win->window->team->rank,
                   .size = window_size(win->window, rank),
                   .id = column_at(&win->window->ids, (size_t)rank) + win->tag};
    rma_status status = target_map(to);
    /* Mapping may wait, and another thread may have been quicker. */
    if (status != RMA_OK || (*found = win->targets[rank])) {
        target_destroy(to);
        return status;
    }
    target_open(to);
    LL_PREPEND(win->touched, to);
    atomic_store_explicit(&win->targets[rank], to, memory_order_release);
    *found = to;
    return RMA_OK;
}

rma_status target_get_new(rma_win *win, int rank, target **found)
{
    TRY(window_check(win, rank));
    context_lock(win->context);
    return context_leave(win->context, target_attach(win, rank, found));
}

rma_status target_connect(target *to)
{
    if (LIKELY(to->channel)) return RMA_OK;
    channel *opened;
    TRY(team_channel(to->handle->window->team, to->rank, &opened));
    if (!conversation_of(opened)) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a channel");
    to->channel = opened;
    target_open(to);
    return RMA_OK;
}

/* The counts change only under the lock; they are atomic for the flushes that read them without it. */
static void count(_Atomic int *total, int change)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + change,
                          memory_order_release);
}

void target_set_reading(target *to, bool reading)
{
    if (to->reading != reading) count(&to->handle->readers, reading ? 1 : -1);
    to->reading = reading;
}

void target_activate(target *to)
{
    atomic_store_explicit(&to->active, true, memory_order_relaxed);
    DL_APPEND2(to->handle->active, to, active_prev, active_next);
    DL_APPEND2(to->channel->conversation->active, to, peer_prev, peer_next);
    count(&to->handle->actives, 1);
    count(&to->handle->context->windows->actives, 1);
}

void target_retire(target *to)
{
    if (!atomic_load_explicit(&to->active, memory_order_relaxed)) return;
    target_set_reading(to, false);
    atomic_store_explicit(&to->active, false, memory_order_release);
    DL_DELETE2(to->handle->active, to, active_prev, active_next);
    DL_DELETE2(to->channel->conversation->active, to, peer_prev, peer_next);
    count(&to->handle->actives, -1);
    count(&to->handle->context->windows->actives, -1);
}
