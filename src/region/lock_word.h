/* The lock words of one rank's part of a window. No function here waits: a claim is tried until it succeeds.
 *
 * Exclusive claims queue by ticket. The one at the head bars new shares, so that it does not starve, but
 * only in phases, since a share may be what the present holders are waiting for. Shares that come while the
 * lock is held exclusively are counted at once, so they go before the next exclusive claim.
 *
 * Where ranks outnumber cores, a queue makes each hand-over wait for the scheduler. So a patient claim stays
 * out of it, as if it had not come yet, unless there are shares to bar.
 *
 * Rank 0's `global` word spares lock-all a visit to every part. It counts the ranks that hold a share of the
 * whole window, and the writers: the ranks that may take exclusive locks. Either kind excludes the other. */
#pragma once

#include "base/base.h"

/* Starts zeroed. Every access is sequentially consistent, so a release publishes to the next holder. */
typedef struct lock_word {
    _Atomic uint32_t holders; /* the shares, plus LOCK_WORD_EXCLUSIVE */
    _Atomic uint32_t tickets, turn;
    _Atomic uint32_t since;  /* in milliseconds, when the head of the queue began to wait there */
    _Atomic uint64_t global; /* the shares, plus LOCK_WORD_WRITER for each writer */
} lock_word;

#define LOCK_WORD_EXCLUSIVE (UINT32_C(1) << 31)
#define LOCK_WORD_WRITER (UINT64_C(1) << 32)

/* The first two concern a part, and the others the global word. */
typedef enum lock_mode { LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_ALL, LOCK_WRITER } lock_mode;

/* One attempt to get a lock, kept from one try to the next. */
typedef struct lock_claim {
    lock_mode mode;
    bool entered; /* in the word's count or queue */
    bool at_head, patient;
    uint32_t ticket;
} lock_claim;

static inline uint32_t lock_word_clock(void)
{
    return (uint32_t)(clock_ns() / 1000000);
}

/* The bar is down for the first 4 ms, and then for the second half of each doubling of the wait. A phase
 * grows to 4 s. So it outlasts any shorter epoch in the end, and takes at most half of a share's time. */
static inline bool lock_word_bars_after(uint32_t milliseconds)
{
    return milliseconds < 4 || (milliseconds >> min64(30 - __builtin_clz(milliseconds), 12) & 1);
}

static ALWAYS_INLINE bool lock_word_has_queue(const lock_word *word)
{
    return atomic_load(&word->tickets) != atomic_load(&word->turn);
}

static ALWAYS_INLINE bool lock_word_try_shared(lock_word *word, lock_claim *claim)
{
    if (claim->entered) return !(atomic_load(&word->holders) & LOCK_WORD_EXCLUSIVE);
    if (UNLIKELY(lock_word_has_queue(word)) && !(atomic_load(&word->holders) & LOCK_WORD_EXCLUSIVE) &&
        lock_word_bars_after(lock_word_clock() - atomic_load(&word->since)))
        return false;
    claim->entered = true;
    return !(atomic_fetch_add(&word->holders, 1) & LOCK_WORD_EXCLUSIVE);
}

static ALWAYS_INLINE bool lock_word_seize(lock_word *word)
{
    uint32_t holders = atomic_load(&word->holders);
    return !holders && atomic_compare_exchange_strong(&word->holders, &holders, LOCK_WORD_EXCLUSIVE);
}

static ALWAYS_INLINE bool lock_word_try_exclusive(lock_word *word, lock_claim *claim)
{
    if (!claim->entered) {
        if (LIKELY(!lock_word_has_queue(word) && lock_word_seize(word))) return true;
        if (claim->patient && atomic_load(&word->holders) % LOCK_WORD_EXCLUSIVE == 0) return false;
        claim->ticket = atomic_fetch_add(&word->tickets, 1);
        claim->entered = true;
    }
    if (atomic_load(&word->turn) != claim->ticket) return false;
    if (lock_word_seize(word)) {
        atomic_store(&word->turn, claim->ticket + 1);
        return true;
    }
    if (!claim->at_head) atomic_store(&word->since, lock_word_clock());
    claim->at_head = true;
    return false;
}

/* A claim that has failed is tried again until it succeeds, but for two kinds. LOCK_ALL leaves no trace. A
 * share may be withdrawn: by releasing it, if it has entered. */
static ALWAYS_INLINE bool lock_word_try(lock_word *word, lock_claim *claim)
{
    if (claim->mode == LOCK_SHARED) return lock_word_try_shared(word, claim);
    if (claim->mode == LOCK_EXCLUSIVE) return lock_word_try_exclusive(word, claim);
    if (claim->mode == LOCK_WRITER) {
        if (!claim->entered) atomic_fetch_add(&word->global, LOCK_WORD_WRITER);
        claim->entered = true;
        return atomic_load(&word->global) % LOCK_WORD_WRITER == 0;
    }
    for (uint64_t global = atomic_load(&word->global); global < LOCK_WORD_WRITER;)
        if (atomic_compare_exchange_weak(&word->global, &global, global + 1)) return true;
    return false;
}

static inline bool lock_word_is_held(const lock_word *word, lock_mode mode)
{
    switch (mode) {
    case LOCK_SHARED: return atomic_load(&word->holders) % LOCK_WORD_EXCLUSIVE != 0;
    case LOCK_EXCLUSIVE: return atomic_load(&word->holders) >= LOCK_WORD_EXCLUSIVE;
    case LOCK_ALL: return atomic_load(&word->global) % LOCK_WORD_WRITER != 0;
    default: return atomic_load(&word->global) >= LOCK_WORD_WRITER;
    }
}

/* As a locked instruction it is also the unlock's fence. */
static ALWAYS_INLINE void lock_word_release(lock_word *word, lock_mode mode)
{
    if (mode < LOCK_ALL)
        atomic_fetch_sub(&word->holders, mode == LOCK_EXCLUSIVE ? LOCK_WORD_EXCLUSIVE : 1);
    else
        atomic_fetch_sub(&word->global, mode == LOCK_WRITER ? LOCK_WORD_WRITER : 1);
}
