/* Stands in for fences, epochs, locks, mutexes and waits. Each releases the clock before the engine's call,
 * or acquires after it. None holds the session while it waits for another rank's program. */
#include "check/synchronisation.h"

#include "check/order.h"
#include "check/promises.h"
#include "check/report.h"
#include "protocol/lock.h"

/* For the calls that streams lack. */
static checked_handle *own_handle(const rma_win *win)
{
    checked_handle *handle = session_checked(win);
    return handle && !win->stream ? handle : NULL;
}

/* Fences */

/* A rank is at most one meeting ahead of another, so two mailboxes do. */
void synchronisation_arrive(checked_handle *handle)
{
    checked_window *self = handle->window;
    IN_SESSION;
    pending_complete(handle, -1, true);
    promise_close(self, PROMISE_OWN_PART);
    order_release(self, 0, key_of(KEY_MEETING, ++self->meetings % 2));
    order_forget_stores(self);
}

void synchronisation_depart(checked_handle *handle)
{
    IN_SESSION;
    order_learn(shadow_collect(handle->window, 0, key_of(KEY_MEETING, handle->window->meetings % 2)));
}

static rma_status checked_fence(rma_win *win)
{
    checked_handle *handle = own_handle(win);
    if (!handle) return rma_fence(win);
    held_error met = {0};
    synchronisation_arrive(handle);
    error_hold(&met, rma_fence(win));
    synchronisation_depart(handle);
    return substitute_status(handle, error_resume(&met));
}

/* Post, start, complete and wait */

static void release_to(checked_window *self, const int *ranks, int count, uint64_t key)
{
    const vclock *clock = order_publish();
    for (int i = 0; ranks && i < count && count <= self->size; i++)
        shadow_deposit(self, ranks[i], key, clock);
    shadow_deliver();
    order_forget_stores(self);
}

static rma_status checked_post(rma_win *win, const int *ranks, int count, unsigned flags)
{
    checked_handle *handle = own_handle(win);
    if (handle) {
        IN_SESSION;
        release_to(handle->window, ranks, count, key_of(KEY_POST, (uint64_t)handle->window->rank));
    }
    return rma_post(win, ranks, count, flags);
}

static rma_status checked_start(rma_win *win, const int *ranks, int count, unsigned flags)
{
    checked_handle *handle = own_handle(win);
    TRY(rma_start(win, ranks, count, flags));
    if (!handle) return RMA_OK;
    IN_SESSION;
    order_find_stores(NULL);
    for (int i = 0; i < count; i++) {
        vclock *posted = shadow_take(handle->window, key_of(KEY_POST, (uint64_t)ranks[i]));
        if ((flags & RMA_EPOCH_POSTED) &&
            !(posted && vclock_knows_all(order_now(), posted->stamps, posted->count)))
            report_here(
                handle->window, false, "asserts that its targets have posted",
                ", but nothing orders the post of rank %d in window \"%s\" before it: MPI_MODE_NOCHECK or "
                "RMA_EPOCH_POSTED is false",
                ranks[i], handle->window->book.name);
        order_learn(posted);
    }
    return RMA_OK;
}

static rma_status checked_complete(rma_win *win)
{
    checked_handle *handle = own_handle(win);
    if (!handle || !win->window->epoch.accessing) return rma_complete(win);
    const int *ranks = win->window->epoch.ranks, count = win->window->epoch.count;
    session_enter();
    for (int i = 0; i < count; i++) pending_complete(handle, ranks[i], true);
    release_to(handle->window, ranks, count, key_of(KEY_COMPLETE, 0));
    session_leave();
    return substitute_status(handle, rma_complete(win));
}

static void end_exposure(const rma_win *win)
{
    checked_handle *handle = own_handle(win);
    if (!handle) return;
    IN_SESSION;
    promise_close(handle->window, PROMISE_OWN_PART);
    order_find_stores(NULL);
    order_learn(shadow_take(handle->window, key_of(KEY_COMPLETE, 0)));
    order_forget_stores(handle->window);
}

static rma_status checked_post_wait(rma_win *win)
{
    TRY(rma_post_wait(win));
    end_exposure(win);
    return RMA_OK;
}

static rma_status checked_post_test(rma_win *win, bool *done)
{
    TRY(rma_post_test(win, done));
    if (*done) end_exposure(win);
    return RMA_OK;
}

/* Locks. One comes after the exclusive ones before it, and an exclusive one also after the shared ones. */

static void begin_locked(const rma_win *win, int rank, use how)
{
    checked_handle *handle = own_handle(win);
    if (!handle) return;
    IN_SESSION;
    order_acquire(handle->window, rank, key_of(KEY_LOCK, USE_EXCLUSIVE));
    if (how == USE_EXCLUSIVE) order_acquire(handle->window, rank, key_of(KEY_LOCK, USE_SHARED));
    promise_open(handle->window, how, rank);
}

static void end_locked(checked_handle *handle, int rank)
{
    IN_SESSION;
    pending_complete(handle, rank, true);
    use how = promise_close(handle->window, rank);
    if (how != USE_GET) order_release(handle->window, rank, key_of(KEY_LOCK, how));
    order_forget_stores(handle->window);
}

