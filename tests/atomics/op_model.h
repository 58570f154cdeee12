/* A scalar model of every op on every type, and values to try them on. It shares no code with the library
 * and needs only the public header. Elements are native (padded) and may be unaligned. */
#ifndef TESTS_OP_MODEL_H
#define TESTS_OP_MODEL_H

#include <rma/types.h>

#include <math.h>
#include <stddef.h>
#include <string.h>

enum {
    MODEL_FIRST_TYPE = RMA_BYTE,
    MODEL_LAST_TYPE = RMA_PAIR_FLOAT64_FLOAT64,
    MODEL_LAST_OP = RMA_MAXLOC,
    MODEL_MAX_EXTENT = 32,
};

/* Holds every floating-point value exactly. */
#if RMA_HAVE_FLOAT128
typedef RMA_FLOAT128_TYPE model_real;
#else
typedef long double model_real;
#endif

typedef enum model_kind {
    MODEL_BYTE,
    MODEL_BOOL,
    MODEL_SIGNED,
    MODEL_UNSIGNED,
    MODEL_FLOAT,
    MODEL_COMPLEX,
    MODEL_PAIR
} model_kind;

/* An element is one scalar, or two: the second, at `offset`, is an imaginary part or an index. */
typedef struct model_shape {
    model_kind kind;
    size_t extent;
    rma_type first, second;
    size_t offset;
} model_shape;

static inline model_shape model_shape_of(rma_type type)
{
#define MODEL_ONE(type, kind, bytes) [type] = { kind, bytes, type, RMA_TYPE_MIXED, 0 }
    static const model_shape shapes[] = {
        MODEL_ONE(RMA_BYTE, MODEL_BYTE, 1),
        MODEL_ONE(RMA_BOOL, MODEL_BOOL, 1),
        MODEL_ONE(RMA_INT8, MODEL_SIGNED, 1),
        MODEL_ONE(RMA_INT16, MODEL_SIGNED, 2),
        MODEL_ONE(RMA_INT32, MODEL_SIGNED, 4),
        MODEL_ONE(RMA_INT64, MODEL_SIGNED, 8),
        MODEL_ONE(RMA_INT128, MODEL_SIGNED, 16),
        MODEL_ONE(RMA_UINT8, MODEL_UNSIGNED, 1),
        MODEL_ONE(RMA_UINT16, MODEL_UNSIGNED, 2),
        MODEL_ONE(RMA_UINT32, MODEL_UNSIGNED, 4),
        MODEL_ONE(RMA_UINT64, MODEL_UNSIGNED, 8),
        MODEL_ONE(RMA_UINT128, MODEL_UNSIGNED, 16),
        MODEL_ONE(RMA_FLOAT16, MODEL_FLOAT, 2),
        MODEL_ONE(RMA_FLOAT32, MODEL_FLOAT, 4),
        MODEL_ONE(RMA_FLOAT64, MODEL_FLOAT, 8),
        MODEL_ONE(RMA_FLOAT80, MODEL_FLOAT, 16),
        MODEL_ONE(RMA_FLOAT128, MODEL_FLOAT, 16),
        [RMA_COMPLEX_FLOAT16] = {MODEL_COMPLEX, 4, RMA_FLOAT16, RMA_FLOAT16, 2},
        [RMA_COMPLEX_FLOAT32] = {MODEL_COMPLEX, 8, RMA_FLOAT32, RMA_FLOAT32, 4},
        [RMA_COMPLEX_FLOAT64] = {MODEL_COMPLEX, 16, RMA_FLOAT64, RMA_FLOAT64, 8},
        [RMA_COMPLEX_FLOAT80] = {MODEL_COMPLEX, 32, RMA_FLOAT80, RMA_FLOAT80, 16},
        [RMA_COMPLEX_FLOAT128] = {MODEL_COMPLEX, 32, RMA_FLOAT128, RMA_FLOAT128, 16},
        [RMA_PAIR_INT16_INT32] = {MODEL_PAIR, 8, RMA_INT16, RMA_INT32, 4},
        [RMA_PAIR_INT32_INT32] = {MODEL_PAIR, 8, RMA_INT32, RMA_INT32, 4},
        [RMA_PAIR_INT64_INT32] = {MODEL_PAIR, 16, RMA_INT64, RMA_INT32, 8},
        [RMA_PAIR_INT64_INT64] = {MODEL_PAIR, 16, RMA_INT64, RMA_INT64, 8},
        [RMA_PAIR_FLOAT32_INT32] = {MODEL_PAIR, 8, RMA_FLOAT32, RMA_INT32, 4},
        [RMA_PAIR_FLOAT64_INT32] = {MODEL_PAIR, 16, RMA_FLOAT64, RMA_INT32, 8},
        [RMA_PAIR_FLOAT80_INT32] = {MODEL_PAIR, 32, RMA_FLOAT80, RMA_INT32, 16},
        [RMA_PAIR_FLOAT128_INT32] = {MODEL_PAIR, 32, RMA_FLOAT128, RMA_INT32, 16},
        [RMA_PAIR_FLOAT32_FLOAT32] = {MODEL_PAIR, 8, RMA_FLOAT32, RMA_FLOAT32, 4},
        [RMA_PAIR_FLOAT64_FLOAT64] = {MODEL_PAIR, 16, RMA_FLOAT64, RMA_FLOAT64, 8},
    };
    return shapes[type];
}

