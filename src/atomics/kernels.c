/* The kernels and their table. An op is written once, as a formula; a loop around it makes a kernel for
 * each representation, and the compiler vectorises that for each instruction set. */
#include "atomics/half.h"
#include "atomics/ops.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments include types and parts of names

/* The formulas give the new element from the old one and the operand. */
#define FORMULA_sum(T, a, b) NARROW_##T(WIDEN_##T(a) + WIDEN_##T(b))
#define FORMULA_prod(T, a, b) NARROW_##T(WIDEN_##T(a) * WIDEN_##T(b))
#define FORMULA_min(T, a, b) (WIDEN_##T(b) < WIDEN_##T(a) ? (b) : (a))
#define FORMULA_max(T, a, b) (WIDEN_##T(b) > WIDEN_##T(a) ? (b) : (a))
#define FORMULA_land(T, a, b) (((a) != 0) & ((b) != 0))
#define FORMULA_lor(T, a, b) (((a) | (b)) != 0)
#define FORMULA_lxor(T, a, b) (((a) != 0) ^ ((b) != 0))
#define FORMULA_band(T, a, b) ((a) & (b))
#define FORMULA_bor(T, a, b) ((a) | (b))
#define FORMULA_bxor(T, a, b) ((a) ^ (b))

/* How a representation becomes a type to compute in, and back. Only a half needs converting. */
#define WIDEN_plain(a) (a)
#define NARROW_plain(a) (a)
#define WIDEN_wrap(a) ((a) + 0U) /* promoted to int, a product of 16 bits could overflow */
#define NARROW_wrap(a) (a)
#define WIDEN_half(a) half_widen(a)
#define NARROW_half(a) half_narrow(a)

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
#define TARGET_avx2 __attribute__((target("avx2")))
#define TARGET_avx512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))

#define KERNEL_HEAD(name)                                                                         \
    static void name(char *restrict inout, const char *restrict in, int64_t length, int64_t rows, \
                     int64_t inout_stride, int64_t in_stride)

/* Runs `statement` on each element `*a` and its operand `*b`. */
#define EACH_ELEMENT(T, statement)                      \
    size_t count = (size_t)length / sizeof(T);          \
    for (int64_t row = 0; row < rows; row++) {          \
        T *a = (T *)(inout + row * inout_stride);       \
        const T *b = (const T *)(in + row * in_stride); \
        for (size_t i = 0; i < count; i++, a++, b++) {  \
            statement;                                  \
        }                                               \
    }

