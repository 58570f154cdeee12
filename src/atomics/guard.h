/* The guard of a window part, which keeps kernels away from each other and from atomic instructions.
 *
 * A kernel runs under the locks of the stripes that its bytes fall in. An atomic instruction needs no
 * lock: its thread announces the stripe in a slot and then tests the lock, while a kernel's thread takes
 * the lock and then tests the slots. All four steps are sequentially consistent, so at least one of the
 * two sees the other. Origins announce in different cache lines and only read the lock's, so a
 * contended counter moves no line but its own.
 *
 * The announcement's fence costs as much as the instruction itself. So a stripe that has long seen only
 * atomic instructions becomes unfenced: a thread with a word of its own announces there by a plain store, and
 * the next kernel runs the fence for it, remotely. Each such kernel makes the next time far longer. */
#ifndef ATOMICS_GUARD_H
#define ATOMICS_GUARD_H

#include "base/base.h"

#include <stdatomic.h>

enum {
    GUARD_STRIPES = 16,
    GUARD_SLOTS = 8,
    GUARD_LINE_SHIFT = 6,
    GUARD_SCALE_SHIFT = 64 - 4 - GUARD_LINE_SHIFT,
    GUARD_THREAD_SHIFT = 12, /* thread pointers differ from this bit up */
};

enum {
    STRIPE_FREE,
    STRIPE_WORD,     /* held for one atomic instruction, by a thread without a slot; announcers go on */
    STRIPE_KERNEL,   /* held for plain loads and stores */
    STRIPE_UNFENCED, /* free, and announcements in it may still be on their way to memory */
};

enum {
    SLOT_UNUSED, /* refuses announcements until guard_enrol(), so the fast path need not test for that */
    SLOT_IDLE,
    /* With the stripe's offset among the stripes in its clear bits, which one instruction puts there. */
    SLOT_BUSY = ~((GUARD_STRIPES - 1) * CACHE_LINE),
};

typedef struct guard_stripe {
    _Alignas(CACHE_LINE) atomic_uint state;
    atomic_uint starving; /* someone has waited long, so newcomers stand back; only a hint */
    /* Under the lock: the streaks that have ended here since the last remote fence, and log2 of those needed.
     */
    uint32_t streaks, caution;
} guard_stripe;

typedef struct guard_slot {
    _Alignas(CACHE_LINE) atomic_uint state;
    int left; /* announcements until one goes the slow way, which ends a streak; held through `state` */
    atomic_uint unfenced; /* as `state`, but only the slot's owner writes it */
} guard_slot;

/* Lies in memory that every process that updates the window part has mapped. Starts zeroed. */
typedef struct update_guard {
    guard_slot slots[GUARD_SLOTS];
    guard_stripe stripes[GUARD_STRIPES];
    _Alignas(CACHE_LINE) atomic_uint used; /* a bit for each slot that has ever announced */
    atomic_uint owned;                     /* and for each that has an owner, which it then keeps */
} update_guard;

_Static_assert(CACHE_LINE == 1 << GUARD_LINE_SHIFT && GUARD_STRIPES == 1 << 4,
               "stripes and slots are found by shifting");
_Static_assert(sizeof(update_guard) < 2048, "every part of every window has a guard");

/* One process's view of a window part. Its threads share it. */
typedef struct update_area {
    char *base; /* offset 0; NULL where offsets are addresses */
    update_guard *guard;
    uint32_t salt;  /* added to a thread pointer, it picks a slot */
    uint32_t shift; /* from an offset to its stripe's offset among the stripes */
    uint64_t scale; /* the same as a factor, which leaves that in a product's top bits and needs no special
                       register */
    void *_Atomic owner;   /* the pointer of the one thread that owns a slot through this view, or NULL */
    atomic_uint *unfenced; /* in that slot */
    /* Asked now and then during a long wait for the guard; an error ends the wait and the update.
     * `memo` is 0 when a wait begins, and the function's own until it ends. */
    rma_status (*check)(void *argument, int64_t *memo);
    void *argument;
} update_area;

