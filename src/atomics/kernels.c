/* The kernels and their table. An op is written once, as a formula that suits scalars and the compiler's
 * vectors alike; loops around it make a kernel for each representation and instruction set. */
#include "atomics/half.h"
#include "atomics/ops.h"
#include "base/fp.h"
#include "copy/copy.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

/* The formulas give the new element from the old one and the operand. Between vectors, true is all ones. */
#define FORMULA_sum(PICK, a, b) ((a) + (b))
#define FORMULA_prod(PICK, a, b) ((a) * (b))
#define FORMULA_min(PICK, a, b) PICK((b) < (a), b, a)
#define FORMULA_max(PICK, a, b) PICK((b) > (a), b, a)
#define FORMULA_land(PICK, a, b) (((a) != 0) & ((b) != 0) & 1)
#define FORMULA_lor(PICK, a, b) ((((a) | (b)) != 0) & 1)
#define FORMULA_lxor(PICK, a, b) ((((a) != 0) ^ ((b) != 0)) & 1)
#define FORMULA_band(PICK, a, b) ((a) & (b))
#define FORMULA_bor(PICK, a, b) ((a) | (b))
#define FORMULA_bxor(PICK, a, b) ((a) ^ (b))

#define PICK_SCALAR(test, yes, no) ((test) ? (yes) : (no))
#define PICK_LANES(test, yes, no) (((test) & (__typeof__(test))(yes)) | (~(test) & (__typeof__(test))(no)))

/* How a stored scalar becomes one to compute with, and back. */
#define WIDEN_plain(a) (a)
#define NARROW_plain(a) (a)
#define WIDEN_wrap(a) ((a) + 0U) /* promoted to int, a product of 16 bits could overflow */
#define NARROW_wrap(a) (a)
#define WIDEN_half(a) half_widen(a)
#define NARROW_half(a) half_narrow(a)
#define WIDEN_real(a) (a)
#define NARROW_real(a) (a)
#define WIDEN_wide(a) (a)
#define NARROW_wide(a) (a)

/* What a kernel does first, so that no caller's rounding mode or traps reach it. */
#define ENTER_plain
#define ENTER_wrap
#define ENTER_half FP_NARROW_SCOPE;
#define ENTER_real FP_NARROW_SCOPE;
#define ENTER_wide FP_SCOPE;

/* A stored element may lie at any address, in memory of any declared type. */
#define STORED __attribute__((aligned(1), may_alias))
typedef uint8_t STORED u8;
typedef uint16_t STORED u16;
typedef uint32_t STORED u32;
typedef uint64_t STORED u64;
typedef __uint128_t STORED u128;
typedef int8_t STORED i8;
typedef int16_t STORED i16;
typedef int32_t STORED i32;
typedef int64_t STORED i64;
typedef __int128_t STORED i128;
typedef uint16_t STORED f16;
typedef float STORED f32;
typedef double STORED f64;

#if RMA_HAVE_FLOAT80
typedef long double STORED f80;
#define IF_FLOAT80(yes, no) yes
#else
#define IF_FLOAT80(yes, no) no
#endif
#if RMA_HAVE_FLOAT128
typedef RMA_FLOAT128_TYPE STORED f128;
#define IF_FLOAT128(yes, no) yes
#else
#define IF_FLOAT128(yes, no) no
#endif

#define TARGET_portable
#define TARGET_avx2 __attribute__((target("avx2,f16c")))
#define TARGET_avx512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))

#define KERNEL_HEAD(name)                                                                                  \
    static NOINLINE void name(char *restrict inout, const char *restrict in, int64_t length, int64_t rows, \
                              int64_t inout_stride, int64_t in_stride)

#define EACH_ROW for (; rows; rows--, inout += inout_stride, in += in_stride)

/* Runs `statement` on each element `*a` and its operand `*b`. */
#define EACH_ELEMENT(T, statement)                                               \
    EACH_ROW                                                                     \
    {                                                                            \
        T *a = (T *)inout;                                                       \
        const T *b = (const T *)in;                                              \
        for (size_t left = (size_t)length / sizeof(T); left; left--, a++, b++) { \
            statement;                                                           \
        }                                                                        \
    }

