/* The words through which ranks synchronise on one rank's part of a window.
 *
 * They lie in the owner's heap. A rank on the same node works on them itself, and the owner does the
 * same on behalf of any other, so each protocol exists once. */
#pragma once

#include "atomics/update.h"
#include "memory/heap.h"
#include "region/catalogue.h"
#include "region/lock_word.h"

typedef enum signal_kind { SIGNAL_FENCE, SIGNAL_POST, SIGNAL_COMPLETE } signal_kind;

enum { FENCE_ROUNDS = 32 };

/* Starts zeroed. */
typedef struct control {
    acc_lock updates;
    _Alignas(CACHE_LINE) lock_word lock;
    int data_rank; /* whose heap holds the part, or -1 if it is private memory */
    heap_place data;
    _Alignas(CACHE_LINE) _Atomic int64_t
        catalogues[CATALOGUES];                  /* the offset in the heap plus 1, once there is one */
    _Alignas(CACHE_LINE) _Atomic uint64_t offer; /* of a share of a copy; see protocol/assist.c */
    _Alignas(CACHE_LINE) _Atomic uint32_t fences[FENCE_ROUNDS]; /* arrivals in each round */
    _Alignas(CACHE_LINE) _Atomic uint32_t completions;
    _Atomic uint32_t posts[]; /* a bit for each rank, which posts flip */
} control;

static inline int64_t control_bytes(int ranks)
{
    return (int64_t)sizeof(control) + (ranks / 32 + 1) * (int64_t)sizeof(uint32_t);
}

/* `index` is a fence's round or a post's bit. Pairs with the owner's load while it waits. */
static inline void control_signal(control *block, signal_kind kind, int index)
{
    switch (kind) {
    case SIGNAL_FENCE: atomic_fetch_add(&block->fences[index], 1); break;
    case SIGNAL_POST: atomic_fetch_xor(&block->posts[index / 32], 1U << index % 32); break;
    case SIGNAL_COMPLETE: atomic_fetch_add(&block->completions, 1); break;
    }
}
