/* The accumulate lock's set-up, and its writers. */
#include "atomics/acc_lock.h"

#include "base/backoff.h"
#include "base/remote_fence.h"

enum {
    LEAST_STRIPE_SHIFT = 16,
    PATIENCE_NS = 20000, /* longer than one piece of a bulk update, and than a starving thread's yield */
};

void update_area_init(update_area *area, void *base, int64_t bytes, acc_lock *lock, int origin,
                      rma_status (*check)(void *, int64_t *), void *argument)
{
    uint32_t shift = LEAST_STRIPE_SHIFT;
    while (bytes > 0 && (bytes - 1) >> shift >= ACC_STRIPES) shift++;
    /* This thread gets the slot that its origin names; the process's other threads fall around it. */
    uint32_t salt =
        ((uint32_t)origin << THREAD_POINTER_SHIFT) - (uint32_t)(uintptr_t)__builtin_thread_pointer();
    *area = (update_area){base, lock, salt, shift, NULL, NULL, check, argument};
}

void acc_enrol(acc_lock *lock, reader_slot *slot)
{
    if (atomic_load_explicit(&slot->state, memory_order_relaxed) != SLOT_UNUSED) return;
    /* The bit comes first: whoever takes the slot is then certain to be seen. */
    atomic_fetch_or(&lock->enrolled, 1U << (slot - lock->slots));
    atomic_compare_exchange_strong(&slot->state, &(unsigned){SLOT_UNUSED}, SLOT_IDLE);
}

static rma_status pause_and_check(const update_area *area, backoff *pace, int64_t *memo)
{
    return backoff_pause(pace) && area->check ? area->check(area->argument, memo) : RMA_OK;
}

/* A holder that lets go between pieces would take the lock again at once. So a thread that has waited
 * long raises a flag, and others stand back until it has had its turn or they have waited as long. */
static rma_status take_stripe(const update_area *area, acc_stripe *stripe, unsigned state)
{
    backoff pace = {0};
    int64_t memo = 0;
    bool starving = false;
    unsigned found;
    for (;;) {
        starving |= pace.waited >= PATIENCE_NS;
        bool flagged = atomic_load_explicit(&stripe->starving, memory_order_relaxed);
        found = atomic_load_explicit(&stripe->state, memory_order_relaxed);
        if ((starving || !flagged) && (found & ~(unsigned)STRIPE_UNFENCED) == STRIPE_FREE &&
            atomic_compare_exchange_strong(&stripe->state, &found,
                                           state == STRIPE_WORD ? state | found : state))
            break;
        if (starving && !flagged) {
            atomic_store_explicit(&stripe->starving, 1, memory_order_relaxed);
            pace = (backoff){0}; /* stay awake for the turn just claimed */
        }
        TRY(pause_and_check(area, &pace, &memo));
    }
    if (starving) atomic_store_explicit(&stripe->starving, 0, memory_order_relaxed);
    if (found == STRIPE_UNFENCED && state == STRIPE_KERNEL && !remote_fence())
        area->lock->stays_fenced = true;
    return RMA_OK;
}

/* Pairs with the next taking of each stripe, and with a reader's test of it. */
void acc_unlock_stripes(const update_area *area, unsigned stripes)
{
    for (; stripes; stripes &= stripes - 1) {
        atomic_uint *state = &area->lock->stripes[__builtin_ctz(stripes)].state;
        unsigned held = atomic_load_explicit(state, memory_order_relaxed);
        assert(held & (STRIPE_WORD | STRIPE_KERNEL));
        atomic_store_explicit(state, held & STRIPE_UNFENCED, memory_order_release);
    }
}

/* Takes the stripes, lowest first so that none wait in a cycle, and waits for their readers in `slots`. */
static rma_status take_stripes(const update_area *area, unsigned stripes, unsigned state, unsigned slots)
{
    rma_status status = RMA_OK;
    unsigned rest = stripes;
    while (rest && (status = take_stripe(area, &area->lock->stripes[__builtin_ctz(rest)], state)) == RMA_OK)
        rest &= rest - 1;
    backoff pace = {0};
    int64_t memo = 0;
    while (status == RMA_OK && !acc_slots_are_clear(area->lock, slots, stripes))
        status = pause_and_check(area, &pace, &memo);
    if (status != RMA_OK) acc_unlock_stripes(area, stripes & ~rest);
    return status;
}

rma_status acc_lock_stripes(const update_area *area, int64_t low, int64_t high, unsigned *stripes)
{
    assert(low < high);
    uint64_t more = ((uint64_t)(high - 1) >> area->shift) - ((uint64_t)low >> area->shift);
    unsigned bits = ((2U << (more < ACC_STRIPES ? more : ACC_STRIPES)) - 1) << acc_stripe_of(area, low);
    *stripes = (bits | bits >> ACC_STRIPES) & ((1U << ACC_STRIPES) - 1);
    return take_stripes(area, *stripes, STRIPE_KERNEL, ~0U);
}

/* Whether this thread has a private slot. It takes one if it can, by enrolling it, and keeps it. */
static bool has_private_slot(update_area *area)
{
    void *self = __builtin_thread_pointer(), *owner = area->owner;
    for (int i = THREAD_SLOTS; i < WORD_SLOTS && !owner; i++) {
        if (atomic_fetch_or(&area->lock->enrolled, 1U << i) >> i & 1) continue;
        if (!atomic_compare_exchange_strong(&area->owner, &owner, self)) break;
        area->private_slot = &area->lock->slots[i];
        owner = self;
    }
    return owner == self;
}

rma_status acc_lock_word(const update_area *area, int64_t offset, unsigned *stripes)
{
    reader_slot *slot = acc_thread_slot(area);
    unsigned stripe = acc_stripe_of(area, offset);
    acc_enrol(area->lock, slot);
    bool unfence = slot->streak >= ACC_STREAK;
    if (unfence) {
        slot->streak = 0;
        unfence =
            !area->lock->stays_fenced && remote_fence_reaches_here() && has_private_slot((update_area *)area);
    }
    *stripes = 1U << stripe;
    TRY(take_stripes(area, *stripes, STRIPE_WORD, ~(unsigned)WORD_SLOT_BITS));
    if (unfence) area->lock->stripes[stripe].state = STRIPE_WORD | STRIPE_UNFENCED;
    return RMA_OK;
}
