/* Completion and order. */
#include "window/staging.h"
#include "window/wire.h"

#include <stdlib.h>

_Thread_local bool stores_unfenced __attribute__((tls_model("initial-exec")));

static bool has_reached(const target *to, tickets goal)
{
    return tickets_reached(goal, to->channel, to->direct);
}

/* Riders may wait at the target after their acknowledgement; the grant follows them. */
static ALWAYS_INLINE rma_status await(target *to, tickets goal, bool grant)
{
    if (goal.message) channel_ask(to->channel, goal.message);
    waiter wait = target_waiter(to, to->lock == LOCK_REQUESTED ? "the lock on" : "operations to complete on");
    while (!has_reached(to, goal) || (grant && to->lock == LOCK_REQUESTED)) TRY(wait_turn(&wait));
    /* A failure drops the results that were still to come, so completion proves nothing then. */
    return team_status(wait.team);
}

static rma_status begin_direct_flush(target *to)
{
    waiter wait = target_waiter(to, "room to flush");
    uint64_t ticket;
    while (to->unflushed) {
        if (to->direct->transport->ops->flush(to->direct, &ticket)) {
            to->unflushed = false;
            target_note(to, (tickets){0, ticket}, (tickets){0, 0});
        } else {
            TRY(wait_turn(&wait));
        }
    }
    return RMA_OK;
}

/* The two that only ask let a flush of many targets take one round trip. */

static rma_status ask_local(target *to)
{
    if (to->reading) channel_ask(to->channel, to->local.message);
    return RMA_OK;
}

static rma_status ask_remote(target *to)
{
    channel_ask(to->channel, to->remote.message);
    return begin_direct_flush(to);
}

rma_status target_complete_local(target *to)
{
    if (!to->reading) return team_status(to->handle->window->team);
    TRY(await(to, to->local, true));
    if (has_reached(to, to->local) && to->lock != LOCK_REQUESTED && !reply_has_error(to->channel, to->id))
        target_set_reading(to, false);
    return RMA_OK;
}

/* A read that was refused has no result, so this reports it. */
static rma_status flush_local(target *to)
{
    TRY(target_complete_local(to));
    return to->reading ? reply_take_error(to->channel, to->id, to->rank, 0, POSITION_OF_WRITES) : RMA_OK;
}

/* Other threads may have issued more while this one waited. */
void target_retire_if_idle(target *to)
{
    if (has_reached(to, to->remote) && !to->unflushed && to->lock != LOCK_REQUESTED &&
        !reply_has_error(to->channel, to->id))
        target_retire(to);
}

rma_status target_complete(target *to)
{
    if (!to->active) return team_status(to->handle->window->team);
    if (to->unflushed) TRY(begin_direct_flush(to));
    TRY(await(to, to->remote, true));
    target_retire_if_idle(to);
    return RMA_OK;
}

rma_status target_flush(target *to)
{
    TRY(target_complete(to));
    if (!to->active) return RMA_OK;
    rma_status status = reply_take_error(to->channel, to->id, to->rank, 0, UINT64_MAX);
    target_retire_if_idle(to);
    return status;
}

rma_status target_order_before_message(target *to)
{
    if (!to->active) return RMA_OK;
    TRY(begin_direct_flush(to));
    if (to->lock == LOCK_REQUESTED) channel_send(to->channel);
    return await(to, (tickets){0, to->remote.direct}, true);
}

typedef rma_status (*target_step)(target *to);

/* A copy of a list of targets, since other threads change the list while this one waits. */
typedef struct snapshot {
    target **targets;
    size_t count, capacity;
    target *few[16];
} snapshot;

static bool snapshot_add(snapshot *list, target *to)
{
    if (!list->targets) {
        list->targets = list->few;
        list->capacity = LENGTH(list->few);
    }
    if (list->count == list->capacity) {
        target **more = reallocarray(list->targets == list->few ? NULL : list->targets, 2 * list->capacity,
                                     sizeof(target *));
        if (!more) return false;
        if (list->targets == list->few) memcpy(more, list->few, sizeof list->few);
        list->targets = more;
        list->capacity *= 2;
    }
    list->targets[list->count++] = to;
    return true;
}

