/* The words through which ranks synchronise on one rank's part of a window.
 *
 * They lie in the owner's heap. A rank on the same node works on them itself, and the owner does the
 * same on behalf of any other, so each protocol exists once. */
#ifndef WINDOW_CONTROL_H
#define WINDOW_CONTROL_H

#include "atomics/update.h"
#include "transport/shm/heap.h"

#include <stdatomic.h>

/* A readers-writer lock behind a queue of tickets. */
typedef struct lock_word {
    _Atomic uint32_t holders; /* of shares, or LOCK_WORD_EXCLUSIVE */
    _Atomic uint32_t tickets, turn;
} lock_word;

#define LOCK_WORD_EXCLUSIVE UINT32_MAX

typedef enum lock_mode {
    LOCK_SHARED,
    LOCK_EXCLUSIVE,
    /* A share of lock-all. It passes the queue: were it to wait behind an exclusive waiter, two such
     * holders and two exclusive waiters on two targets would deadlock. */
    LOCK_PASSING,
} lock_mode;

/* One attempt to get a lock, kept from one try to the next. */
typedef struct lock_claim {
    lock_mode mode;
    bool queued;
    uint32_t ticket;
} lock_claim;

typedef enum signal_kind { SIGNAL_FENCE, SIGNAL_POST, SIGNAL_COMPLETE } signal_kind;

enum { FENCE_ROUNDS = 32 };

/* Starts zeroed. */
typedef struct control {
    update_guard guard;
    _Alignas(CACHE_LINE) lock_word lock;
    int data_rank; /* whose heap holds the part, or -1 if it is private memory */
    heap_place data;
    _Alignas(CACHE_LINE) _Atomic uint32_t fences[FENCE_ROUNDS]; /* arrivals in each round */
    _Alignas(CACHE_LINE) _Atomic uint32_t completions;
    _Atomic uint32_t posts[]; /* a bit for each rank, which its every post flips */
} control;

static inline int64_t control_bytes(int ranks)
{
    return (int64_t)sizeof(control) + (ranks / 32 + 1) * (int64_t)sizeof(uint32_t);
}

static inline bool lock_word_take(lock_word *word, lock_mode mode)
{
    uint32_t holders = atomic_load_explicit(&word->holders, memory_order_relaxed);
    if (mode == LOCK_EXCLUSIVE)
        return !holders && atomic_compare_exchange_strong(&word->holders, &holders, LOCK_WORD_EXCLUSIVE);
    while (holders != LOCK_WORD_EXCLUSIVE)
        if (atomic_compare_exchange_weak(&word->holders, &holders, holders + 1)) return true;
    return false;
}

static inline bool lock_word_take_unless_queue(lock_word *word, lock_mode mode)
{
    return atomic_load(&word->tickets) == atomic_load(&word->turn) && lock_word_take(word, mode);
}

/* Never waits. After false, the claim has a place in the queue and must be tried again. */
static inline bool lock_word_try(lock_word *word, lock_claim *claim)
{
    if (claim->mode == LOCK_PASSING) return lock_word_take(word, claim->mode);
    if (!claim->queued) {
        if (lock_word_take_unless_queue(word, claim->mode)) return true;
        claim->ticket = atomic_fetch_add(&word->tickets, 1);
        claim->queued = true;
    }
    if (atomic_load(&word->turn) != claim->ticket || !lock_word_take(word, claim->mode)) return false;
    atomic_store_explicit(&word->turn, claim->ticket + 1, memory_order_release);
    return true;
}

static inline bool lock_word_is_held(const lock_word *word, lock_mode mode)
{
    uint32_t holders = atomic_load_explicit(&word->holders, memory_order_relaxed);
    return holders && (holders == LOCK_WORD_EXCLUSIVE) == (mode == LOCK_EXCLUSIVE);
}

/* Pairs with the next holder's compare-and-swap. As a locked instruction it is also the unlock's fence. */
static inline void lock_word_release(lock_word *word, lock_mode mode)
{
    atomic_fetch_sub(&word->holders, mode == LOCK_EXCLUSIVE ? LOCK_WORD_EXCLUSIVE : 1);
}

/* `index` is a fence's round or the poster's rank. Pairs with the owner's load while it waits. */
static inline void control_signal(control *block, signal_kind kind, int index)
{
    switch (kind) {
    case SIGNAL_FENCE: atomic_fetch_add(&block->fences[index], 1); break;
    case SIGNAL_POST: atomic_fetch_xor(&block->posts[index / 32], 1U << index % 32); break;
    case SIGNAL_COMPLETE: atomic_fetch_add(&block->completions, 1); break;
    }
}

#endif
