/* Atomic updates of window memory by a CPU. Single elements use atomic instructions; all else runs the
 * op table's kernels under locks; the accumulate lock in shared memory makes the two exclude each other.
 *
 * Callers have checked the bounds and, except for update_try(), the op. Operands and results are
 * packed and may be unaligned. A result may be NULL, as may the operand of RMA_NO_OP. The result of
 * a single element may be its own operand; otherwise the buffers do not overlap. */
#pragma once

#include "atomics/acc_lock.h"
#include "atomics/word.h"
#include "datatype/walk.h"

static ALWAYS_INLINE bool update_try_word(const update_area *area, int64_t offset, const void *operand,
                                          void *result, int width, rma_op op, bool is_float)
{
    char *address = address_at(area->base, offset);
    reader_slot *slot = LIKELY(word_aligned(address, width)) ? acc_try_word(area, offset) : NULL;
    if (UNLIKELY(!slot)) return false;
    word value = op == RMA_NO_OP ? (word){.u64 = 0} : word_read(operand, width);
    word old = is_float ? word_add_float(address, value, width) : word_fetch(address, value, width, op);
    acc_release_slot(slot);
    word_write(result, old, width);
    return true;
}

/* The fast path: a sum, replacement or no-op on one element of 4 or 8 bytes, with an atomic instruction,
 * no call and no wait. `type` is valid, and `op` is any value. Returns false, with nothing done, for any
 * other op or type, a misaligned element, or a busy lock: go on to update_array(),
 * which uses atomic instructions wherever there are any. */
static ALWAYS_INLINE bool update_try(const update_area *area, int64_t offset, const void *operand,
                                     void *result, rma_type type, rma_op op)
{
    if (LIKELY(op == RMA_SUM)) {
        if (LIKELY(type == RMA_INT64) || LIKELY(type == RMA_UINT64))
            return update_try_word(area, offset, operand, result, 8, RMA_SUM, false);
        if (type == RMA_FLOAT64) return update_try_word(area, offset, operand, result, 8, RMA_SUM, true);
        if (type != RMA_INT32 && type != RMA_UINT32 && type != RMA_FLOAT32) return false;
        return update_try_word(area, offset, operand, result, 4, RMA_SUM, type == RMA_FLOAT32);
    }
    if (op != RMA_NO_OP && op != RMA_REPLACE) return false;
    if (word_types_8 >> type & 1) return update_try_word(area, offset, operand, result, 8, op, false);
    return (word_types_4 >> type & 1) && update_try_word(area, offset, operand, result, 4, op, false);
}

static ALWAYS_INLINE bool update_try_swap_word(const update_area *area, int64_t offset, const void *expected,
                                               const void *desired, void *result, int width)
{
    char *address = address_at(area->base, offset);
    reader_slot *slot = LIKELY(word_aligned(address, width)) ? acc_try_word(area, offset) : NULL;
    if (UNLIKELY(!slot)) return false;
    word seen = word_read(expected, width);
    word_swap(address, &seen, word_read(desired, width), width);
    acc_release_slot(slot);
    word_write(result, seen, width);
    return true;
}

/* As update_try(), before update_swap(). */
static ALWAYS_INLINE bool update_try_swap(const update_area *area, int64_t offset, const void *expected,
                                          const void *desired, void *result, rma_type type)
{
    if (LIKELY(word_types_8 >> type & 1))
        return update_try_swap_word(area, offset, expected, desired, result, 8);
    return (word_types_4 >> type & 1) && update_try_swap_word(area, offset, expected, desired, result, 4);
}

/* Compare-and-swap of one element of any type, padded ones too. */
rma_status update_swap(const update_area *area, int64_t offset, const void *expected, const void *desired,
                       void *result, rma_type type);

/* Updates `bytes` of adjacent elements of a type that is not padded. */
rma_status update_array(const update_area *area, int64_t offset, const void *operand, void *result,
                        int64_t bytes, rma_type type, rma_op op);

/* Updates the next `bytes` of `target`, a whole number of elements, which lie between the offsets `low`
 * and `high`. Advances all three walkers. */
rma_status update_walk(const update_area *area, int64_t low, int64_t high, walker *target, walker *operand,
                       walker *result, int64_t bytes, rma_type type, rma_op op);
