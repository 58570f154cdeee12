/** @file
 * Element types, named by representation, and the operations that accumulate applies to them.
 */
#ifndef RMA_TYPES_H
#define RMA_TYPES_H

#include <rma/status.h>
#include <stdbool.h>
#include <stdint.h>

RMA_BEGIN_DECLS

/** An element's representation. A pair is laid out as `struct { VALUE value; INDEX index; }`.
 * Values never change; new ones are added at the end. */
typedef enum rma_type {
    RMA_TYPE_MIXED = 0, /**< No element type: a layout of several types reports this. */
    RMA_BYTE,           /**< Eight bits with no numeric meaning. */
    RMA_BOOL,           /**< One byte, 0 or 1. */
    RMA_INT8,
    RMA_INT16,
    RMA_INT32,
    RMA_INT64,
    RMA_INT128,
    RMA_UINT8,
    RMA_UINT16,
    RMA_UINT32,
    RMA_UINT64,
    RMA_UINT128,
    RMA_FLOAT16,  /**< IEEE binary16. */
    RMA_FLOAT32,  /**< IEEE binary32. */
    RMA_FLOAT64,  /**< IEEE binary64. */
    RMA_FLOAT80,  /**< x87 extended precision, in 16 bytes. */
    RMA_FLOAT128, /**< IEEE binary128. */
    RMA_COMPLEX_FLOAT16,
    RMA_COMPLEX_FLOAT32,
    RMA_COMPLEX_FLOAT64,
    RMA_COMPLEX_FLOAT80,
    RMA_COMPLEX_FLOAT128,
    RMA_PAIR_INT16_INT32,
    RMA_PAIR_INT32_INT32,
    RMA_PAIR_INT64_INT32,
    RMA_PAIR_INT64_INT64,
    RMA_PAIR_FLOAT32_INT32,
    RMA_PAIR_FLOAT64_INT32,
    RMA_PAIR_FLOAT80_INT32,
    RMA_PAIR_FLOAT128_INT32,
    RMA_PAIR_FLOAT32_FLOAT32,
    RMA_PAIR_FLOAT64_FLOAT64
} rma_type;

/** @name C's types, mapped by size and format
 * @{ */
#define RMA_SHORT RMA_INT16
#define RMA_INT RMA_INT32
#define RMA_LONG RMA_INT64
#define RMA_UNSIGNED RMA_UINT32
#define RMA_UNSIGNED_LONG RMA_UINT64
#define RMA_FLOAT RMA_FLOAT32
#define RMA_DOUBLE RMA_FLOAT64
#if RMA_LONG_DOUBLE_DIGITS == 64
#define RMA_LONG_DOUBLE RMA_FLOAT80
#elif RMA_LONG_DOUBLE_DIGITS == 113
#define RMA_LONG_DOUBLE RMA_FLOAT128
#elif RMA_LONG_DOUBLE_DIGITS == 53
#define RMA_LONG_DOUBLE RMA_FLOAT64
#endif
/** @} */

/** How an operand is combined with an element. Integer arithmetic wraps. */
typedef enum rma_op {
    RMA_NO_OP = 0, /**< Leaves the element as it is: an atomic read. */
    RMA_REPLACE,
    RMA_SUM,
    RMA_PROD,
    RMA_MIN,
    RMA_MAX,
    RMA_LAND,
    RMA_LOR,
    RMA_LXOR,
    RMA_BAND,
    RMA_BOR,
    RMA_BXOR,
    RMA_MINLOC, /**< The pair with the lower value; of equal values, the lower index. */
    RMA_MAXLOC  /**< The pair with the higher value; of equal values, the lower index. */
} rma_op;

/** A type's name, such as "float64", or NULL for a value that is no element type. */
RMA_API const char *rma_type_name(rma_type type);

/** An op's name, such as "sum", or NULL for a value that is no op. */
RMA_API const char *rma_op_name(rma_op op);

/** Whether this build defines `op` on `type`. */
RMA_API bool rma_op_defined(rma_op op, rma_type type);

/** Combines `count` elements in local memory, `inout[i] = inout[i] op in[i]`, with the kernels that
 * accumulate uses, but not atomically. The arrays may be unaligned and must not overlap. */
RMA_API rma_status rma_reduce_local(void *inout, const void *in, int64_t count, rma_type type, rma_op op);

RMA_END_DECLS

#endif
