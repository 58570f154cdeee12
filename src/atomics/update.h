/* Atomic updates of window memory by a CPU. Single elements use atomic instructions; all else runs the
 * op table's kernels under striped locks; a guard in shared memory makes the two exclude each other.
 *
 * Callers have checked the bounds and, except for update_try(), the op. Operands and results are
 * packed and may be unaligned. A result may be NULL, as may the operand of RMA_NO_OP. */
#ifndef ATOMICS_UPDATE_H
#define ATOMICS_UPDATE_H

#include "atomics/ops.h"
#include "datatype/walk.h"

/* Lies in memory that every process that updates the window part has mapped. Starts zeroed. */
typedef struct update_guard {
    _Alignas(CACHE_LINE) char opaque[CACHE_LINE];
} update_guard;

/* One process's view of a window part. Its threads share it. */
typedef struct update_area {
    char *base; /* offset 0; NULL where offsets are addresses */
    update_guard *guard;
    /* Asked now and then during a long wait for the guard; an error ends the wait and the update. */
    rma_status (*check)(void *argument);
    void *argument;
} update_area;

/* `bytes` is the size of the part, or 0 where offsets are addresses, and the same in every process.
 * `origin` tells the processes apart, as a rank does. */
void update_area_init(update_area *area, void *base, int64_t bytes, update_guard *guard, int origin,
                      rma_status (*check)(void *), void *argument);

/* The fast path: updates one element with an atomic instruction, without waiting. `type` is valid, and
 * `op` is any value. Returns false, with nothing done, if the op is not defined, the type has no such
 * instruction, the element is misaligned or the guard is busy. */
bool update_try(const update_area *area, int64_t offset, const void *operand, void *result, rma_type type,
                rma_op op);
bool update_try_swap(const update_area *area, int64_t offset, const void *expected, const void *desired,
                     void *result, rma_type type);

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

#endif
