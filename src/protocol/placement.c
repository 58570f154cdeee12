/* Moves a handle to another worker. */
#include "protocol/placement.h"

#include "channel/pool.h"
#include "protocol/completion.h"
#include "protocol/order.h"
#include "protocol/rdma.h"

static bool is_idle(const rma_win *win)
{
    for (target *to = win->listed; to; to = to->work.next_listed) {
        completion_retire_if_idle(to);
        if (target_is_active(to)) return false;
    }
    return win->users == 1;
}

/* Its targets connect again on first use. Their locks stay held, since any channel may release one. */
static void disconnect(rma_win *win)
{
    for (target *to = win->touched; to; to = to->next) {
        rdma_forget_key(to);
        to->channel = NULL;
        to->work.remote = to->work.local = (sequence){0, 0};
        to->nic.sequence = 0;
        target_set_small_limits(to);
    }
}

/* Called and returns with the handle's lock held. */
worker *placement_reconsider(rma_win *win)
{
    worker *old = handle_worker(win);
    assert(old->index == 0);
    if (!is_idle(win)) {
        per_worker_of(old)->sender = this_thread();
        per_worker_of(old)->sender_handle = win;
        return old;
    }
    handle_unlock(win, RMA_OK);
    worker *own = pool_worker_for_thread(win->context, team_transports(win->window->team));
    worker *held = handle_lock(win);
    win->placed |= !own;
    if (win->placed || !is_idle(win) || !order_allow_other_workers(win->context)) return held;
    disconnect(win);
    win->placed = true;
    win->users--;
    atomic_store_explicit(&win->worker, own, memory_order_release);
    worker_unlock(held);
    return handle_lock(win);
}
