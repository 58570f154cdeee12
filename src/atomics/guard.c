/* The guard's set-up and its waits. */
#include "atomics/guard.h"

#include "base/backoff.h"

enum {
    LEAST_STRIPE_SHIFT = 16,
    PATIENCE_NS = 20000, /* longer than one piece of a bulk update, and than a starving thread's yield */
};

void update_area_init(update_area *area, void *base, int64_t bytes, update_guard *guard, int origin,
                      rma_status (*check)(void *, int64_t *), void *argument)
{
    uint32_t shift = LEAST_STRIPE_SHIFT;
    while (bytes > 0 && (bytes - 1) >> shift >= GUARD_STRIPES) shift++;
    /* This thread gets the slot that its origin names; the process's other threads fall around it. */
    uint32_t salt = ((uint32_t)origin << GUARD_THREAD_SHIFT) - guard_thread();
    *area = (update_area){base, guard, salt, shift - GUARD_LINE_SHIFT, check, argument};
}

void guard_enrol(const update_area *area)
{
    guard_slot *slot = guard_own_slot(area);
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
rma_status guard_lock_slowly(const update_area *area, guard_stripe *stripe, unsigned state)
{
    backoff pace = {0};
    int64_t memo = 0;
    bool starving = false;
    for (;;) {
        starving |= pace.waited >= PATIENCE_NS;
        bool flagged = atomic_load_explicit(&stripe->starving, memory_order_relaxed);
        if ((starving || !flagged) &&
            atomic_load_explicit(&stripe->state, memory_order_relaxed) == STRIPE_FREE &&
            guard_seize(stripe, state))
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
