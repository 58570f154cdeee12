/* The op table against the scalar model, on every instruction set that this CPU has. */
#include "atomics/common.h"

enum {
    SHORT = 288,    /* two turns of the widest loop for short rows, and more */
    LONGEST = 2560, /* enough for the loop for long rows, with any head and tail */
    MARGIN = 64,
    ROOM = LONGEST + 3 * MARGIN,
    HALVES = 65536,
};

static void the_table_defines_what_the_model_defines(void **state)
{
    (void)state;
    for (int variant = 0; op_variant(variant); variant++) {
        op_active = op_variant(variant);
        print_message("kernels: %s\n", op_active->name);
        EACH_TYPE(type) EACH_OP(op) assert_int_equal(rma_op_defined(op, type), model_defined(op, type));
    }
}

/* Arrays of random elements, and what the model makes of them. */
typedef struct sample {
    rma_op op;
    rma_type type;
    char before[LONGEST], operands[LONGEST], after[LONGEST];
} sample;

static void check_prefix(const sample *made, size_t count, size_t offset, size_t operand_offset)
{
    size_t extent = model_extent(made->type);
    size_t bytes = count * extent;
    size_t at = MARGIN + offset % MARGIN;
    size_t end = at + bytes + MARGIN;
    _Alignas(MARGIN) char found[ROOM];
    char expected[ROOM];
    memset(expected, UNTOUCHED, end);
    memset(found, UNTOUCHED, end);
    memcpy(found + at, made->before, bytes);
    memcpy(expected + at, made->after, bytes);
    size_t skew = 1 + operand_offset % MARGIN;
    char *in = malloc(skew + bytes); /* ends with the operand, for a sanitizer to watch */
    assert_non_null(in);
    memcpy(in + skew, made->operands, bytes);

    assert_int_equal(rma_reduce_local(found + at, in + skew, (int64_t)count, made->type, made->op), RMA_OK);
    free(in);
    if (memcmp(found, expected, end) == 0) return;
    for (size_t i = at; i < at + bytes; i += extent)
        settle_element(made->op, made->type, found + i, expected + i);
    assert_memory_equal(found, expected, end);
}

static void every_kernel_matches_the_model_at_every_length_and_alignment(void **state)
{
    (void)state;
    uint64_t seed = 1;
    EACH_DEFINED(type, op)
    {
        size_t extent = model_extent(type);
        size_t most = LONGEST / extent;
        sample made = {.op = op, .type = type};
        memset(made.before, UNTOUCHED, LONGEST);
        fill_elements(&seed, type, made.before, most);
        fill_elements(&seed, type, made.operands, most);
        memcpy(made.after, made.before, LONGEST);
        for (size_t at = 0; at < LONGEST; at += extent)
            model_apply(op, type, made.after + at, made.operands + at);

        for (int variant = 0; op_variant(variant); variant++) {
            op_active = op_variant(variant);
            for (size_t count = 0; count <= SHORT / extent; count++)
                check_prefix(&made, count, model_random(&seed), model_random(&seed));
            for (size_t offset = 0; offset < MARGIN; offset++)
                check_prefix(&made, most - model_random(&seed) % (most / 4), offset, offset * 7);
        }
    }
}

static void every_half_is_rounded_to_the_nearest(void **state)
{
    (void)state;
    static uint16_t found[HALVES];
    static uint16_t expected[HALVES];
    static uint16_t operands[HALVES];
    uint64_t seed = 2;
    for (rma_op op = RMA_SUM; op <= RMA_MAX; op++) {
        for (int i = 0; i < HALVES; i++) {
            /* An operand of a like size makes the most ties; any other, the most overflows. */
            operands[i] =
                (uint16_t)(i % 2 ? model_random(&seed) : (model_random(&seed) & 0x8fff) ^ (unsigned)i);
            expected[i] = (uint16_t)i;
            model_apply(op, RMA_FLOAT16, &expected[i], &operands[i]);
        }
        for (int variant = 0; op_variant(variant); variant++) {
            op_active = op_variant(variant);
            for (int i = 0; i < HALVES; i++) found[i] = (uint16_t)i;
            assert_int_equal(rma_reduce_local(found, operands, HALVES, RMA_FLOAT16, op), RMA_OK);
            for (int i = 0; i < HALVES; i++)
                settle_element(op, RMA_FLOAT16, (char *)&found[i], (char *)&expected[i]);
        }
    }
}

