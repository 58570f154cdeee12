/* The origin's side of window locks. One that this process can reach it takes itself. Any other is
 * asked for with the first access, and small operations and the unlock ride along, so that a short epoch
 * takes one round trip. */
#include "window/wire.h"

enum { RIDER_BYTES_MAX = 32 << 10 /* that a target may have to keep until the lock is free */ };

static lock_state state_of(const target *to)
{
    return atomic_load_explicit(&to->lock, memory_order_acquire);
}

static void set_state(target *to, lock_state state)
{
    atomic_store_explicit(&to->lock, state, memory_order_release);
}

void lock_granted(target *to)
{
    set_state(to, LOCK_HELD);
    target_open(to);
}

static NOINLINE rma_status take(target *to, lock_mode mode, rma_status (*turn)(waiter *))
{
    lock_claim claim = {.mode = mode};
    waiter wait = target_waiter(to, "the lock on");
    wait.stores_only = to->handle->window->all_mapped;
    while (!lock_word_try(&to->control->lock, &claim)) TRY(turn(&wait));
    return RMA_OK;
}

static rma_status ask(target *to)
{
    /* Until the request is written, which may wait, other threads must neither ask too nor ride. */
    set_state(to, LOCK_REQUESTED);
    to->rider_bytes = RIDER_BYTES_MAX;
    rma_status status =
        to->control
            ? take(to, to->lock_mode, wait_turn)
            : send_control(to, (record){.kind = WIRE_LOCK, .op = (uint8_t)to->lock_mode}, 0, AWAIT_GRANT);
    if (status != RMA_OK)
        set_state(to, LOCK_DEFERRED);
    else if (to->control)
        lock_granted(to);
    else
        to->rider_bytes = 0;
    return status;
}

rma_status lock_before_access(target *to, int64_t rider_bytes)
{
    waiter wait = target_waiter(to, "the lock on");
    while (state_of(to) >= LOCK_DEFERRED) {
        if (state_of(to) == LOCK_DEFERRED) {
            TRY(ask(to));
        } else if (rider_bytes && to->rider_bytes + rider_bytes <= RIDER_BYTES_MAX) {
            to->rider_bytes += rider_bytes;
            break;
        } else {
            TRY(wait_turn(&wait));
        }
    }
    return RMA_OK;
}

rma_status rma_lock(rma_win *win, int rank, rma_lock_type type)
{
    target *to;
    TRY(window_check_own(win, "rma_lock"));
    if (UNLIKELY(type != RMA_LOCK_SHARED && type != RMA_LOCK_EXCLUSIVE))
        return FAIL(RMA_ERR_ARG, "%d is no type of lock", (int)type);
    TRY(target_get(win, rank, &to));
    if (UNLIKELY(state_of(to) != LOCK_NONE)) return FAIL(RMA_ERR_SYNC, "rank %d is locked already", rank);
    lock_mode mode = to->lock_mode = type == RMA_LOCK_EXCLUSIVE ? LOCK_EXCLUSIVE : LOCK_SHARED;
    if (to->control && UNLIKELY(!lock_word_take_unless_queue(&to->control->lock, mode)))
        TRY(take(to, mode, wait_turn_unlocked));
    set_state(to, to->control ? LOCK_HELD : LOCK_DEFERRED);
    return RMA_OK;
}

/* The first half of an unlock by message: sends it, behind the operations. */
static rma_status send_unlock(target *to)
{
    if (to->control || state_of(to) == LOCK_DEFERRED || state_of(to) == LOCK_NONE) return RMA_OK;
    if (state_of(to) == LOCK_HELD) TRY(target_order_before_message(to));
    TRY(send_control(to, (record){.kind = WIRE_UNLOCK, .op = (uint8_t)to->lock_mode}, 0, AWAIT_DATA));
    channel_ask(to->channel, to->remote.message);
    return RMA_OK;
}

/* The second half, after the flush. */
static void release(target *to)
{
    if (to->control && state_of(to) == LOCK_HELD) lock_word_release(&to->control->lock, to->lock_mode);
    set_state(to, LOCK_NONE);
}

static NOINLINE rma_status unlock_slowly(target *to)
{
    rma_context *context = to->handle->context;
    context_lock(context);
    rma_status status = send_unlock(to);
    if (status == RMA_OK) status = target_flush(to);
    release(to);
    return context_leave(context, status);
}

rma_status rma_unlock(rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    if (UNLIKELY(!to || state_of(to) == LOCK_NONE || to->lock_mode == LOCK_PASSING)) {
        TRY(window_check_own(win, "rma_unlock"));
        TRY(window_check(win, rank));
        return FAIL(RMA_ERR_SYNC, "rank %d is not locked by rma_lock", rank);
    }
    if (to->control && !atomic_load_explicit(&to->active, memory_order_acquire))
        release(to);
    else
        TRY(unlock_slowly(to));
    return team_status(win->window->team);
}

static rma_status check_unlocked(const rma_win *win)
{
    if (win->locked_all) return FAIL(RMA_ERR_SYNC, "all ranks are still locked");
    for (const target *to = win->touched; to; to = to->next)
        if (state_of(to) != LOCK_NONE) return FAIL(RMA_ERR_SYNC, "rank %d is still locked", to->rank);
    return RMA_OK;
}

rma_status window_check_closed(const rma_win *win)
{
    const epochs *open = &win->window->epochs;
    if (open->exposing || open->accessing)
        return FAIL(RMA_ERR_SYNC, "an epoch of rma_%s is still open", open->exposing ? "post" : "start");
    return check_unlocked(win);
}

static rma_status unlock_all(rma_win *win)
{
    rma_status status = RMA_OK;
    for (target *to = win->touched; to && status == RMA_OK; to = to->next) status = send_unlock(to);
    if (status == RMA_OK) status = handle_flush(win);
    win->locked_all = false;
    for (target *to = win->touched; to; to = to->next) {
        release(to);
        target_open(to);
    }
    return status;
}

static int compare_ranks(const target *a, const target *b)
{
    return a->rank - b->rank;
}

static rma_status lock_all(rma_win *win)
{
    target *own;
    TRY(team_status(win->window->team));
    TRY(check_unlocked(win));
    TRY(target_attach(win, win->window->team->rank, &own));
    /* In rank order, as a rank that holds several exclusive locks is likely to take them. */
    LL_SORT(win->touched, compare_ranks);
    win->locked_all = true;
    for (target *to = win->touched; to; to = to->next) {
        to->lock_mode = LOCK_PASSING;
        set_state(to, LOCK_DEFERRED);
    }
    for (target *to = win->touched; to; to = to->next) {
        rma_status status = to->mapped || to == own ? lock_before_access(to, 0) : RMA_OK;
        if (status == RMA_OK) continue;
        unlock_all(win);
        return status;
    }
    return RMA_OK;
}

rma_status rma_lock_all(rma_win *win)
{
    TRY(window_check_own(win, "rma_lock_all"));
    context_lock(win->context);
    return context_leave(win->context, lock_all(win));
}

rma_status rma_unlock_all(rma_win *win)
{
    TRY(window_check_own(win, "rma_unlock_all"));
    full_fence();
    context_lock(win->context);
    return context_leave(win->context, win->locked_all
                                           ? unlock_all(win)
                                           : FAIL(RMA_ERR_SYNC, "rma_unlock_all without rma_lock_all"));
}
