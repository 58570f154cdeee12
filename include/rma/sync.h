/** @file
 * Completion, ordering, locks and epochs. A window needs only the flushes; the rest is optional.
 */
#ifndef RMA_SYNC_H
#define RMA_SYNC_H

#include <rma/window.h>

RMA_BEGIN_DECLS

/** @name Completion and order
 * @{ */

/** Waits until the handle's operations on `rank` are complete there and here. Returns the first
 * error that the target found since the last flush. */
RMA_API rma_status rma_flush(rma_win *win, int rank);

/** rma_flush() for every rank. Also a full memory fence, for the caller's own loads and stores. */
RMA_API rma_status rma_flush_all(rma_win *win);

/** Waits until the buffers of the handle's operations on `rank` are free and their results are in.
 * Returns the error of the first that has no result. */
RMA_API rma_status rma_flush_local(rma_win *win, int rank);

/** rma_flush_local() for every rank. */
RMA_API rma_status rma_flush_local_all(rma_win *win);

/** At each target, the puts and updates issued so far, in any window of the context, take effect
 * before those issued later. On some routes it must wait for them, but it promises no completion. */
RMA_API rma_status rma_order(rma_context *context);

/** Sends at once the operations that the calling thread has issued and that still wait to share a message.
 * It neither waits nor completes them, and costs next to nothing if there are none. Every call of librma
 * that waits, tests or synchronises does this, but for the local flushes; call it before a wait of your own.
 */
RMA_API void rma_push(rma_context *context);

/** A comparison of unsigned words. */
typedef enum rma_compare { RMA_EQ = 0, RMA_NE, RMA_LT, RMA_LE, RMA_GT, RMA_GE } rma_compare;

/** Waits until `word compare value` holds for the aligned RMA_UINT64 at `offset` in the caller's own part.
 * `seen`, unless NULL, gets the word. This is the other end of rma_put_notify(). */
RMA_API rma_status rma_wait_signal(rma_win *win, int64_t offset, rma_compare compare, uint64_t value,
                                   uint64_t *seen);

/** One condition of rma_wait_signals(): the arguments of rma_wait_signal(). */
typedef struct rma_signal {
    rma_win *win;
    int64_t offset;
    rma_compare compare;
    uint64_t value;
} rma_signal;

/** For a wait without a deadline. */
#define RMA_FOREVER (-1)

/** Waits until any of `count` > 0 conditions holds, in windows of one context, but for no longer than
 * `nanoseconds`. With 0 it is a test, which makes progress once. `index` gets the first that holds, or -1 if
 * the time is up, and `seen`, unless NULL, that word. */
RMA_API rma_status rma_wait_signals(const rma_signal *signals, int count, int64_t nanoseconds, int *index,
                                    uint64_t *seen);

/** For the condition of rma_wait_until(): has a report of `RMA_STALL` say that the wait is for `signal`,
 * whose word now holds `word`. It does nothing else. */
RMA_API void rma_wait_describe(const rma_signal *signal, uint64_t word);

/** @} */

/** @name Locks
 * A lock excludes only other locks, and belongs to the process. A thread's locks are acquired in the order of
 * its calls. One that shared memory reaches is held on return, and any other once a flush of that rank
 * returns. Exclusive locks that have waited for about 10 ms are granted in turn. A shared one may wait behind
 * them, but for no more than 4 s at a time, so it deadlocks only with a holder. Streams have no locks.
 * @{ */

/** How a lock is held. */
typedef enum rma_lock_type { RMA_LOCK_SHARED = 1, RMA_LOCK_EXCLUSIVE } rma_lock_type;

/** Locks a rank's part. RMA_ERR_SYNC if the caller has locked it already, also by rma_lock_all(). */
RMA_API rma_status rma_lock(rma_win *win, int rank, rma_lock_type type);

/** Flushes `rank` and unlocks it, also when the flush returns an error. */
RMA_API rma_status rma_unlock(rma_win *win, int rank);

/** Takes a shared lock on every rank. All are held on return, and none is kept for long while the call waits
 * for another. It asks only rank 0, unless other ranks use exclusive locks on the window; then it asks all.
 */
RMA_API rma_status rma_lock_all(rma_win *win);

/** Flushes every rank and ends rma_lock_all(), also when the flush returns an error. */
RMA_API rma_status rma_unlock_all(rma_win *win);

/** @} */

/** @name Mutexes
 * A mutex is a few words of a window that is not dynamic, so a program can have any number. Ranks get it in
 * the order in which they asked, and each waits on its own memory. It belongs to the process, of which one
 * thread at a time uses it. It completes no operations, so flush what it guards before unlocking.
 * @{ */

/** The place of a mutex. Both words are RMA_UINT32, are aligned, start as 0, and are 0 again while it is
 * free. */
typedef struct rma_mutex {
    rma_win *win;
    int rank;       /**< Its home. */
    int64_t offset; /**< Of the word there that names the last rank in the queue, plus 1. */
    int64_t link; /**< Of a word in the part of every rank that uses it, which is not 0 while that rank holds
                     it. */
} rma_mutex;

/** Waits for the mutex. RMA_ERR_SYNC if the caller has it already. */
RMA_API rma_status rma_mutex_lock(const rma_mutex *mutex);

/** Takes it if it is free, and sets `taken` to whether it was. */
RMA_API rma_status rma_mutex_try_lock(const rma_mutex *mutex, bool *taken);

/** Passes it on. RMA_ERR_SYNC if the caller does not have it. */
RMA_API rma_status rma_mutex_unlock(const rma_mutex *mutex);

/** @} */

/** @name Epochs
 * One thread at a time makes each of these calls on a window.
 * @{ */

/** Returns when every rank has called it and the operations that they issued before are complete.
 * Collective, but it need not be in order with collective calls on the team or on other windows. */
RMA_API rma_status rma_fence(rma_win *win);

/** Flags of rma_post() and rma_start(). */
enum {
    /** The program knows that the post comes before the start. Both sides must say so. */
    RMA_EPOCH_POSTED = 1 << 0
};

/** Begins to expose the caller's part to `count` distinct ranks. Does not wait. */
RMA_API rma_status rma_post(rma_win *win, const int *ranks, int count, unsigned flags);

/** Begins to access `count` distinct ranks. Waits until each has posted to the caller. */
RMA_API rma_status rma_start(rma_win *win, const int *ranks, int count, unsigned flags);

/** Whether each of these ranks has posted to the caller, so that rma_start() would not wait. It makes no
 * progress, and is true for arguments that rma_start() would refuse. */
RMA_API bool rma_start_is_ready(rma_win *win, const int *ranks, int count);

/** Ends rma_start(): completes the operations locally and tells each target after they take effect. */
RMA_API rma_status rma_complete(rma_win *win);

/** Ends rma_post(): waits until each of its ranks has completed. */
RMA_API rma_status rma_post_wait(rma_win *win);

/** Makes progress once, and sets `done` to whether all those ranks have completed. If so, it ends
 * rma_post(). */
RMA_API rma_status rma_post_test(rma_win *win, bool *done);

/** @} */

RMA_END_DECLS

#endif