/* The bits are spelt out, so that neither the probe nor the model can agree with a mistake. */
static void binary128_keeps_113_bits(void **state)
{
    (void)state;
    if (!RMA_HAVE_FLOAT128) skip();
    const __uint128_t one = (__uint128_t)16383 << 112;
    const __uint128_t last_digit = (__uint128_t)(16383 - 112) << 112;
    __uint128_t value = one;
    assert_int_equal(rma_reduce_local(&value, &last_digit, 1, RMA_FLOAT128, RMA_SUM), RMA_OK);
    assert_true(value == one + 1);
    assert_int_equal(rma_reduce_local(&value, &(__uint128_t){one + 1}, 1, RMA_FLOAT128, RMA_PROD), RMA_OK);
    assert_true(value == one + 2);
    assert_int_equal(rma_reduce_local(&value, &(__uint128_t){one + 3}, 1, RMA_FLOAT128, RMA_MAX), RMA_OK);
    assert_true(value == one + 3);
    assert_int_equal(RMA_SIZEOF_FLOAT128, sizeof value);
}

static void a_long_array_of_padded_pairs_keeps_its_padding(void **state)
{
    (void)state;
    enum { COUNT = 3000 };
    static char found[COUNT * 8];
    static char expected[COUNT * 8];
    static char operands[COUNT * 8];
    uint64_t seed = 3;
    memset(found, UNTOUCHED, sizeof found);
    fill_elements(&seed, RMA_PAIR_INT16_INT32, found, COUNT);
    fill_elements(&seed, RMA_PAIR_INT16_INT32, operands, COUNT);
    memcpy(expected, found, sizeof found);
    for (size_t at = 0; at < sizeof found; at += 8)
        model_apply(RMA_MAXLOC, RMA_PAIR_INT16_INT32, expected + at, operands + at);
    assert_int_equal(rma_reduce_local(found, operands, COUNT, RMA_PAIR_INT16_INT32, RMA_MAXLOC), RMA_OK);
    assert_memory_equal(found, expected, sizeof found);
}

static void bad_arguments_are_named_and_change_nothing(void **state)
{
    (void)state;
    static const struct {
        int64_t count;
        int type, op;
        rma_status status;
        const char *text;
    } cases[] = {
        {1, RMA_FLOAT64, RMA_BAND, RMA_ERR_OP, "band is not defined on float64"},
        {0, RMA_BYTE, RMA_SUM, RMA_ERR_OP, "sum is not defined on byte"},
        {1, RMA_INT64, OP_COUNT, RMA_ERR_OP, "14 is no op"},
        {1, RMA_INT64, -1, RMA_ERR_OP, "-1 is no op"},
        {1, RMA_TYPE_MIXED, RMA_SUM, RMA_ERR_TYPE, "mixed"},
        {1, TYPE_COUNT, RMA_SUM, RMA_ERR_TYPE, "33 is none"},
        {1, -1, -1, RMA_ERR_TYPE, "-1 is none"},
        {-1, RMA_INT64, RMA_SUM, RMA_ERR_COUNT, "-1 elements"},
        {INT64_MAX / 4, RMA_INT64, RMA_SUM, RMA_ERR_COUNT, "elements of int64"},
    };
    int64_t value = 5;
    const int64_t operand = 3;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(
            rma_reduce_local(&value, &operand, cases[i].count, (rma_type)cases[i].type, (rma_op)cases[i].op),
            cases[i].status);
        assert_non_null(strstr(rma_last_error(), cases[i].text));
    }
    assert_int_equal(rma_reduce_local(&value, NULL, 1, RMA_INT64, RMA_SUM), RMA_ERR_ARG);
    assert_int_equal(rma_reduce_local(NULL, &operand, 1, RMA_INT64, RMA_SUM), RMA_ERR_ARG);
    assert_int_equal(rma_reduce_local(NULL, NULL, 0, RMA_INT64, RMA_SUM), RMA_OK);
    assert_int_equal(value, 5);
    assert_null(rma_op_name((rma_op)OP_COUNT));
    EACH_OP(op) assert_non_null(rma_op_name(op));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_defines_what_the_model_defines),
        cmocka_unit_test(every_kernel_matches_the_model_at_every_length_and_alignment),
        cmocka_unit_test(every_half_is_rounded_to_the_nearest),
        cmocka_unit_test(binary128_keeps_113_bits),
        cmocka_unit_test(a_long_array_of_padded_pairs_keeps_its_padding),
        cmocka_unit_test(bad_arguments_are_named_and_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
