/* The guard's set-up and its waits. */
#include "atomics/guard.h"

#include "base/backoff.h"
#include "base/remote_fence.h"

enum {
    LEAST_STRIPE_SHIFT = 16,
    STREAK = 128,
    IDLE_STREAK = 1 << 14, /* of a thread that can get no slot of its own */
    /* After each of a stripe's first remote fences, it takes 16 times as many streaks to risk another. */
    CAUTION_SHIFT = 4,
    MOST_CAUTION = 3 * CAUTION_SHIFT,
    NEVER = 31,          /* the caution after a remote fence was refused, and so took far longer */
    PATIENCE_NS = 20000, /* longer than one piece of a bulk update, and than a starving thread's yield */
};

void update_area_init(update_area *area, void *base, int64_t bytes, update_guard *guard, int origin,
                      rma_status (*check)(void *, int64_t *), void *argument)
{
    uint32_t shift = LEAST_STRIPE_SHIFT;
    while (bytes > 0 && (bytes - 1) >> shift >= GUARD_STRIPES) shift++;
    /* This thread gets the slot that its origin names; the process's other threads fall around it. */
    uint32_t salt = ((uint32_t)origin << GUARD_THREAD_SHIFT) - guard_thread();
    shift -= GUARD_LINE_SHIFT;
    *area = (update_area){base, guard, salt,  shift,   (uint64_t)1 << (GUARD_SCALE_SHIFT - shift),
                          NULL, NULL,  check, argument};
}

/* Kernels scan only the slots that have been through here. */
static void enrol(const update_area *area, guard_slot *slot)
{
    unsigned seen = SLOT_UNUSED;
    if (atomic_load_explicit(&slot->state, memory_order_relaxed) != seen) return;
    /* The bit comes first: whoever announces in the slot is then certain to be scanned. */
    atomic_fetch_or(&area->guard->used, 1U << (slot - area->guard->slots));
    atomic_compare_exchange_strong(&slot->state, &seen, SLOT_IDLE);
}

static rma_status guard_pause(const update_area *area, backoff *pace, int64_t *memo)
{
    return backoff_pause(pace) && area->check ? area->check(area->argument, memo) : RMA_OK;
}

/* A holder that lets go between pieces would take the lock again at once. So a thread that has waited
 * long raises a flag, and others stand back until it has had its turn or they have waited as long. */
static rma_status seize(const update_area *area, guard_stripe *stripe, unsigned state, unsigned *found)
{
    backoff pace = {0};
    int64_t memo = 0;
    bool starving = false;
    for (;;) {
        starving |= pace.waited >= PATIENCE_NS;
        bool flagged = atomic_load_explicit(&stripe->starving, memory_order_relaxed);
        *found = atomic_load_explicit(&stripe->state, memory_order_relaxed);
        if ((starving || !flagged) && (*found == STRIPE_FREE || *found == STRIPE_UNFENCED) &&
            atomic_compare_exchange_strong(&stripe->state, found, state))
            break;
        if (starving && !flagged) {
            atomic_store_explicit(&stripe->starving, 1, memory_order_relaxed);
            pace = (backoff){0}; /* stay awake for the turn just claimed */
        }
        TRY(guard_pause(area, &pace, &memo));
    }
    if (starving) atomic_store_explicit(&stripe->starving, 0, memory_order_relaxed);
    return RMA_OK;
}

rma_status guard_lock_slowly(const update_area *area, guard_stripe *stripe)
{
    unsigned found;
    TRY(seize(area, stripe, STRIPE_KERNEL, &found));
    if (found == STRIPE_FREE) return RMA_OK;
    stripe->streaks = 0;
    if (stripe->caution < MOST_CAUTION) stripe->caution += CAUTION_SHIFT;
    if (!remote_fence()) stripe->caution = NEVER;
    return RMA_OK;
}

/* Whether the thread owns a slot. It takes one if it can, and by choice the one that it announces in. */
static bool own_slot(const update_area *area, ptrdiff_t choice)
{
    update_area *view = (update_area *)area; /* other threads read only `owner` of what changes */
    update_guard *guard = area->guard;
    void *self = __builtin_thread_pointer(), *owner = atomic_load(&view->owner);
    for (ptrdiff_t i = 0; i < GUARD_SLOTS && !owner; i++) {
        ptrdiff_t index = (choice + i) % GUARD_SLOTS;
        unsigned bit = 1U << index;
        if ((atomic_load(&guard->owned) & bit) || (atomic_fetch_or(&guard->owned, bit) & bit)) continue;
        if (!atomic_compare_exchange_strong(&view->owner, &owner, self)) break;
        enrol(area, &guard->slots[index]);
        view->unfenced = &guard->slots[index].unfenced;
        owner = self;
    }
    return owner == self;
}

/* Whether the slot's streak has ended, for a thread that could announce without a fence. */
static bool earns_unfenced(const update_area *area, guard_slot *slot)
{
    unsigned seen = SLOT_IDLE;
    if (!atomic_compare_exchange_strong(&slot->state, &seen, (unsigned)SLOT_BUSY)) return false;
    bool asks = slot->left < 0 && remote_fence_reaches_here();
    bool earns = asks && own_slot(area, slot - area->guard->slots);
    if (slot->left <= 0) slot->left = asks && !earns ? IDLE_STREAK : STREAK;
    guard_withdraw(&slot->state);
    return earns;
}

rma_status guard_lock_word(const update_area *area, guard_stripe *stripe, unsigned *next)
{
    guard_slot *slot = guard_own_slot(area);
    enrol(area, slot);
    bool earned = earns_unfenced(area, slot);
    TRY(seize(area, stripe, STRIPE_WORD, next));
    if (earned && ++stripe->streaks >> stripe->caution) *next = STRIPE_UNFENCED;
    return RMA_OK;
}

rma_status guard_enter_slowly(const update_area *area, unsigned stripes)
{
    backoff pace = {0};
    int64_t memo = 0;
    while (!guard_quiet(area->guard, stripes)) {
        rma_status status = guard_pause(area, &pace, &memo);
        if (status != RMA_OK) {
            guard_leave(area, stripes);
            return status;
        }
    }
    return RMA_OK;
}