/* It waits until the lock is held. */
static rma_status checked_lock(rma_win *win, int rank, rma_lock_type type)
{
    TRY(rma_lock(win, rank, type));
    TRY(lock_await(target_if_known(win, rank)));
    begin_locked(win, rank, type == RMA_LOCK_SHARED ? USE_SHARED : USE_EXCLUSIVE);
    return RMA_OK;
}

static rma_status checked_lock_all(rma_win *win)
{
    TRY(rma_lock_all(win));
    begin_locked(win, -1, USE_SHARED);
    return RMA_OK;
}

static rma_status checked_unlock(rma_win *win, int rank)
{
    checked_handle *handle = own_handle(win);
    if (!handle || rank < 0) return rma_unlock(win, rank);
    end_locked(handle, rank);
    return substitute_status(handle, rma_unlock(win, rank));
}

static rma_status checked_unlock_all(rma_win *win)
{
    checked_handle *handle = own_handle(win);
    if (!handle) return rma_unlock_all(win);
    end_locked(handle, -1);
    return substitute_status(handle, rma_unlock_all(win));
}

/* Mutexes. Their own updates pass unseen, so a watch would take them for stores. */

/* It is NULL for a mutex that the engine will refuse. */
static checked_window *begin_mutex(const rma_mutex *mutex, bool releases)
{
    checked_handle *handle = mutex ? session_checked(mutex->win) : NULL;
    if (!handle || mutex->rank < 0) return NULL;
    IN_SESSION;
    shadow_unwatch(handle->window, handle->window->rank);
    shadow_unwatch(handle->window, mutex->rank);
    pending_send(true); /* which its holder may be waiting for */
    if (releases) order_release(handle->window, mutex->rank, key_of(KEY_MUTEX, (uint64_t)mutex->offset));
    return handle->window;
}

static rma_status take_mutex(const rma_mutex *mutex, bool waits, bool *taken)
{
    checked_window *self = begin_mutex(mutex, false);
    session_pass(true);
    rma_status status = waits ? rma_mutex_lock(mutex) : rma_mutex_try_lock(mutex, taken);
    session_pass(false);
    if (status != RMA_OK || !self || !*taken) return status;
    IN_SESSION;
    order_acquire(self, mutex->rank, key_of(KEY_MUTEX, (uint64_t)mutex->offset));
    return RMA_OK;
}

static rma_status checked_mutex_lock(const rma_mutex *mutex)
{
    return take_mutex(mutex, true, &(bool){true});
}

static rma_status checked_mutex_try_lock(const rma_mutex *mutex, bool *taken)
{
    return take_mutex(mutex, false, taken);
}

static rma_status checked_mutex_unlock(const rma_mutex *mutex)
{
    begin_mutex(mutex, true);
    session_pass(true);
    rma_status status = rma_mutex_unlock(mutex);
    session_pass(false);
    return status;
}

/* Waits. What they wait for may be the answer to a write that is held back. */

static void begin_wait(void)
{
    if (session_passes()) return;
    IN_SESSION;
    pending_send(true);
}

static rma_status checked_wait_signals(const rma_signal *signals, int count, int64_t nanoseconds, int *index,
                                       uint64_t *seen)
{
    begin_wait();
    TRY(rma_wait_signals(signals, count, nanoseconds, index, seen));
    checked_handle *handle = *index < 0 ? NULL : session_checked(signals[*index].win);
    if (!handle) return RMA_OK;
    IN_SESSION;
    int64_t offset = signals[*index].offset;
    order_read_flags(handle->window, handle->window->rank, (block){offset, offset + (int64_t)sizeof *seen});
    return RMA_OK;
}

static rma_status checked_wait_signal(rma_win *win, int64_t offset, rma_compare compare, uint64_t value,
                                      uint64_t *seen)
{
    return checked_wait_signals(&(rma_signal){win, offset, compare, value}, 1, RMA_FOREVER, &(int){0}, seen);
}

/* The shim makes the next two calls for the host's waits, and not for memory. */
static bool waits_for_memory(void)
{
    return thread_caller.name && strncmp(thread_caller.name, "MPI", 3) != 0;
}

static void checked_push(rma_context *context)
{
    if (waits_for_memory()) begin_wait();
    rma_push(context);
}

static rma_status checked_wait_until(rma_context *context, const char *what, int rank, bool (*done)(void *),
                                     void *argument)
{
    if (waits_for_memory()) begin_wait();
    rma_status status = rma_wait_until(context, what, rank, done, argument);
    if (waits_for_memory()) session_note_poll();
    return status;
}

const substitute synchronisation_substitutes[] = {
    SUBSTITUTE(fence),        SUBSTITUTE(post),        SUBSTITUTE(start),
    SUBSTITUTE(complete),     SUBSTITUTE(post_wait),   SUBSTITUTE(post_test),
    SUBSTITUTE(lock),         SUBSTITUTE(lock_all),    SUBSTITUTE(unlock),
    SUBSTITUTE(unlock_all),   SUBSTITUTE(mutex_lock),  SUBSTITUTE(mutex_try_lock),
    SUBSTITUTE(mutex_unlock), SUBSTITUTE(wait_signal), SUBSTITUTE(wait_signals),
    SUBSTITUTE(wait_until),   SUBSTITUTE(push),        {0}};
