/* This process's clock, which says what has happened before what it does next. Its threads share the one.
 * These calls need the session. */
#pragma once

#include "check/shadow.h"

/* The keys of the checker's own mailboxes lie above those of rma_check_release(). */
typedef enum key_kind { KEY_LOCK, KEY_MUTEX, KEY_MEETING, KEY_POST, KEY_COMPLETE, KEY_CALL } key_kind;

static inline uint64_t key_of(key_kind kind, uint64_t value)
{
    return hash_mix(kind, value) | UINT64_C(1) << 63;
}

/* Valid until the clock next moves. */
vclock *order_now(void);

/* The moment that order_tick() will move on to. */
stamp order_next(void);
void order_tick(void);

/* Compares the watched memory of a window, or with NULL of all. */
void order_find_stores(checked_window *only);

/* At a synchronisation of the window, after which MPI_MODE_NOSTORE holds. The stores must have been found. */
void order_forget_stores(checked_window *self);

/* Takes as landed the watched writes that the clock knows to be done. See ledger_settle(). */
void order_settle(bool chance);

/* Makes the clock fit for others to know, and returns it. */
vclock *order_publish(void);

/* Takes in a clock, which may be NULL, and drops it. The stores before that must have been found. */
void order_learn(vclock *clock);

/* Those steps for a mailbox. A negative rank stands for all. */
void order_release(checked_window *self, int rank, uint64_t key);
void order_acquire(checked_window *self, int rank, uint64_t key);

/* For a reader that has just seen the flags in a range. */
void order_read_flags(checked_window *self, int rank, block range);

/* The program may have seen any flag in its own memory, by a load, at any time since it last called. */
void order_poll_flags(void);
