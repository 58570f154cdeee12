/* A lock among a process's threads for short, mostly uncontended holds.
 *
 * A message's round trip takes four of them, and a pthread mutex would be a fifth of its time. This one
 * costs one atomic instruction and no call. */
#ifndef BASE_LATCH_H
#define BASE_LATCH_H

#include "base/base.h"

#include <stdatomic.h>

/* Starts zeroed. */
typedef struct latch {
    _Atomic uint32_t held;
    _Atomic uint32_t waiters;
    _Atomic uint32_t sleeper; /* 1 if one of them needs waking; they sleep on this word */
} latch;

void latch_wait(latch *self);
void latch_wake(latch *self);

static ALWAYS_INLINE bool latch_try(latch *self)
{
    return !atomic_exchange_explicit(&self->held, 1, memory_order_acquire);
}

static inline bool latch_is_wanted(const latch *self)
{
    return atomic_load_explicit(&self->waiters, memory_order_relaxed) != 0;
}

static ALWAYS_INLINE void latch_take(latch *self)
{
    if (UNLIKELY(!latch_try(self))) latch_wait(self);
}

/* No fence lies between the store and the load, so a waiter that is just falling asleep could be missed.
 * It spins between saying so and sleeping, which outlasts any store buffer, and its sleep is bounded. */
static ALWAYS_INLINE void latch_give(latch *self)
{
    atomic_store_explicit(&self->held, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_load_explicit(&self->sleeper, memory_order_relaxed))) latch_wake(self);
}

/* Sleeps while `word` is `value`, for less than a second, until futex_wake() or a signal. */
void futex_sleep(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds);
void futex_wake(_Atomic uint32_t *word, int threads);

#endif
