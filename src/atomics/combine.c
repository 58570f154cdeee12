/* Applies an op along any layouts. Long or regular runs go to the kernel where they lie. Irregular short
 * blocks and padded pairs are packed, combined and unpacked, in pieces that stay in the first cache.
 * A target that may name an element twice is never packed whole, since that would lose all but one update. */
#include "atomics/combine.h"

#include "datatype/overlap.h"

enum {
    STAGE = 4096,
    SHORT_RUN = 128, /* after a run of fewer bytes, packing is likely to beat a kernel call per run */
};

/* What is left of a run: its first row has lost `used` bytes. */
typedef struct cursor {
    walk_run run;
    int64_t used;
} cursor;

static ALWAYS_INLINE cursor cursor_on(char *address, int64_t bytes)
{
    return (cursor){.run = {.address = address, .length = bytes, .count = 1}};
}

/* How many rows of `length` lie ahead, evenly spaced: whole rows of the run, or cuts of its first. */
static ALWAYS_INLINE int64_t cursor_rows(const cursor *at, int64_t length, int64_t wanted)
{
    if (length == at->run.length) return min64(at->run.count, wanted);
    int64_t left = at->run.length - at->used;
    int64_t needed;
    return !__builtin_mul_overflow(wanted, length, &needed) && needed <= left ? wanted : left / length;
}

/* Passes over such rows, and returns where they are. */
static ALWAYS_INLINE walk_run cursor_take(cursor *at, int64_t length, int64_t rows)
{
    walk_run *run = &at->run;
    walk_run taken = {address_at(run->address, at->used), length, rows, run->stride};
    if (length != run->length) {
        taken.stride = length;
        at->used += rows * length;
        if (at->used < run->length) return taken;
        at->used = 0;
        rows = 1;
    }
    run->count -= rows;
    if (run->count) run->address = address_at(run->address, rows * run->stride);
    return taken;
}

/* Combines all of `target` with as much of `operand`, which holds that much, in few kernel calls. */
static ALWAYS_INLINE void combine_runs(op_kernel *kernel, cursor target, cursor *operand)
{
    while (target.run.count) {
        int64_t length = min64(target.run.length - target.used, operand->run.length - operand->used);
        int64_t rows = cursor_rows(operand, length, cursor_rows(&target, length, INT64_MAX));
        walk_run to = cursor_take(&target, length, rows);
        walk_run from = cursor_take(operand, length, rows);
        kernel(to.address, from.address, length, rows, to.stride, from.stride);
    }
}

static NOINLINE void combine_staged(op_kernel *kernel, walker *target, cursor *operand, int64_t bytes)
{
    _Alignas(CACHE_LINE) char stage[STAGE];
    walker reader = *target;
    walk_pack(&reader, stage, bytes);
    combine_runs(kernel, cursor_on(stage, bytes), operand);
    walk_unpack(target, stage, bytes);
}

/* Combines one run of the operand, of a type that is not padded, into the target. */
static ALWAYS_INLINE void combine_from(op_kernel *kernel, walker *target, cursor operand, int64_t bytes)
{
    while (bytes) {
        walk_run run = walk_next(target, bytes);
        combine_runs(kernel, (cursor){.run = run}, &operand);
        bytes -= run.length * run.count;
        if (bytes && run.length * run.count < SHORT_RUN) {
            int64_t piece = min64(bytes, STAGE);
            combine_staged(kernel, target, &operand, piece);
            bytes -= piece;
        }
    }
}

/* Packs as much of the operand as a stage holds, combines it and returns how much that was. */
static NOINLINE int64_t combine_packing(op_kernel *kernel, walker *target, walker *operand, int64_t bytes,
                                        rma_type type)
{
    _Alignas(CACHE_LINE) char stage[STAGE];
    bytes = min64(bytes, combine_whole(STAGE, type));
    walk_pack(operand, stage, bytes);
    cursor packed = cursor_on(stage, bytes);
    if (elements[type].size == elements[type].extent)
        combine_from(kernel, target, packed, bytes);
    else
        combine_staged(kernel, target, &packed, bytes);
    return bytes;
}

