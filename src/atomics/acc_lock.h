/* The accumulate lock of a window part, which keeps kernels away from each other and from atomic
 * instructions.
 *
 * It is a reader-writer lock for each of 16 stripes. A reader names its stripe in a slot and then tests the
 * stripe, while a writer takes the stripe and then tests the slots. All four steps are sequentially
 * consistent, so at least one of the two sees the other. Readers write only their slots, so they move no
 * shared line.
 *
 *   Update                     Holds                 Then tests
 *   one atomic instruction     its thread's slot     its stripe, and its block's slot
 *   a kernel within one block  the block's slot      its stripe, and the threads' slots
 *   any other kernel           its stripes           all slots
 *
 * Only the last waits. The first two take their stripe instead if they find anything busy.
 *
 * Taking a slot costs as much as the atomic instruction that it protects. So after ACC_STREAK of those, a
 * thread gets a private slot and marks the stripe as unfenced. There it names the stripe by a plain store,
 * and the next kernel runs the missing fence for it, remotely, and removes the mark. */
#pragma once

#include "base/base.h"

enum {
    ACC_STRIPES = 16,
    ACC_BLOCK_SHIFT = 10,
    THREAD_SLOTS = 8,
    BLOCK_SLOTS = 16,
    PRIVATE_SLOTS = 7,
    WORD_SLOTS = THREAD_SLOTS + PRIVATE_SLOTS, /* the blocks' slots follow these */
    WORD_SLOT_BITS = (1 << WORD_SLOTS) - 1,
    ACC_STREAK = 1 << 16,      /* its fences cost more than one remote fence, which interrupts every core */
    THREAD_POINTER_SHIFT = 12, /* thread pointers differ from this bit up */
};

enum {
    STRIPE_FREE,
    STRIPE_WORD,         /* held for one atomic instruction, by a thread without a slot; other such go on */
    STRIPE_KERNEL,       /* held for plain loads and stores */
    STRIPE_UNFENCED = 4, /* added to the first two */
};

enum {
    SLOT_UNUSED, /* cannot be taken until it is enrolled, so the fast path need not test for that */
    SLOT_IDLE,
    SLOT_BUSY, /* plus the stripe */
};

typedef struct acc_stripe {
    _Alignas(CACHE_LINE) atomic_uint state;
    atomic_uint starving; /* someone has waited long, so newcomers stand back; only a hint */
} acc_stripe;

typedef struct reader_slot {
    _Alignas(CACHE_LINE) atomic_uint state;
    atomic_uint streak; /* the times that a thread's slot was taken; only a hint */
} reader_slot;

/* Lies in memory that every process that updates the window part has mapped. Starts zeroed. */
typedef struct acc_lock {
    reader_slot slots[WORD_SLOTS + BLOCK_SLOTS];
    acc_stripe stripes[ACC_STRIPES];
    _Alignas(CACHE_LINE) atomic_uint enrolled; /* a bit for each slot; no other is tested */
    atomic_bool stays_fenced; /* a process was refused a remote fence, and so took far longer */
} acc_lock;

/* One process's view of a window part. Its threads share it. */
typedef struct update_area {
    char *base; /* offset 0; NULL where offsets are addresses */
    acc_lock *lock;
    uint32_t salt;       /* added to a thread pointer, it picks a slot */
    uint32_t shift;      /* log2 of a stripe's bytes */
    void *_Atomic owner; /* the pointer of the one thread that has a private slot in this view, or NULL */
    reader_slot *private_slot;
    /* Asked now and then during a long wait for the lock; an error ends the wait and the update.
     * `memo` is 0 when a wait begins, and the function's own until it ends. */
    rma_status (*check)(void *argument, int64_t *memo);
    void *argument;
} update_area;

/* `bytes` is the size of the part, or 0 where offsets are addresses, and the same in every process.
 * `origin` tells the processes apart, as a rank does. */
void update_area_init(update_area *area, void *base, int64_t bytes, acc_lock *lock, int origin,
                      rma_status (*check)(void *, int64_t *), void *argument);

/* Gives a kernel the offsets from `low` up to `high` > `low`, and sets the stripes to pass to
 * acc_unlock_stripes(). Holds none after an error. */
rma_status acc_lock_stripes(const update_area *area, int64_t low, int64_t high, unsigned *stripes);
void acc_unlock_stripes(const update_area *area, unsigned stripes);

/* The same for one atomic instruction, after acc_try_word() has failed. */
rma_status acc_lock_word(const update_area *area, int64_t offset, unsigned *stripes);

