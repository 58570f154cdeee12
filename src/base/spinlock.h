/* A lock among a process's threads for short, mostly uncontended holds.
 *
 * A mutex's release is an atomic instruction, which waits for the holder's stores to a peer's cache lines.
 * That would be a fifth of a small operation's time. This release is a plain store, so it wakes nobody: a
 * waiter spins briefly and then sleeps on a timer. */
#pragma once

#include "base/base.h"

/* Starts zeroed. */
typedef struct spinlock {
    atomic_bool held;
} spinlock;

static ALWAYS_INLINE bool spinlock_try(spinlock *self)
{
    return !atomic_exchange_explicit(&self->held, true, memory_order_acquire);
}

void spinlock_wait(spinlock *self);

static ALWAYS_INLINE void spinlock_take(spinlock *self)
{
    if (UNLIKELY(!spinlock_try(self))) spinlock_wait(self);
}

static ALWAYS_INLINE void spinlock_release(spinlock *self)
{
    atomic_store_explicit(&self->held, false, memory_order_release);
}
