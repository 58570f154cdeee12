/** @file
 * What a runtime tells the checker of `RMA_CHECK=on`, beyond what that sees in librma's own calls. A program
 * needs these only if it synchronises by other means, such as sockets. While the checker is off they do
 * nothing.
 */
#ifndef RMA_CHECK_H
#define RMA_CHECK_H

#include <rma/window.h>

RMA_BEGIN_DECLS

/** Whether the checker is on. */
RMA_API bool rma_check_is_on(void);

/** Leaves word of all that the process has done or learnt of under `key`, which is below 2^63, at `rank` of
 * any window. Call it before sending a message. */
RMA_API void rma_check_release(rma_win *win, int rank, uint64_t key);

/** What the process does from now on comes after all releases so far under `key` at `rank`. Call it after
 * receiving that message. */
RMA_API void rma_check_acquire(rma_win *win, int rank, uint64_t key);

/** The process is about to load a word of its own that other ranks set, or has just done so. What it does
 * next comes after the writes of a word or so that have reached it by then. */
RMA_API void rma_check_poll(void);

/** What a program has promised. Values never change; new ones are added at the end. */
typedef enum rma_promise {
    RMA_PROMISE_COMPLETE = 0, /**< No operation of the handle's is outstanding now. */
    RMA_PROMISE_NO_STORE,     /**< It has not stored to its part since the window's last fence or epoch. */
    RMA_PROMISE_NO_PUT,    /**< None writes to its part in the epoch of the latest fence or the next post. */
    RMA_PROMISE_ATOMIC,    /**< Its own stores to its part are atomic, and meant to meet others' updates. */
    RMA_PROMISE_SHARED,    /**< From now on it acts as if it held a shared lock, without taking one. */
    RMA_PROMISE_EXCLUSIVE, /**< The same for an exclusive lock. */
    RMA_PROMISE_UNLOCKED   /**< It has ceased to. */
} rma_promise;

/** Has the checker report the promise if it proves false. The last three concern `rank`, or every rank if
 * that is negative. `call` is a string literal that names the program's call, such as "MPI_Win_fence". */
RMA_API void rma_check_promise(rma_win *win, rma_promise promise, int rank, const char *call);

/** Reports that the program's current call `does` something, as in "uses a freed window". Unless it is a
 * `fault`, it is a warning, which does not fail the job. `win` may be NULL. */
RMA_API void rma_check_report(rma_win *win, bool fault, const char *does);

/** For a call that a runtime hands out by address: returns a function that does what `function` does, under
 * `name` in reports, profiles and traces. That is `function` itself unless a setting asks for those. */
RMA_API void *rma_check_name_call(const char *name, void *function);

RMA_END_DECLS

#endif