static void skip(walker *walk, int64_t bytes)
{
    walk_seek(walk, walk->position + bytes);
}

static NOINLINE void fetch(walker *result, const walker *target, int64_t bytes)
{
    walker reader = *target;
    walk_copy(result, &reader, bytes);
}

/* Short rows of two lengths would cut each other into pieces that cost a kernel call each. */
static bool rows_are_unlike(const walker *target, const walker *operand, int64_t bytes)
{
    if (!target->layout || !operand->layout || !bytes) return false;
    walker to = *target, from = *operand;
    int64_t to_length = walk_next(&to, bytes).length, from_length = walk_next(&from, bytes).length;
    return to_length != from_length && max64(to_length, from_length) < 4 * SHORT_RUN;
}

/* The `bytes` of the target name no element twice. */
static void combine_distinct(walker *target, walker *operand, walker *result, int64_t bytes, rma_type type,
                             rma_op op)
{
    char copy[ELEMENT_MAX];
    walker saved;
    if (result && bytes == elements[type].size) { /* its result may be its own operand */
        walk_pack(operand, copy, bytes);
        walk_start_bytes(&saved, copy, bytes);
        operand = &saved;
    }
    if (result) fetch(result, target, bytes);
    if (op == RMA_REPLACE) {
        walk_copy(target, operand, bytes);
        return;
    }

    op_kernel *kernel = op_active->cells[type][op];
    bool padded = elements[type].size != elements[type].extent;
    bool packs = padded || rows_are_unlike(target, operand, bytes);
    while (bytes) {
        if (!packs) {
            walk_run run = walk_next(operand, bytes);
            int64_t taken = run.length * run.count;
            combine_from(kernel, target, (cursor){.run = run}, taken);
            bytes -= taken;
            if (!bytes || taken >= SHORT_RUN) continue;
        }
        bytes -= combine_packing(kernel, target, operand, bytes, type);
    }
}

/* A kernel takes its rows in order, so it can do all the work on a target that repeats them. */
static NOINLINE void combine_in_place(op_kernel *kernel, walker *target, walker *operand, int64_t bytes)
{
    _Alignas(CACHE_LINE) char stage[STAGE];
    for (int64_t piece; bytes; bytes -= piece) {
        piece = min64(bytes, STAGE);
        walk_pack(operand, stage, piece);
        cursor packed = cursor_on(stage, piece);
        for (int64_t left = piece; left;) {
            walk_run run = walk_next(target, left);
            combine_runs(kernel, (cursor){.run = run}, &packed);
            left -= run.length * run.count;
        }
    }
}

/* Applies each repeat of an element after the one before, and fetches what that one left. */
static NOINLINE void combine_repeating(walker *target, walker *operand, walker *result, int64_t bytes,
                                       rma_type type, rma_op op)
{
    bool padded = elements[type].size != elements[type].extent;
    if (!result && op == RMA_REPLACE) {
        walk_copy(target, operand, bytes);
    } else if (!result && !padded) {
        combine_in_place(op_active->cells[type][op], target, operand, bytes);
    } else {
        for (int64_t piece; bytes; bytes -= piece) {
            walker ahead = *target;
            piece = padded ? elements[type].size : walk_next(&ahead, bytes).length;
            combine_distinct(target, operand, result, piece, type, op);
        }
    }
}

void combine_walk(walker *target, walker *operand, walker *result, int64_t bytes, rma_type type, rma_op op)
{
    if (op == RMA_NO_OP) {
        if (operand) skip(operand, bytes);
        if (result)
            walk_copy(result, target, bytes);
        else
            skip(target, bytes);
    } else if (UNLIKELY(shape_may_overlap(&target->top))) {
        combine_repeating(target, operand, result, bytes, type, op);
    } else {
        combine_distinct(target, operand, result, bytes, type, op);
    }
}