/* Asks every target, waits for every target and frees the snapshot. Returns the first error. */
static rma_status snapshot_run(snapshot *list, bool whole, target_step ask, target_step finish)
{
    held_error first;
    first.status = RMA_OK; /* its text is too long to clear on every flush */
    if (!whole) error_hold(&first, FAIL(RMA_ERR_NO_MEMORY, "no memory to list the targets to flush"));
    for (size_t i = 0; i < list->count && list->count > 1 && ask && first.status == RMA_OK; i++)
        error_hold(&first, ask(list->targets[i]));
    bool asked = first.status == RMA_OK;
    for (size_t i = 0; i < list->count && asked; i++) error_hold(&first, finish(list->targets[i]));
    if (list->targets != list->few) free(list->targets);
    return error_resume(&first);
}

static rma_status for_active(rma_win *win, target_step ask, target_step finish)
{
    TRY(team_status(win->window->team));
    snapshot list;
    list.targets = NULL;
    list.count = 0;
    bool whole = true;
    for (target *to = win->active; to && whole; to = to->active_next) whole = snapshot_add(&list, to);
    rma_status status = snapshot_run(&list, whole, ask, finish);
    /* An unlock, a fence or a free goes on after an error, and others would take that for completion. */
    return LIKELY(whole) ? status : team_desert(win->window->team, status);
}

rma_status handle_flush(rma_win *win)
{
    return for_active(win, ask_remote, target_flush);
}

static ALWAYS_INLINE target *active_target(const rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    return to && atomic_load_explicit(&to->active, memory_order_acquire) ? to : NULL;
}

static NOINLINE rma_status flush_one(rma_win *win, int rank)
{
    target *to = active_target(win, rank);
    if (to) {
        context_lock(win->context);
        return context_leave_pushing(win->context, target_flush(to));
    }
    if (win) context_push(win->context);
    return window_check(win, rank);
}

static NOINLINE rma_status flush_every(rma_win *win)
{
    TRY(window_check(win, 0));
    context_lock(win->context);
    return context_leave_pushing(win->context, handle_flush(win));
}

/* The local flushes push nothing. Blocking puts are built on them, and those must go on sharing messages. */
static NOINLINE rma_status flush_one_locally(rma_win *win, int rank)
{
    target *to = active_target(win, rank);
    if (!to) return window_check(win, rank);
    context_lock(win->context);
    return context_leave(win->context, flush_local(to));
}

static NOINLINE rma_status flush_every_locally(rma_win *win)
{
    TRY(window_check(win, 0));
    context_lock(win->context);
    return context_leave(win->context, for_active(win, ask_local, flush_local));
}

static ALWAYS_INLINE bool is_zero(const _Atomic int *count)
{
    return atomic_load_explicit(count, memory_order_acquire) == 0;
}

/* Only x86 keeps every order but that of a store before a later load. */
static ALWAYS_INLINE void fence_stores(void)
{
#if defined(__x86_64__)
    if (!stores_unfenced) return;
    stores_unfenced = false;
#endif
    full_fence();
}

rma_status rma_flush(rma_win *win, int rank)
{
    fence_stores();
    if (LIKELY(win && (unsigned)rank < (unsigned)win->ranks && is_zero(&win->actives) && !channel_buffering))
        return RMA_OK;
    return flush_one(win, rank);
}

rma_status rma_flush_all(rma_win *win)
{
    full_fence();
    if (LIKELY(win && is_zero(&win->actives) && !channel_buffering)) return RMA_OK;
    return flush_every(win);
}

/* Keeps later loads behind those of a get from mapped memory. Pairs with the writer's flush. */
static ALWAYS_INLINE void fence_loads(void)
{
    atomic_thread_fence(memory_order_acquire);
}

rma_status rma_flush_local(rma_win *win, int rank)
{
    fence_loads();
    if (LIKELY(win && (unsigned)rank < (unsigned)win->ranks && is_zero(&win->readers))) return RMA_OK;
    return flush_one_locally(win, rank);
}

rma_status rma_flush_local_all(rma_win *win)
{
    fence_loads();
    if (LIKELY(win && is_zero(&win->readers))) return RMA_OK;
    return flush_every_locally(win);
}

