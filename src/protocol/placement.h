/* Which worker a handle sends through.
 *
 * Every handle starts on the main worker, so a program whose threads do not compete pays for no other. When
 * two threads send through that worker in turn, each on a handle of its own, the later one's handle moves to
 * a worker of that thread's, once, at a moment when it has nothing outstanding. */
#pragma once

#include "protocol/wire.h"

/* With the handle's lock held, before it sends: whether it should stay where it is. */
static ALWAYS_INLINE bool placement_holds(worker *held, const rma_win *win)
{
    per_worker *state = per_worker_of(held);
    if (UNLIKELY(state->sender != this_thread() && state->sender_handle != win && state->sender &&
                 !win->placed))
        return false;
    state->sender = this_thread();
    state->sender_handle = win;
    return true;
}

worker *placement_reconsider(rma_win *win);

/* handle_lock(), for a call that will send. */
static ALWAYS_INLINE worker *handle_lock_to_send(rma_win *win)
{
    worker *held = handle_lock(win);
    return LIKELY(placement_holds(held, win)) ? held : placement_reconsider(win);
}
