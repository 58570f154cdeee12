/* Atomic updates without types. Every word is an unsigned one of 4 or 8 bytes, whatever the program calls
 * it: sums wrap alike, and floating-point words are only read and replaced. */
#pragma once

#include "segment.h"

#define UPDATE_WORD(TYPE)                                                 \
    _Atomic TYPE *word = pointer;                                         \
    switch (op) {                                                         \
    case RMA_NO_OP: return atomic_load(word);                             \
    case RMA_SUM: return atomic_fetch_add(word, (TYPE)operand);           \
    case RMA_BAND: return atomic_fetch_and(word, (TYPE)operand);          \
    case RMA_BOR: return atomic_fetch_or(word, (TYPE)operand);            \
    case RMA_BXOR: return atomic_fetch_xor(word, (TYPE)operand);          \
    default:                                                              \
        if (fetch) return atomic_exchange(word, (TYPE)operand);           \
        atomic_store_explicit(word, (TYPE)operand, memory_order_release); \
        return 0;                                                         \
    }

/* For a direct segment. Returns the old word if asked to `fetch` it. */
static ALWAYS_INLINE uint64_t update_direct(void *pointer, size_t size, rma_op op, uint64_t operand,
                                            bool fetch)
{
    if (size == sizeof(uint32_t)) {
        UPDATE_WORD(uint32_t)
    }
    UPDATE_WORD(uint64_t)
}