/* The step between the elements of an array. */
static inline size_t model_extent(rma_type type)
{
    return model_shape_of(type).extent;
}

/* Whether a byte of an element is a pair's padding, which nothing may store to. */
static inline bool model_is_padding(rma_type type, size_t byte)
{
    model_shape shape = model_shape_of(type);
    return byte >= model_extent(shape.first) &&
           (byte < shape.offset || byte >= shape.offset + model_extent(shape.second));
}

static inline bool model_defined(rma_op op, rma_type type)
{
    model_shape shape = model_shape_of(type);
    bool integer = shape.kind == MODEL_SIGNED || shape.kind == MODEL_UNSIGNED;
    if (shape.first == RMA_FLOAT80 && !RMA_HAVE_FLOAT80) return false;
    if (shape.first == RMA_FLOAT128 && !RMA_HAVE_FLOAT128) return false;
    if (op == RMA_SUM || op == RMA_PROD)
        return integer || shape.kind == MODEL_FLOAT || shape.kind == MODEL_COMPLEX;
    if (op == RMA_MIN || op == RMA_MAX) return integer || shape.kind == MODEL_FLOAT;
    if (op == RMA_LAND || op == RMA_LOR || op == RMA_LXOR) return integer || shape.kind == MODEL_BOOL;
    if (op == RMA_BAND || op == RMA_BOR || op == RMA_BXOR) return integer || shape.kind == MODEL_BYTE;
    if (op == RMA_MINLOC || op == RMA_MAXLOC) return shape.kind == MODEL_PAIR;
    return true;
}

/* Scalars in and out of memory. The machine is little-endian. */

static inline bool model_is_float(rma_type scalar)
{
    return model_shape_of(scalar).kind == MODEL_FLOAT;
}

static inline size_t model_used_bytes(rma_type scalar)
{
    return scalar == RMA_FLOAT80 ? 10 : model_extent(scalar);
}

static inline __uint128_t model_integer(rma_type scalar, const void *from)
{
    __uint128_t value = 0;
    memcpy(&value, from, model_extent(scalar));
    return value;
}

/* The value of a half's low 15 bits; infinity's come out as 65536. */
static inline double model_half_size(unsigned bits)
{
    unsigned exponent = bits / 1024;
    return exponent ? (1024 + bits % 1024) * 0x1p-25 * (1U << exponent) : bits * 0x1p-24;
}

/* The nearest half, found by search. */
static inline uint16_t model_half_of(double value)
{
    if (isnan(value)) return 0x7e00;
    double size = signbit(value) ? -value : value;
    unsigned bits = 0;
    for (unsigned step = 0x4000; step; step /= 2)
        if (bits + step < 0x7c00 && model_half_size(bits + step) <= size) bits += step;
    double middle = (model_half_size(bits) + model_half_size(bits + 1)) / 2;
    if (size > middle || (size == middle && bits % 2)) bits++;
    return (uint16_t)(signbit(value) ? bits + 0x8000 : bits);
}

typedef union model_scalar {
    uint16_t f16;
    float f32;
    double f64;
    long double f80;
    model_real f128;
} model_scalar;