#define SCALAR_STEP(op, T, arithmetic, a, b) \
    *(T *)(a) = (T)NARROW_##arithmetic(      \
        FORMULA_##op(PICK_SCALAR, WIDEN_##arithmetic(*(T *)(a)), WIDEN_##arithmetic(*(const T *)(b))))

/* Combines `count` vectors of `width` bytes at `a` and `b`, and moves both on. All loads come first, so that
 * none waits behind a store that merely seems to overlap it. Loops left to the vectoriser cost more to enter
 * than a short row takes, and several times as long to compile. */
#define VECTOR_STEP(op, T, width, count)                                                     \
    {                                                                                        \
        typedef T __attribute__((vector_size(width))) lanes;                                 \
        typedef lanes STORED stored;                                                         \
        lanes made[count];                                                                   \
        _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)                            \
        {                                                                                    \
            lanes x = ((stored *)a)[i];                                                      \
            lanes y = ((const stored *)b)[i];                                                \
            made[i] = (lanes)FORMULA_##op(PICK_LANES, x, y);                                 \
        }                                                                                    \
        _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)((stored *)a)[i] = made[i]; \
        a += sizeof made;                                                                    \
        b += sizeof made;                                                                    \
    }

/* Takes rows of any length, with vectors of 16 or 32 bytes. */
#define VECTOR_KERNEL(isa, width, op, T, arithmetic)                                                    \
    TARGET_##isa KERNEL_HEAD(op##_##T##_##isa)                                                          \
    {                                                                                                   \
        ENTER_##arithmetic if (length == sizeof(T))                                                     \
        {                                                                                               \
            EACH_ROW SCALAR_STEP(op, T, arithmetic, inout, in);                                         \
            return;                                                                                     \
        }                                                                                               \
        EACH_ROW                                                                                        \
        {                                                                                               \
            char *a = inout;                                                                            \
            const char *b = in;                                                                         \
            for (size_t left = (size_t)length / (width) / 4; left; left--) VECTOR_STEP(op, T, width, 4) \
            if (!(length & (4 * (width)-1))) continue;                                                  \
            if (length & (2 * (int64_t)(width))) VECTOR_STEP(op, T, width, 2)                           \
            if (length & (width)) VECTOR_STEP(op, T, width, 1)                                          \
            if (length & ((width)-16)) VECTOR_STEP(op, T, 16, 1)                                        \
            for (size_t i = 0; i < (size_t)length % 16 / sizeof(T); i++)                                \
                SCALAR_STEP(op, T, arithmetic, (T *)a + i, (const T *)b + i);                           \
        }                                                                                               \
    }

/* Vectors of 64 bytes pay only on long rows, and best where stores fill whole cache lines. */
#define AVX512_KERNEL(op, T, arithmetic)                                            \
    TARGET_avx512 KERNEL_HEAD(op##_##T##_avx512)                                    \
    {                                                                               \
        if (length < LONG_ROW) {                                                    \
            op##_##T##_avx2(inout, in, length, rows, inout_stride, in_stride);      \
            return;                                                                 \
        }                                                                           \
        ENTER_##arithmetic EACH_ROW                                                 \
        {                                                                           \
            int64_t head = (int64_t)(-(uintptr_t)inout & (CACHE_LINE - sizeof(T))); \
            int64_t tail = (length - head) & (4 * CACHE_LINE - 1);                  \
            if (head) op##_##T##_avx2(inout, in, head, 1, 0, 0);                    \
            char *a = inout + head;                                                 \
            const char *b = in + head;                                              \
            while (a < inout + length - tail) VECTOR_STEP(op, T, CACHE_LINE, 4)     \
            if (tail) op##_##T##_avx2(a, b, tail, 1, 0, 0);                         \
        }                                                                           \
    }

/* The CPU converts eight halves at a time. */
#define F16C_KERNEL(op)                                                                                   \
    TARGET_avx2 KERNEL_HEAD(op##_f16_avx2)                                                                \
    {                                                                                                     \
        ENTER_half int64_t whole = length & -16;                                                          \
        EACH_ROW                                                                                          \
        {                                                                                                 \
            for (int64_t at = 0; at < whole; at += 16) {                                                  \
                __m256 x = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(inout + at)));                  \
                __m256 y = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + at)));                     \
                __m256 made = (__m256)FORMULA_##op(PICK_LANES, x, y);                                     \
                _mm_storeu_si128((void *)(inout + at), _mm256_cvtps_ph(made, _MM_FROUND_TO_NEAREST_INT)); \
            }                                                                                             \
            if (whole < length) op##_f16_portable(inout + whole, in + whole, length - whole, 1, 0, 0);    \
        }                                                                                                 \
    }