/* Order concerns every handle's targets, so other threads must not free those handles meanwhile. */
static rma_status order_targets(windows *all, snapshot *list, bool whole, bool next_is_message)
{
    all->ordering++;
    rma_status status = next_is_message
                            ? snapshot_run(list, whole, begin_direct_flush, target_order_before_message)
                            : snapshot_run(list, whole, ask_remote, target_complete);
    all->ordering--;
    return status;
}

static bool snapshot_add_peer(snapshot *list, const channel *with, bool all_of_them)
{
    for (target *to = with && with->conversation ? with->conversation->active : NULL; to; to = to->peer_next)
        if ((all_of_them || to->lock == LOCK_REQUESTED) && !snapshot_add(list, to)) return false;
    return true;
}

rma_status order_peer(rma_context *context, const peer *other, bool next_is_message)
{
    snapshot list = {0};
    bool whole = snapshot_add_peer(&list, other->channel, true);
    return order_targets(context->windows, &list, whole, next_is_message);
}

/* Whether anything but its channel can reach a peer's memory. */
static bool has_other_routes(const channel *with)
{
    return with->peer->by[TRANSPORT_SHM].endpoint || (with->endpoint->transport->capabilities & CAP_DIRECT);
}

rma_status rma_order(rma_context *context)
{
    if (!context) return FAIL(RMA_ERR_ARG, "rma_order: the context is NULL");
    atomic_thread_fence(memory_order_release); /* pairs with a reader's acquire after it sees a later put */
    windows *all = context->windows;
    if (!all || is_zero(&all->actives)) return RMA_OK;
    snapshot list = {0};
    bool whole = true;
    context_lock(context);
    for (const channel *each = context->channels; each && whole; each = each->next)
        whole = snapshot_add_peer(&list, each, has_other_routes(each));
    return context_leave(context, order_targets(all, &list, whole, false));
}

typedef struct signal_test {
    const _Atomic uint64_t *word;
    rma_compare compare;
    uint64_t value, seen;
} signal_test;

static bool signal_holds(signal_test *test)
{
    test->seen = atomic_load_explicit(test->word, memory_order_acquire);
    switch (test->compare) {
    case RMA_EQ: return test->seen == test->value;
    case RMA_NE: return test->seen != test->value;
    case RMA_LT: return test->seen < test->value;
    case RMA_LE: return test->seen <= test->value;
    case RMA_GT: return test->seen > test->value;
    default: return test->seen >= test->value;
    }
}

rma_status rma_wait_signal(rma_win *win, int64_t offset, rma_compare compare, uint64_t value, uint64_t *seen)
{
    TRY(window_check(win, 0));
    window *shared = win->window;
    operation what = {0};
    TRY(operation_place(&what, offset, 1, &layout_elements[RMA_UINT64], &what.bytes));
    if (shared->flavour == FLAVOUR_DYNAMIC) {
        context_lock(win->context);
        TRY(context_leave(win->context, dynamic_check(shared, &what, 0, what.bytes)));
    } else {
        TRY(operation_check_range(&what, shared->team->rank, shared->bytes));
    }
    const void *word = address_at(shared->base, offset);
    if ((uintptr_t)word % sizeof value)
        return FAIL(RMA_ERR_ARG, "the signal at offset %" PRId64 " is not aligned to 8 bytes", offset);
    if ((unsigned)compare > RMA_GE) return FAIL(RMA_ERR_ARG, "%d is no comparison", (int)compare);

    memory_kind kind = memory_has_driver() ? memory_region_at(word).kind : MEMORY_HOST;
    _Atomic uint64_t staged;
    signal_test test = {kind ? &staged : word, compare, value, 0};
    waiter wait = {.context = win->context,
                   .what = "a signal from any rank",
                   .team = shared->team,
                   .stores_only = shared->all_mapped};
    context_push(win->context);
    for (;;) {
        if (UNLIKELY(kind)) TRY(staging_pack(&(side){.address = address_at(word, 0)}, kind, 0, &staged, 8));
        if (signal_holds(&test)) break;
        TRY(wait_turn_unlocked(&wait));
    }
    if (seen) *seen = test.seen;
    return RMA_OK;
}