/* Lets a slot be taken from now on. */
void acc_enrol(acc_lock *lock, reader_slot *slot);

static ALWAYS_INLINE unsigned acc_stripe_of(const update_area *area, int64_t offset)
{
    return ((uint64_t)offset >> area->shift) % ACC_STRIPES;
}

static ALWAYS_INLINE reader_slot *acc_thread_slot(const update_area *area)
{
    uint32_t thread = (uint32_t)(uintptr_t)__builtin_thread_pointer() + area->salt;
    return &area->lock->slots[(thread >> THREAD_POINTER_SHIFT) % THREAD_SLOTS];
}

/* Fibonacci hashing, since programs give their threads offsets that are powers of two apart. */
static ALWAYS_INLINE reader_slot *acc_block_slot(const update_area *area, int64_t offset)
{
    uint32_t hash = (uint32_t)(offset >> ACC_BLOCK_SHIFT) * 0x9e3779b9U;
    return &area->lock->slots[WORD_SLOTS + hash / (UINT32_MAX / BLOCK_SLOTS + 1)];
}

/* Whether none of some slots names one of some stripes. Both are sets of bits. */
static ALWAYS_INLINE bool acc_slots_are_clear(acc_lock *lock, unsigned slots, unsigned stripes)
{
    for (slots &= atomic_load(&lock->enrolled); slots; slots &= slots - 1) {
        unsigned state = atomic_load(&lock->slots[__builtin_ctz(slots)].state);
        if (UNLIKELY(state >= SLOT_BUSY) && (stripes >> (state - SLOT_BUSY) % ACC_STRIPES & 1)) return false;
    }
    return true;
}

static ALWAYS_INLINE bool acc_take_slot(reader_slot *slot, unsigned stripe)
{
    return atomic_compare_exchange_strong(&slot->state, &(unsigned){SLOT_IDLE}, SLOT_BUSY + stripe);
}

/* Pairs with the next test or taking of the slot. */
static ALWAYS_INLINE void acc_release_slot(reader_slot *slot)
{
    assert(slot->state >= SLOT_BUSY);
    atomic_store_explicit(&slot->state, SLOT_IDLE, memory_order_release);
}

/* Keeps kernels from the aligned word at `offset` until acc_release_slot(), or returns NULL. */
static ALWAYS_INLINE reader_slot *acc_try_word(const update_area *area, int64_t offset)
{
    unsigned stripe = acc_stripe_of(area, offset);
    atomic_uint *state = &area->lock->stripes[stripe].state;
    if (LIKELY(atomic_load_explicit(&area->owner, memory_order_relaxed) == __builtin_thread_pointer())) {
        reader_slot *slot = area->private_slot;
        /* A release, since it takes the place of the one in acc_release_slot(). */
        atomic_store_explicit(&slot->state, SLOT_BUSY + stripe, memory_order_release);
        atomic_signal_fence(memory_order_seq_cst); /* pairs with remote_fence() in take_stripe() */
        if (LIKELY(atomic_load(state) & STRIPE_UNFENCED)) return slot;
        acc_release_slot(slot);
    }
    reader_slot *slot = acc_thread_slot(area), *block = acc_block_slot(area, offset);
    if (UNLIKELY(!acc_take_slot(slot, stripe))) return NULL;
    unsigned streak = atomic_load_explicit(&slot->streak, memory_order_relaxed);
    atomic_store_explicit(&slot->streak, streak + 1, memory_order_relaxed);
    if (LIKELY(streak < ACC_STREAK) && LIKELY(atomic_load(state) != STRIPE_KERNEL) &&
        LIKELY(atomic_load(&block->state) < SLOT_BUSY))
        return slot;
    acc_release_slot(slot);
    return NULL;
}

/* Gives a kernel the offsets from `low` up to `high` until acc_release_slot(), or returns NULL. */
static ALWAYS_INLINE reader_slot *acc_try_block(const update_area *area, int64_t low, int64_t high)
{
    if ((low ^ (high - 1)) >> ACC_BLOCK_SHIFT) return NULL;
    reader_slot *slot = acc_block_slot(area, low);
    unsigned stripe = acc_stripe_of(area, low);
    if (UNLIKELY(!acc_take_slot(slot, stripe))) {
        acc_enrol(area->lock, slot);
        return NULL;
    }
    if (LIKELY(atomic_load(&area->lock->stripes[stripe].state) == STRIPE_FREE) &&
        LIKELY(acc_slots_are_clear(area->lock, WORD_SLOT_BITS, 1U << stripe)))
        return slot;
    acc_release_slot(slot);
    return NULL;
}