#if defined(__x86_64__)
enum { LONG_ROW = 2048 };
#define IF_X86(kernels) kernels
#else
#define IF_X86(kernels)
#endif

/* The forms that an op takes on a type. */
#define SCALAR(op, T, arithmetic)                                                \
    KERNEL_HEAD(op##_##T##_portable)                                             \
    {                                                                            \
        ENTER_##arithmetic EACH_ELEMENT(T, SCALAR_STEP(op, T, arithmetic, a, b)) \
    }
#define VECTOR(op, T, arithmetic)                  \
    VECTOR_KERNEL(portable, 16, op, T, arithmetic) \
    IF_X86(VECTOR_KERNEL(avx2, 32, op, T, arithmetic) AVX512_KERNEL(op, T, arithmetic))
#define HALF(op, T, arithmetic) SCALAR(op, T, arithmetic) IF_X86(F16C_KERNEL(op))

#define ORDER_KERNELS(FORM, T, arithmetic) FORM(min, T, arithmetic) FORM(max, T, arithmetic)
#define NUMBER_KERNELS(FORM, T, arithmetic) \
    FORM(sum, T, arithmetic) FORM(prod, T, arithmetic) ORDER_KERNELS(FORM, T, arithmetic)

/* Only order tells a signed integer from an unsigned one. */
#define INTEGER_KERNELS(FORM, bits)     \
    NUMBER_KERNELS(FORM, u##bits, wrap) \
    ORDER_KERNELS(FORM, i##bits, plain) \
    FORM(land, u##bits, plain)          \
    FORM(lor, u##bits, plain)           \
    FORM(lxor, u##bits, plain)          \
    FORM(band, u##bits, plain)          \
    FORM(bor, u##bits, plain)           \
    FORM(bxor, u##bits, plain)

/* A complex sum is the real kernel's. The product is the plain formula, as in Fortran. */
#define COMPLEX_KERNEL(T, arithmetic)                                                       \
    typedef struct __attribute__((packed, may_alias)) {                                     \
        T re, im;                                                                           \
    } complex_##T;                                                                          \
    static ALWAYS_INLINE void multiply_##T(complex_##T *a, const complex_##T *b)            \
    {                                                                                       \
        T re = NARROW_##arithmetic(WIDEN_##arithmetic(a->re) * WIDEN_##arithmetic(b->re) -  \
                                   WIDEN_##arithmetic(a->im) * WIDEN_##arithmetic(b->im));  \
        a->im = NARROW_##arithmetic(WIDEN_##arithmetic(a->re) * WIDEN_##arithmetic(b->im) + \
                                    WIDEN_##arithmetic(a->im) * WIDEN_##arithmetic(b->re)); \
        a->re = re;                                                                         \
    }                                                                                       \
    KERNEL_HEAD(prod_complex_##T)                                                           \
    {                                                                                       \
        ENTER_##arithmetic EACH_ELEMENT(complex_##T, multiply_##T(a, b))                    \
    }

#define LOCATION_KERNEL(op, pair, arithmetic, beats)                                                     \
    KERNEL_HEAD(op##_##pair)                                                                             \
    {                                                                                                    \
        ENTER_##arithmetic EACH_ELEMENT(                                                                 \
            pair, if (b->value beats a->value || (b->value == a->value && b->index < a->index)) *a = *b) \
    }

#define PAIR_KERNELS(V, I, arithmetic)                  \
    typedef struct __attribute__((packed, may_alias)) { \
        V value;                                        \
        I index;                                        \
    } V##_##I;                                          \
    LOCATION_KERNEL(minloc, V##_##I, arithmetic, <)     \
    LOCATION_KERNEL(maxloc, V##_##I, arithmetic, >)

#define WIDE_FLOAT_KERNELS(T) \
    NUMBER_KERNELS(SCALAR, T, wide) COMPLEX_KERNEL(T, wide) PAIR_KERNELS(T, i32, wide)

// clang-format off
INTEGER_KERNELS(VECTOR, 8)
INTEGER_KERNELS(VECTOR, 16)
INTEGER_KERNELS(VECTOR, 32)
INTEGER_KERNELS(VECTOR, 64)
INTEGER_KERNELS(SCALAR, 128)
NUMBER_KERNELS(HALF, f16, half)
NUMBER_KERNELS(VECTOR, f32, real)
NUMBER_KERNELS(VECTOR, f64, real)
COMPLEX_KERNEL(f16, half)
COMPLEX_KERNEL(f32, real)
COMPLEX_KERNEL(f64, real)
PAIR_KERNELS(i16, i32, plain)
PAIR_KERNELS(i32, i32, plain)
PAIR_KERNELS(i64, i32, plain)
PAIR_KERNELS(i64, i64, plain)
PAIR_KERNELS(f32, i32, real)
PAIR_KERNELS(f64, i32, real)
PAIR_KERNELS(f32, f32, real)
PAIR_KERNELS(f64, f64, real)
IF_FLOAT80(WIDE_FLOAT_KERNELS(f80), )
IF_FLOAT128(WIDE_FLOAT_KERNELS(f128), )

KERNEL_HEAD(replace)
{
    EACH_ROW copy_run(inout, in, (size_t)length);
}

KERNEL_HEAD(no_op)
{
    (void)inout, (void)in, (void)length, (void)rows, (void)inout_stride, (void)in_stride;
}

/* A row names every column, so one that leaves a cell out does not compile. */
#define NONE NULL /* not defined */
#define CELLS(no_op, replace, sum, prod, min, max, land, lor, lxor, band, bor, bxor, minloc, maxloc) \
    {[RMA_NO_OP] = no_op, [RMA_REPLACE] = replace, [RMA_SUM] = sum, [RMA_PROD] = prod, [RMA_MIN] = min, \
     [RMA_MAX] = max, [RMA_LAND] = land, [RMA_LOR] = lor, [RMA_LXOR] = lxor, [RMA_BAND] = band, \
     [RMA_BOR] = bor, [RMA_BXOR] = bxor, [RMA_MINLOC] = minloc, [RMA_MAXLOC] = maxloc}
#define ROW(...) CELLS(__VA_ARGS__)
_Static_assert(OP_COUNT == 14, "a new op needs a column");

#define COPIES no_op, replace
#define SUM(T, isa) sum_##T##_##isa
#define ARITHMETIC(T, isa) sum_##T##_##isa, prod_##T##_##isa
#define ORDER(T, isa) min_##T##_##isa, max_##T##_##isa
#define LOGICAL(T, isa) land_##T##_##isa, lor_##T##_##isa, lxor_##T##_##isa
#define BITWISE(T, isa) band_##T##_##isa, bor_##T##_##isa, bxor_##T##_##isa
#define NONE2 NONE, NONE
#define NONE3 NONE, NONE, NONE

/*                             copies  sum, product        min, max       logical          bitwise          location */
#define BYTE(isa)          ROW(COPIES, NONE2,              NONE2,         NONE3,           BITWISE(u8, isa), NONE2)
#define BOOL(isa)          ROW(COPIES, NONE2,              NONE2,         LOGICAL(u8, isa), NONE3,          NONE2)
#define INTEGER(T, U, isa) ROW(COPIES, ARITHMETIC(U, isa), ORDER(T, isa), LOGICAL(U, isa), BITWISE(U, isa), NONE2)
#define FLOAT(T, isa)      ROW(COPIES, ARITHMETIC(T, isa), ORDER(T, isa), NONE3,           NONE3,           NONE2)
#define COMPLEX(T, isa)    ROW(COPIES, SUM(T, isa), prod_complex_##T, NONE2, NONE3,    NONE3,           NONE2)
#define PAIR(P)            ROW(COPIES, NONE2,              NONE2,         NONE3, NONE3,    minloc_##P, maxloc_##P)
#define ABSENT             ROW(NONE2,  NONE2,              NONE2,         NONE3,           NONE3,           NONE2)

/* Halves have no AVX-512 form. */
#define HALF_portable portable
#define HALF_avx2 avx2
#define HALF_avx512 avx2

/* The table is made from the list of elements, so a type without a row does not compile. */
#define RMA_BYTE_ROW(isa)                 BYTE(isa)
#define RMA_BOOL_ROW(isa)                 BOOL(isa)
#define RMA_INT8_ROW(isa)                 INTEGER(i8, u8, isa)
#define RMA_INT16_ROW(isa)                INTEGER(i16, u16, isa)
#define RMA_INT32_ROW(isa)                INTEGER(i32, u32, isa)
#define RMA_INT64_ROW(isa)                INTEGER(i64, u64, isa)
#define RMA_INT128_ROW(isa)               INTEGER(i128, u128, portable)
#define RMA_UINT8_ROW(isa)                INTEGER(u8, u8, isa)
#define RMA_UINT16_ROW(isa)               INTEGER(u16, u16, isa)
#define RMA_UINT32_ROW(isa)               INTEGER(u32, u32, isa)
#define RMA_UINT64_ROW(isa)               INTEGER(u64, u64, isa)
#define RMA_UINT128_ROW(isa)              INTEGER(u128, u128, portable)
#define RMA_FLOAT16_ROW(isa)              FLOAT(f16, HALF_##isa)
#define RMA_FLOAT32_ROW(isa)              FLOAT(f32, isa)
#define RMA_FLOAT64_ROW(isa)              FLOAT(f64, isa)
#define RMA_FLOAT80_ROW(isa)              IF_FLOAT80(FLOAT(f80, portable), ABSENT)
#define RMA_FLOAT128_ROW(isa)             IF_FLOAT128(FLOAT(f128, portable), ABSENT)
#define RMA_COMPLEX_FLOAT16_ROW(isa)      COMPLEX(f16, HALF_##isa)
#define RMA_COMPLEX_FLOAT32_ROW(isa)      COMPLEX(f32, isa)
#define RMA_COMPLEX_FLOAT64_ROW(isa)      COMPLEX(f64, isa)
#define RMA_COMPLEX_FLOAT80_ROW(isa)      IF_FLOAT80(COMPLEX(f80, portable), ABSENT)
#define RMA_COMPLEX_FLOAT128_ROW(isa)     IF_FLOAT128(COMPLEX(f128, portable), ABSENT)
#define RMA_PAIR_INT16_INT32_ROW(isa)     PAIR(i16_i32)
#define RMA_PAIR_INT32_INT32_ROW(isa)     PAIR(i32_i32)
#define RMA_PAIR_INT64_INT32_ROW(isa)     PAIR(i64_i32)
#define RMA_PAIR_INT64_INT64_ROW(isa)     PAIR(i64_i64)
#define RMA_PAIR_FLOAT32_INT32_ROW(isa)   PAIR(f32_i32)
#define RMA_PAIR_FLOAT64_INT32_ROW(isa)   PAIR(f64_i32)
#define RMA_PAIR_FLOAT80_INT32_ROW(isa)   IF_FLOAT80(PAIR(f80_i32), ABSENT)
#define RMA_PAIR_FLOAT128_INT32_ROW(isa)  IF_FLOAT128(PAIR(f128_i32), ABSENT)
#define RMA_PAIR_FLOAT32_FLOAT32_ROW(isa) PAIR(f32_f32)
#define RMA_PAIR_FLOAT64_FLOAT64_ROW(isa) PAIR(f64_f64)
// clang-format on

#define PORTABLE_ROW(type, ...) [type] = type##_ROW(portable),
#define AVX2_ROW(type, ...) [type] = type##_ROW(avx2),
#define AVX512_ROW(type, ...) [type] = type##_ROW(avx512),

static const op_table tables[] = {
    {"portable", {ELEMENTS(PORTABLE_ROW)}},
#if defined(__x86_64__)
    {"avx2", {ELEMENTS(AVX2_ROW)}},
    {"avx512", {ELEMENTS(AVX512_ROW)}},
#endif
};

const op_table *op_active = &tables[0];

const op_table *op_variant(int index)
{
    int usable = 1;
#if defined(__x86_64__)
    __builtin_cpu_init();
    unsigned leaf[4];
    bool f16c = __get_cpuid(1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]) && (leaf[2] & bit_F16C);
    if (f16c && __builtin_cpu_supports("avx2")) usable = 2;
    if (usable == 2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        usable = 3;
#endif
    return index < usable ? &tables[index] : NULL;
}

__attribute__((constructor)) static void op_choose(void)
{
    for (int index = 1; op_variant(index); index++) op_active = op_variant(index);
}
