/* The accumulate lock's set-up, and its writers. */
#include "atomics/acc_lock.h"

#include "base/backoff.h"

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
    *area = (update_area){base, lock, salt, shift, check, argument};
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
    for (;;) {
        starving |= pace.waited >= PATIENCE_NS;
        bool flagged = atomic_load_explicit(&stripe->starving, memory_order_relaxed);
        if ((starving || !flagged) &&
            atomic_load_explicit(&stripe->state, memory_order_relaxed) == STRIPE_FREE &&
            atomic_compare_exchange_strong(&stripe->state, &(unsigned){STRIPE_FREE}, state))
            break;
        if (starving && !flagged) {
            atomic_store_explicit(&stripe->starving, 1, memory_order_relaxed);
            pace = (backoff){0}; /* stay awake for the turn just claimed */
        }
        TRY(pause_and_check(area, &pace, &memo));
    }
    if (starving) atomic_store_explicit(&stripe->starving, 0, memory_order_relaxed);
    return RMA_OK;
}

/* Pairs with the next taking of each stripe, and with a reader's test of it. */
void acc_unlock_stripes(const update_area *area, unsigned stripes)
{
    for (; stripes; stripes &= stripes - 1) {
        atomic_uint *state = &area->lock->stripes[__builtin_ctz(stripes)].state;
        assert(*state != STRIPE_FREE);
        atomic_store_explicit(state, STRIPE_FREE, memory_order_release);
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

rma_status acc_lock_word(const update_area *area, int64_t offset, unsigned *stripes)
{
    acc_enrol(area->lock, acc_thread_slot(area));
    *stripes = 1U << acc_stripe_of(area, offset);
    return take_stripes(area, *stripes, STRIPE_WORD, ~(unsigned)THREAD_SLOT_BITS);
}