#define KERNEL(isa, op, T, arithmetic)                            \
    TARGET_##isa KERNEL_HEAD(op##_##T##_##isa)                    \
    {                                                             \
        EACH_ELEMENT(T, *a = (T)FORMULA_##op(arithmetic, *a, *b)) \
    }

#define ORDER_KERNELS(isa, T, arithmetic) KERNEL(isa, min, T, arithmetic) KERNEL(isa, max, T, arithmetic)
#define NUMBER_KERNELS(isa, T, arithmetic) \
    KERNEL(isa, sum, T, arithmetic) KERNEL(isa, prod, T, arithmetic) ORDER_KERNELS(isa, T, arithmetic)

/* Only order tells a signed integer from an unsigned one. */
#define INTEGER_KERNELS(isa, bits)     \
    NUMBER_KERNELS(isa, u##bits, wrap) \
    ORDER_KERNELS(isa, i##bits, plain) \
    KERNEL(isa, land, u##bits, plain)  \
    KERNEL(isa, lor, u##bits, plain)   \
    KERNEL(isa, lxor, u##bits, plain)  \
    KERNEL(isa, band, u##bits, plain)  \
    KERNEL(isa, bor, u##bits, plain)   \
    KERNEL(isa, bxor, u##bits, plain)

#define VECTOR_KERNELS(isa)         \
    INTEGER_KERNELS(isa, 8)         \
    INTEGER_KERNELS(isa, 16)        \
    INTEGER_KERNELS(isa, 32)        \
    INTEGER_KERNELS(isa, 64)        \
    NUMBER_KERNELS(isa, f16, half)  \
    NUMBER_KERNELS(isa, f32, plain) \
    NUMBER_KERNELS(isa, f64, plain)

/* A complex sum is the real kernel's. The product has no AVX-512 form because GCC 12 fuses its
 * multiplications and additions wherever it can, even with contraction off. */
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
        EACH_ELEMENT(complex_##T, multiply_##T(a, b))                                       \
    }

#define LOCATION_KERNEL(op, pair, beats)                                                                    \
    KERNEL_HEAD(op##_##pair)                                                                                \
    {                                                                                                       \
        EACH_ELEMENT(pair,                                                                                  \
                     if (b->value beats a->value || (b->value == a->value && b->index < a->index)) *a = *b) \
    }

#define PAIR_KERNELS(V, I)                              \
    typedef struct __attribute__((packed, may_alias)) { \
        V value;                                        \
        I index;                                        \
    } V##_##I;                                          \
    LOCATION_KERNEL(minloc, V##_##I, <)                 \
    LOCATION_KERNEL(maxloc, V##_##I, >)

#define WIDE_FLOAT_KERNELS(T) NUMBER_KERNELS(portable, T, plain) COMPLEX_KERNEL(T, plain) PAIR_KERNELS(T, i32)

// clang-format off
VECTOR_KERNELS(portable)
#if defined(__x86_64__)
VECTOR_KERNELS(avx2)
VECTOR_KERNELS(avx512)
#endif
INTEGER_KERNELS(portable, 128)
COMPLEX_KERNEL(f16, half)
COMPLEX_KERNEL(f32, plain)
COMPLEX_KERNEL(f64, plain)
PAIR_KERNELS(i16, i32)
PAIR_KERNELS(i32, i32)
PAIR_KERNELS(i64, i32)
PAIR_KERNELS(i64, i64)
PAIR_KERNELS(f32, i32)
PAIR_KERNELS(f64, i32)
PAIR_KERNELS(f32, f32)
PAIR_KERNELS(f64, f64)
IF_FLOAT80(WIDE_FLOAT_KERNELS(f80), )
IF_FLOAT128(WIDE_FLOAT_KERNELS(f128), )

KERNEL_HEAD(replace)
{
    for (int64_t row = 0; row < rows; row++)
        memmove(inout + row * inout_stride, in + row * in_stride, (size_t)length);
}

KERNEL_HEAD(no_op) // NOLINT(readability-non-const-parameter): every kernel has this type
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
#define COMPLEX(T, isa)    ROW(COPIES, sum_##T##_##isa, prod_complex_##T, NONE2, NONE3,    NONE3,           NONE2)
#define PAIR(P)            ROW(COPIES, NONE2,              NONE2,         NONE3, NONE3,    minloc_##P, maxloc_##P)
#define ABSENT             ROW(NONE2,  NONE2,              NONE2,         NONE3,           NONE3,           NONE2)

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
#define RMA_FLOAT16_ROW(isa)              FLOAT(f16, isa)
#define RMA_FLOAT32_ROW(isa)              FLOAT(f32, isa)
#define RMA_FLOAT64_ROW(isa)              FLOAT(f64, isa)
#define RMA_FLOAT80_ROW(isa)              IF_FLOAT80(FLOAT(f80, portable), ABSENT)
#define RMA_FLOAT128_ROW(isa)             IF_FLOAT128(FLOAT(f128, portable), ABSENT)
#define RMA_COMPLEX_FLOAT16_ROW(isa)      COMPLEX(f16, isa)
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

// NOLINTEND(bugprone-macro-parentheses)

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
    if (__builtin_cpu_supports("avx2")) usable = 2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        usable = 3;
#endif
    return index < usable ? &tables[index] : NULL;
}

__attribute__((constructor)) static void op_choose(void)
{
    for (int index = 1; op_variant(index); index++) op_active = op_variant(index);
}
