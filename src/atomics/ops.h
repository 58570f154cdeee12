/* The op table: a kernel, or an explicit "not defined", for every op on every representation. */
#pragma once

#include "base/base.h"
#include "datatype/element.h"

enum { OP_COUNT = RMA_MAXLOC + 1 };

/* Combines `rows` > 0 rows of `length` bytes of packed elements, at any alignment. */
typedef void op_kernel(char *inout, const char *in, int64_t length, int64_t rows, int64_t inout_stride,
                       int64_t in_stride);

/* A cell that is NULL is not defined. */
typedef struct op_table {
    const char *name; /* of its instruction set */
    op_kernel *cells[TYPE_COUNT][OP_COUNT];
} op_table;

/* The best table for this CPU. All tables define the same cells and give the same results. */
extern __attribute__((visibility("hidden"))) const op_table *op_active;

/* The tables that this CPU can run, the best last; NULL past the end. */
const op_table *op_variant(int index);

/* Any values may be passed. */
static inline bool op_defined(rma_op op, rma_type type)
{
    return (unsigned)type < TYPE_COUNT && (unsigned)op < OP_COUNT && op_active->cells[type][op];
}

/* Says why a pair is not defined. */
__attribute__((cold)) rma_status op_refuse(rma_op op, rma_type type);

/* RMA_OK, or RMA_ERR_TYPE or RMA_ERR_OP with a text that names both. Any values may be passed. */
static inline rma_status op_check(rma_op op, rma_type type)
{
    return LIKELY(op_defined(op, type)) ? RMA_OK : op_refuse(op, type);
}

/* Combines `count` packed elements, not atomically. op_check() has accepted the pair. */
static inline void op_combine(rma_op op, rma_type type, void *inout, const void *in, int64_t count)
{
    op_active->cells[type][op](inout, in, count * elements[type].size, 1, 0, 0);
}

/* Multiplies `bytes` of elements without padding by one more. RMA_PROD is defined on them. */
void op_scale(rma_type type, char *data, int64_t bytes, const void *scale);

/* Whether two packed elements have the same bits, the unused bytes of x87 numbers aside. */
bool op_same_bits(rma_type type, const void *a, const void *b);
