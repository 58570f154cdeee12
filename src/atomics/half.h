/* IEEE binary16 to and from float, one at a time. A float has over twice the digits, so a sum or product
 * rounded through it is rounded right. */
#pragma once

#include "base/base.h"

#if defined(__ARM_FP16_FORMAT_IEEE)

typedef union half_bits {
    __fp16 value;
    uint16_t bits;
} half_bits;

static inline float half_widen(uint16_t half)
{
    return (half_bits){.bits = half}.value;
}

static inline uint16_t half_narrow(float value)
{
    return (half_bits){.value = (__fp16)value}.bits;
}

#else

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_LEAST_NORMAL = 0x0400,
    HALF_DROPPED = 13,              /* the digits that a float has more */
    HALF_REBIAS = (127 - 15) << 23, /* the difference of the exponents' biases, in place */
    FLOAT_INFINITY = 0x7f800000,
};

typedef union float_bits {
    float value;
    int32_t bits;
} float_bits;

/* The last digit of this float is worth the least subnormal half, so adding it aligns and rounds one. */
static const float_bits half_pivot = {.value = 0.5F};

static inline float half_widen(uint16_t half)
{
    int32_t size = half & ~HALF_SIGN;
    float_bits small = {.value = (float_bits){.bits = half_pivot.bits + size}.value - half_pivot.value};
    int32_t bits = (size << HALF_DROPPED) + (size >= HALF_INFINITY ? 2 * HALF_REBIAS : HALF_REBIAS);
    bits = size < HALF_LEAST_NORMAL ? small.bits : bits;
    return (float_bits){.bits = bits | (int32_t)((uint32_t)(half & HALF_SIGN) << 16)}.value;
}

/* Rounds to nearest, ties to even. */
static inline uint16_t half_narrow(float value)
{
    int32_t bits = (float_bits){.value = value}.bits;
    int32_t size = bits & INT32_MAX;
    float_bits small = {.value = (float_bits){.bits = size}.value + half_pivot.value};
    int32_t odd = (size >> HALF_DROPPED) & 1;
    int32_t half = (size - HALF_REBIAS + (1 << (HALF_DROPPED - 1)) - 1 + odd) >> HALF_DROPPED;
    half = half < HALF_LEAST_NORMAL ? small.bits - half_pivot.bits : half;
    half = half > HALF_INFINITY ? HALF_INFINITY : half;
    half = size > FLOAT_INFINITY ? HALF_NAN : half;
    return (uint16_t)(half | ((bits >> 16) & HALF_SIGN));
}

#endif
