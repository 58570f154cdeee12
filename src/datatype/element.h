/* The shape of each element type in memory. */
#pragma once

#include <rma/types.h>

/* X(type, name, bytes of the value, offset of a pair's index, bytes of that index, extent) */
#define ELEMENTS(X)                                                  \
    X(RMA_BYTE, "byte", 1, 0, 0, 1)                                  \
    X(RMA_BOOL, "bool", 1, 0, 0, 1)                                  \
    X(RMA_INT8, "int8", 1, 0, 0, 1)                                  \
    X(RMA_INT16, "int16", 2, 0, 0, 2)                                \
    X(RMA_INT32, "int32", 4, 0, 0, 4)                                \
    X(RMA_INT64, "int64", 8, 0, 0, 8)                                \
    X(RMA_INT128, "int128", 16, 0, 0, 16)                            \
    X(RMA_UINT8, "uint8", 1, 0, 0, 1)                                \
    X(RMA_UINT16, "uint16", 2, 0, 0, 2)                              \
    X(RMA_UINT32, "uint32", 4, 0, 0, 4)                              \
    X(RMA_UINT64, "uint64", 8, 0, 0, 8)                              \
    X(RMA_UINT128, "uint128", 16, 0, 0, 16)                          \
    X(RMA_FLOAT16, "float16", 2, 0, 0, 2)                            \
    X(RMA_FLOAT32, "float32", 4, 0, 0, 4)                            \
    X(RMA_FLOAT64, "float64", 8, 0, 0, 8)                            \
    X(RMA_FLOAT80, "float80", 16, 0, 0, 16)                          \
    X(RMA_FLOAT128, "float128", 16, 0, 0, 16)                        \
    X(RMA_COMPLEX_FLOAT16, "complex_float16", 4, 0, 0, 4)            \
    X(RMA_COMPLEX_FLOAT32, "complex_float32", 8, 0, 0, 8)            \
    X(RMA_COMPLEX_FLOAT64, "complex_float64", 16, 0, 0, 16)          \
    X(RMA_COMPLEX_FLOAT80, "complex_float80", 32, 0, 0, 32)          \
    X(RMA_COMPLEX_FLOAT128, "complex_float128", 32, 0, 0, 32)        \
    X(RMA_PAIR_INT16_INT32, "pair_int16_int32", 2, 4, 4, 8)          \
    X(RMA_PAIR_INT32_INT32, "pair_int32_int32", 4, 4, 4, 8)          \
    X(RMA_PAIR_INT64_INT32, "pair_int64_int32", 8, 8, 4, 16)         \
    X(RMA_PAIR_INT64_INT64, "pair_int64_int64", 8, 8, 8, 16)         \
    X(RMA_PAIR_FLOAT32_INT32, "pair_float32_int32", 4, 4, 4, 8)      \
    X(RMA_PAIR_FLOAT64_INT32, "pair_float64_int32", 8, 8, 4, 16)     \
    X(RMA_PAIR_FLOAT80_INT32, "pair_float80_int32", 16, 16, 4, 32)   \
    X(RMA_PAIR_FLOAT128_INT32, "pair_float128_int32", 16, 16, 4, 32) \
    X(RMA_PAIR_FLOAT32_FLOAT32, "pair_float32_float32", 4, 4, 4, 8)  \
    X(RMA_PAIR_FLOAT64_FLOAT64, "pair_float64_float64", 8, 8, 8, 16)

enum {
    TYPE_COUNT = RMA_PAIR_FLOAT64_FLOAT64 + 1,
    ELEMENT_MAX = 32, /* the largest extent */
};

/* A type whose size is below its extent is padded. Its packed form is the value, then the index. */
typedef struct element {
    uint8_t size;
    uint8_t extent;
} element;

#define ELEMENT_SHAPE(type, name, value, index_offset, index, extent) [type] = {(value) + (index), extent},
static const element elements[TYPE_COUNT] = {ELEMENTS(ELEMENT_SHAPE)};

static inline bool element_valid(rma_type type)
{
    return (unsigned)type - 1 < TYPE_COUNT - 1;
}