/* `bytes` is the size of the part, or 0 where offsets are addresses, and the same in every process.
 * `origin` tells the processes apart, as a rank does. */
void update_area_init(update_area *area, void *base, int64_t bytes, update_guard *guard, int origin,
                      rma_status (*check)(void *, int64_t *), void *argument);

/* The waiting halves of the functions below. */
rma_status guard_lock_slowly(const update_area *area, guard_stripe *stripe);
rma_status guard_enter_slowly(const update_area *area, unsigned stripes);

/* Slots and stripes are picked by byte offset, not by index, which saves the fast path two shifts. */
static ALWAYS_INLINE uint32_t guard_stripe_offset(const update_area *area, int64_t offset)
{
    return (uint32_t)((uint64_t)offset >> area->shift) & (GUARD_STRIPES - 1) * CACHE_LINE;
}

static ALWAYS_INLINE guard_stripe *guard_stripe_at(update_guard *guard, uint32_t stripe_offset)
{
    return (guard_stripe *)((char *)guard->stripes + stripe_offset);
}

static ALWAYS_INLINE uint32_t guard_thread(void)
{
    return (uint32_t)(uintptr_t)__builtin_thread_pointer();
}

static ALWAYS_INLINE guard_slot *guard_own_slot(const update_area *area)
{
    uint32_t line = (guard_thread() + area->salt) >> (GUARD_THREAD_SHIFT - GUARD_LINE_SHIFT);
    return (guard_slot *)((char *)area->guard->slots + (line & (GUARD_SLOTS - 1) * CACHE_LINE));
}

/* Pairs with the load of the slot in guard_enter(), and with the next announcement. */
static ALWAYS_INLINE void guard_withdraw(atomic_uint *announcement)
{
    atomic_store_explicit(announcement, SLOT_IDLE, memory_order_release);
}

static ALWAYS_INLINE unsigned guard_state_for(const update_area *area, int64_t busy)
{
    return atomic_load(&((guard_stripe *)((char *)area->guard->stripes + (busy - SLOT_BUSY)))->state);
}

/* Keeps kernels from the aligned word at `offset` until guard_withdraw(). False leaves that to
 * guard_lock_word(). */
static ALWAYS_INLINE bool guard_announce(const update_area *area, int64_t offset, atomic_uint **announcement)
{
    int64_t busy = (int64_t)((uint64_t)offset * area->scale >> GUARD_SCALE_SHIFT) | SLOT_BUSY;
    if (LIKELY(atomic_load_explicit(&area->owner, memory_order_relaxed) == __builtin_thread_pointer())) {
        *announcement = area->unfenced;
        /* A release, since it takes the place of the one in guard_withdraw(). */
        atomic_store_explicit(*announcement, (unsigned)busy, memory_order_release);
        atomic_signal_fence(memory_order_seq_cst); /* pairs with remote_fence() in guard_lock_slowly() */
        if (LIKELY(guard_state_for(area, busy) == STRIPE_UNFENCED)) return true;
        guard_withdraw(*announcement);
    }
    guard_slot *slot = guard_own_slot(area);
    unsigned seen = SLOT_IDLE;
    if (UNLIKELY(!atomic_compare_exchange_strong(&slot->state, &seen, (unsigned)busy))) return false;
    *announcement = &slot->state;
    if (LIKELY(--slot->left >= 0) && LIKELY(guard_state_for(area, busy) != STRIPE_KERNEL)) return true;
    guard_withdraw(*announcement);
    return false;
}

/* Takes a stripe for one atomic instruction, after which the caller stores `next` as its state, with
 * release. It also lets the thread's slot announce from now on. */
rma_status guard_lock_word(const update_area *area, guard_stripe *stripe, unsigned *next);

/* Pairs with the next lock, and with an announcer's load of the lock. */
static ALWAYS_INLINE void guard_unlock(guard_stripe *stripe)
{
    atomic_store_explicit(&stripe->state, STRIPE_FREE, memory_order_release);
}

