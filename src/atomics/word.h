/* Atomic instructions on one aligned word of 1, 2, 4 or 8 bytes, with operands at any alignment. The width
 * is a constant wherever speed matters, and then each function is one instruction. All are sequentially
 * consistent, so an update that serves as a signal publishes the writes before it. */
#pragma once

#include "atomics/ops.h"
#include "base/fp.h"

/* A word's bytes, at the start whatever its width. */
typedef union word {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} word;

#define WORD_BY_WIDTH(width, ACTION)       \
    switch (width) {                       \
    case 1: ACTION(uint8_t, u8); break;    \
    case 2: ACTION(uint16_t, u16); break;  \
    case 4: ACTION(uint32_t, u32); break;  \
    default: ACTION(uint64_t, u64); break; \
    }

static ALWAYS_INLINE word word_read(const void *from, int width)
{
    word value = {.u64 = 0};
#define WORD_READ(T, member) memcpy(&value.member, from, sizeof(T))
    WORD_BY_WIDTH(width, WORD_READ)
    return value;
}

/* `to` may be NULL. */
static ALWAYS_INLINE void word_write(void *to, word value, int width)
{
#define WORD_WRITE(T, member) memcpy(to, &value.member, sizeof(T))
    if (LIKELY(to)) WORD_BY_WIDTH(width, WORD_WRITE)
}

/* If the word is not `*seen`, sets that to what it is and returns false. */
static ALWAYS_INLINE bool word_swap(void *address, word *seen, word desired, int width)
{
    bool done;
#define WORD_SWAP(T, member)                                                                  \
    {                                                                                         \
        T found = seen->member; /* which stays in a register, as a union's member does not */ \
        done = atomic_compare_exchange_strong((_Atomic T *)address, &found, desired.member);  \
        seen->member = found;                                                                 \
    }
    WORD_BY_WIDTH(width, WORD_SWAP)
    return done;
}

/* Applies a no-op, a replacement or an integer sum, and returns the old word. */
static ALWAYS_INLINE word word_fetch(void *address, word operand, int width, rma_op op)
{
    word old = {.u64 = 0};
#define WORD_FETCH(T, member)                                                                 \
    old.member = op == RMA_SUM       ? atomic_fetch_add((_Atomic T *)address, operand.member) \
                 : op == RMA_REPLACE ? atomic_exchange((_Atomic T *)address, operand.member)  \
                                     : atomic_load((_Atomic T *)address)
    WORD_BY_WIDTH(width, WORD_FETCH)
    return old;
}

/* Whether a float is zero, or so far from both ends of its range that no sum of two such leaves it. */
static ALWAYS_INLINE bool word_is_moderate(word value, int width)
{
    if (width == 4) return (value.u32 << 1 >> 24) - 32 < 220 || !(value.u32 << 1);
    return (value.u64 << 1 >> 53) - 64 < 1980 || !(value.u64 << 1);
}

/* Adds without FP_NARROW_SCOPE, which on AMD's CPUs would take twice as long as the whole update. Of the
 * thread's modes only rounding can touch a sum of moderate numbers, and of its flags only "inexact", as in
 * the program's own sums. False if the result may not be the default environment's. */
static ALWAYS_INLINE bool word_try_sum(word a, word b, int width, word *sum)
{
    if (UNLIKELY(!word_is_moderate(a, width) || !word_is_moderate(b, width))) return false;
    __asm__ volatile("" : "+r"(a.u64), "+r"(b.u64)); /* no arithmetic before that test */
    bool exact;
    /* Only rounding downwards gives x - x a sign, so a zero has one if both terms have. */
    if (width == 4) {
        *sum = (word){.f32 = a.f32 + b.f32};
        exact = sum->f32 - a.f32 == b.f32 && sum->f32 - b.f32 == a.f32;
        if (UNLIKELY(sum->u32 == 1U << 31)) return a.u32 == b.u32;
    } else {
        *sum = (word){.f64 = a.f64 + b.f64};
        exact = sum->f64 - a.f64 == b.f64 && sum->f64 - b.f64 == a.f64;
        if (UNLIKELY(sum->u64 == UINT64_C(1) << 63)) return a.u64 == b.u64;
    }
    return exact || fp_rounds_to_nearest();
}

/* The sum of floats, the one op without an instruction that is common enough to bypass the table. */
static ALWAYS_INLINE word word_add_float(void *address, word operand, int width)
{
    word old = word_fetch(address, operand, width, RMA_NO_OP);
    word sum;
    while (LIKELY(word_try_sum(old, operand, width, &sum)))
        if (LIKELY(word_swap(address, &old, sum, width))) return old;
    FP_NARROW_SCOPE;
    old = word_fetch(address, operand, width, RMA_NO_OP);
    do {
        sum = width == 4 ? (word){.f32 = old.f32 + operand.f32} : (word){.f64 = old.f64 + operand.f64};
    } while (!word_swap(address, &old, sum, width));
    return old;
}

/* Sets of types, with a bit for each. */
#define WORD_BIT(type) ((uint64_t)1 << (type))
#define WORD_BIT_IF(width, type, value, index, extent) \
    ((value) + (index) == (width) && (extent) == (width) ? WORD_BIT(type) : 0) |
#define WORD_BIT_4(type, name, value, index_offset, index, extent) WORD_BIT_IF(4, type, value, index, extent)
#define WORD_BIT_8(type, name, value, index_offset, index, extent) WORD_BIT_IF(8, type, value, index, extent)
static const uint64_t word_types_4 = ELEMENTS(WORD_BIT_4) 0;
static const uint64_t word_types_8 = ELEMENTS(WORD_BIT_8) 0;
_Static_assert(TYPE_COUNT <= 64, "a set of types is one word");

static ALWAYS_INLINE bool word_is_integer(rma_type type)
{
    return type >= RMA_INT8 && type <= RMA_UINT128;
}

static ALWAYS_INLINE bool word_aligned(const void *address, int width)
{
    return ((uintptr_t)address & ((uintptr_t)width - 1)) == 0;
}

/* Whether atomic instructions can update an element of this type at this address. */
static ALWAYS_INLINE bool word_holds(const void *address, rma_type type)
{
    element shape = elements[type];
    return shape.size == shape.extent && shape.size <= sizeof(word) && word_aligned(address, shape.size);
}