static inline model_real model_float(rma_type scalar, const void *from)
{
    model_scalar in = {.f128 = 0};
    memcpy(&in, from, model_used_bytes(scalar));
    if (scalar == RMA_FLOAT32) return in.f32;
    if (scalar == RMA_FLOAT64) return in.f64;
    if (scalar == RMA_FLOAT80) return in.f80;
    if (scalar == RMA_FLOAT128) return in.f128;
    unsigned bits = in.f16 % 0x8000U;
    double size = bits < 0x7c00 ? model_half_size(bits) : bits == 0x7c00 ? (double)INFINITY : (double)NAN;
    return in.f16 >= 0x8000 ? -size : size;
}

/* Stores a number as a scalar of any type, rounding a float and wrapping an integer. */
static inline void model_store(rma_type scalar, void *to, model_real value)
{
    model_scalar out = {.f128 = value};
    if (scalar == RMA_FLOAT16) out.f16 = model_half_of((double)value);
    if (scalar == RMA_FLOAT32) out.f32 = (float)value;
    if (scalar == RMA_FLOAT64) out.f64 = (double)value;
    if (scalar == RMA_FLOAT80) out.f80 = (long double)value;
    if (!model_is_float(scalar)) memcpy(&out, &(__int128_t){(int64_t)value}, sizeof(__int128_t));
    memcpy(to, &out, model_used_bytes(scalar));
}

/* -1, 0 or 1 as `a` is below, equal to or above `b`; 2 if either is a NaN. */
static inline int model_order(rma_type scalar, const void *a, const void *b)
{
    if (model_is_float(scalar)) {
        model_real x = model_float(scalar, a);
        model_real y = model_float(scalar, b);
        return x < y ? -1 : x > y ? 1 : x == y ? 0 : 2;
    }
    __uint128_t sign = (__uint128_t)(model_shape_of(scalar).kind == MODEL_SIGNED)
                       << (8 * model_extent(scalar) - 1);
    __uint128_t x = model_integer(scalar, a) ^ sign;
    __uint128_t y = model_integer(scalar, b) ^ sign;
    return (x > y) - (x < y);
}

/* One sum or product in the precision that the type computes in; volatile, so that nothing is fused. */
static inline model_real model_compute(rma_op op, rma_type scalar, model_real x, model_real y)
{
#define MODEL_IN(T) ((volatile T){op == RMA_SUM ? (T)(x) + (T)(y) : (T)(x) * (T)(y)})
    if (scalar == RMA_FLOAT16 || scalar == RMA_FLOAT32) return MODEL_IN(float);
    if (scalar == RMA_FLOAT64) return MODEL_IN(double);
    return scalar == RMA_FLOAT80 ? MODEL_IN(long double) : MODEL_IN(model_real);
}

static inline void model_apply_scalar(rma_op op, rma_type scalar, void *inout, const void *in)
{
    if (op == RMA_MIN || op == RMA_MAX) {
        if (model_order(scalar, in, inout) == (op == RMA_MIN ? -1 : 1))
            memcpy(inout, in, model_extent(scalar));
        return;
    }
    if (model_is_float(scalar)) {
        rma_type precision = scalar == RMA_FLOAT16 ? RMA_FLOAT64 : scalar; /* in which halves are exact */
        model_store(scalar, inout,
                    model_compute(op, precision, model_float(scalar, inout), model_float(scalar, in)));
        return;
    }
    __uint128_t x = model_integer(scalar, inout);
    __uint128_t y = model_integer(scalar, in);
    __uint128_t results[] = {
        [RMA_SUM] = x + y,     [RMA_PROD] = x * y, [RMA_LAND] = x && y, [RMA_LOR] = x || y,
        [RMA_LXOR] = !x != !y, [RMA_BAND] = x & y, [RMA_BOR] = x | y,   [RMA_BXOR] = x ^ y};
    memcpy(inout, &results[op], model_extent(scalar));
}

static inline void model_multiply_complex(model_shape shape, char *inout, const char *in)
{
    rma_type part = shape.first;
    model_real a = model_float(part, inout);
    model_real b = model_float(part, inout + shape.offset);
    model_real c = model_float(part, in);
    model_real d = model_float(part, in + shape.offset);
#define MODEL_DOT(p, q, r, s) \
    model_compute(RMA_SUM, part, model_compute(RMA_PROD, part, p, q), model_compute(RMA_PROD, part, r, s))
    model_store(part, inout, MODEL_DOT(a, c, -b, d));
    model_store(part, inout + shape.offset, MODEL_DOT(a, d, b, c));
}