static ALWAYS_INLINE bool guard_try_lock(guard_stripe *stripe)
{
    unsigned seen = STRIPE_FREE;
    /* The hint is read second so that the line is fetched once, for writing. */
    if (UNLIKELY(!atomic_compare_exchange_strong(&stripe->state, &seen, STRIPE_KERNEL))) return false;
    if (LIKELY(!atomic_load_explicit(&stripe->starving, memory_order_relaxed))) return true;
    guard_unlock(stripe);
    return false;
}

static ALWAYS_INLINE rma_status guard_lock(const update_area *area, guard_stripe *stripe)
{
    return LIKELY(guard_try_lock(stripe)) ? RMA_OK : guard_lock_slowly(area, stripe);
}

/* A bit for each stripe that the offsets from `low` up to `high` > `low` fall in. */
static ALWAYS_INLINE unsigned guard_stripes(const update_area *area, int64_t low, int64_t high)
{
    const unsigned all = (1U << GUARD_STRIPES) - 1;
    uint64_t first = (uint64_t)low >> area->shift >> GUARD_LINE_SHIFT;
    uint64_t more = ((uint64_t)(high - 1) >> area->shift >> GUARD_LINE_SHIFT) - first;
    if (more >= GUARD_STRIPES - 1) return all;
    unsigned bits = ((2U << more) - 1) << first % GUARD_STRIPES;
    return (bits | bits >> GUARD_STRIPES) & all;
}

static ALWAYS_INLINE void guard_leave(const update_area *area, unsigned stripes)
{
    update_guard *guard = area->guard;
    for (; stripes; stripes &= stripes - 1) guard_unlock(&guard->stripes[__builtin_ctz(stripes)]);
}

static ALWAYS_INLINE bool guard_announces(const atomic_uint *announcement, unsigned stripes)
{
    unsigned state = atomic_load(announcement);
    return UNLIKELY(state > SLOT_IDLE) && (stripes >> state / CACHE_LINE % GUARD_STRIPES & 1);
}

/* Whether no atomic instruction is under way in these stripes. */
static ALWAYS_INLINE bool guard_quiet(update_guard *guard, unsigned stripes)
{
    for (unsigned used = atomic_load(&guard->used); used; used &= used - 1) {
        const guard_slot *slot = &guard->slots[__builtin_ctz(used)];
        if (guard_announces(&slot->state, stripes) || guard_announces(&slot->unfenced, stripes)) return false;
    }
    return true;
}

/* Makes the one stripe of a range a kernel's own until guard_unlock(). False if the range has more
 * stripes or that needs a wait. */
static ALWAYS_INLINE bool guard_try_enter(const update_area *area, int64_t low, int64_t high,
                                          guard_stripe **entered)
{
    update_guard *guard = area->guard;
    uint32_t offset = guard_stripe_offset(area, low);
    guard_stripe *stripe = guard_stripe_at(guard, offset);
    if (UNLIKELY((uint64_t)(low ^ (high - 1)) >> area->shift >= CACHE_LINE)) return false;
    if (!guard_try_lock(stripe)) return false;
    *entered = stripe;
    if (LIKELY(guard_quiet(guard, 1U << offset / CACHE_LINE))) return true;
    guard_unlock(stripe);
    return false;
}

/* Makes the stripes a kernel's own until guard_leave(). Holds none after an error. */
static ALWAYS_INLINE rma_status guard_enter(const update_area *area, unsigned stripes)
{
    update_guard *guard = area->guard;
    for (unsigned rest = stripes; rest; rest &= rest - 1) { /* lowest first, so that none wait in a cycle */
        rma_status status = guard_lock(area, &guard->stripes[__builtin_ctz(rest)]);
        if (UNLIKELY(status != RMA_OK)) {
            guard_leave(area, stripes & ~rest);
            return status;
        }
    }
    return LIKELY(guard_quiet(guard, stripes)) ? RMA_OK : guard_enter_slowly(area, stripes);
}

#endif