/* `*inout = *inout op *in` for one element, where model_defined(). Leaves padding alone. */
static inline void model_apply(rma_op op, rma_type type, void *inout, const void *in)
{
    model_shape shape = model_shape_of(type);
    char *second = (char *)inout + shape.offset;
    const char *in_second = (const char *)in + shape.offset;
    if (op == RMA_MINLOC || op == RMA_MAXLOC) {
        int order = model_order(shape.first, in, inout);
        bool wins = order == 0 ? model_order(shape.second, in_second, second) == -1
                               : order == (op == RMA_MINLOC ? -1 : 1);
        op = wins ? RMA_REPLACE : RMA_NO_OP;
    }
    if (op == RMA_NO_OP) return;
    if (op == RMA_REPLACE) {
        memcpy(inout, in, model_extent(shape.first));
        memcpy(second, in_second, model_extent(shape.second));
    } else if (op == RMA_PROD && shape.kind == MODEL_COMPLEX) {
        model_multiply_complex(shape, inout, in);
    } else {
        model_apply_scalar(op, shape.first, inout, in);
        if (shape.second) model_apply_scalar(op, shape.second, second, in_second);
    }
}

static inline bool model_equal_scalar(rma_type scalar, const void *a, const void *b)
{
    if (memcmp(a, b, model_used_bytes(scalar)) == 0) return true;
    return model_is_float(scalar) && model_order(scalar, a, a) == 2 && model_order(scalar, b, b) == 2;
}

/* Whether two elements have the same bits. Padding, x87's unused bytes and the kind of a NaN aside. */
static inline bool model_equal(rma_type type, const void *a, const void *b)
{
    model_shape shape = model_shape_of(type);
    return model_equal_scalar(shape.first, a, b) &&
           model_equal_scalar(shape.second, (const char *)a + shape.offset, (const char *)b + shape.offset);
}

/* The next number from a generator whose state is any seed. */
static inline uint64_t model_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)*state * (*state ^ 0xd1b54a32d192ed03);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline void model_scalar_value(uint64_t *state, rma_type scalar, void *to)
{
    static const double special[] = {-0.0,  INFINITY, -INFINITY, NAN,     0x1p-24,
                                     65504, 0x1p-149, 0x1p-1074, 0x1p1023};
    uint64_t choice = model_random(state) % 16;
    uint64_t high = model_random(state);
    uint64_t low = model_random(state);
    if (scalar == RMA_BOOL) {
        model_store(scalar, to, low % 2);
    } else if (choice < 6) { /* few enough for zeros and ties to be common */
        model_store(scalar, to, (int)(low % 5) - 2);
    } else if (!model_is_float(scalar)) {
        __uint128_t bit = (__uint128_t)1
                          << (low % 2 ? high % (8 * model_extent(scalar)) : 8 * model_extent(scalar) - 1);
        __uint128_t value = choice < 8 ? bit : choice < 9 ? bit - 1 : (__uint128_t)high << 64 | low;
        memcpy(to, &value, model_extent(scalar));
    } else if (choice < 7) {
        model_store(scalar, to, special[low % (sizeof special / sizeof *special)]);
    } else { /* every digit in use, and a magnitude below 128 */
        model_store(scalar, to,
                    ((model_real)(int64_t)high + (model_real)low * 0x1p-64) * 0x1p-63 * (1 << low % 8));
    }
}

/* A random element: often small, sometimes extreme, infinite or a NaN. Leaves padding alone. */
static inline void model_value(uint64_t *state, rma_type type, void *to)
{
    model_shape shape = model_shape_of(type);
    model_scalar_value(state, shape.first, to);
    if (shape.second) model_scalar_value(state, shape.second, (char *)to + shape.offset);
}

/* An element with `number` in both its parts, for results that must not depend on the order of updates. */
static inline void model_set(rma_type type, void *to, int64_t number)
{
    model_shape shape = model_shape_of(type);
    model_store(shape.first, to, type == RMA_BOOL ? number != 0 : number);
    if (shape.second) model_store(shape.second, (char *)to + shape.offset, number);
}

#endif
