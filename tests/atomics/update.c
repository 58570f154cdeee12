/* Each way of updating gives the model's result, and the lock waits, refuses and gives up as it should. */
#include "atomics/common.h"

#include "base/thread.h"

#include <fenv.h>

enum { STRIPE = 65536, ROOM = 4 * STRIPE, MOST_BLOCKS = 2048 };

static _Alignas(CACHE_LINE) char memory[ROOM];
static char expected[ROOM];
static char operands[ROOM];
static char results[ROOM];
static char expected_results[ROOM];
static acc_lock lock;
static update_area area;
static int checks;

static rma_status peer_is_dead(void *argument, int64_t *memo)
{
    ++*(int *)argument;
    return ++*memo < 3 ? RMA_OK : RMA_ERR_PEER;
}

static int fresh_area(void **state)
{
    (void)state;
    memset(&lock, 0, sizeof lock);
    memset(memory, UNTOUCHED, ROOM);
    memset(expected, UNTOUCHED, ROOM);
    checks = 0;
    update_area_init(&area, memory, ROOM, &lock, 3, peer_is_dead, &checks);
    return 0;
}

static void assert_lock_free(void)
{
    for (int i = 0; i < ACC_STRIPES; i++)
        assert_int_equal(lock.stripes[i].state & ~(unsigned)STRIPE_UNFENCED, STRIPE_FREE);
    for (int i = 0; i < WORD_SLOTS + BLOCK_SLOTS; i++) assert_true(lock.slots[i].state <= SLOT_IDLE);
}

static void check_array(uint64_t *seed, rma_op op, rma_type type, int64_t offset, size_t count, bool fetching)
{
    size_t size = model_extent(type);
    size_t bytes = count * size;
    char *target = memory + offset;
    char *wanted = expected + offset;
    fill_elements(seed, type, wanted, count);
    fill_elements(seed, type, operands + 1, count);
    memcpy(target, wanted, bytes);
    memcpy(expected_results, wanted, bytes);
    for (size_t at = 0; at < bytes; at += size) model_apply(op, type, wanted + at, operands + 1 + at);

    char *result = !fetching ? NULL : count == 1 ? operands + 1 : results + 3;
    const char *operand = op == RMA_NO_OP ? NULL : operands + 1;
    assert_int_equal(update_array(&area, offset, operand, result, (int64_t)bytes, type, op), RMA_OK);
    if (result) assert_int_equal(memcmp(result, expected_results, bytes), 0);
    for (size_t at = 0; at < bytes; at += size) settle_element(op, type, target + at, wanted + at);
    assert_int_equal(memcmp(target - CACHE_LINE, wanted - CACHE_LINE, bytes + (size_t)2 * CACHE_LINE), 0);
}

static void arrays_and_single_elements_match_the_model(void **state)
{
    (void)state;
    uint64_t seed = 1;
    EACH_DEFINED(type, op)
    {
        if (elements[type].size != elements[type].extent) continue;
        for (int turn = 0; turn < 96; turn++) {
            int64_t offset = STRIPE - (turn % 3 ? 32 : turn / 3);
            check_array(&seed, op, type, offset, turn < 80 ? 1 : (size_t)turn - 80, turn % 4);
        }
    }
    assert_lock_free();
}

static void an_array_of_many_pieces_matches_the_model(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (rma_op op = RMA_NO_OP; op <= RMA_SUM; op++)
        for (int fetching = 0; fetching < 2; fetching++)
            check_array(&seed, op, RMA_INT64, 1001, (2 * STRIPE + 808) / 8, fetching);
    assert_lock_free();
}

static void check_swap(uint64_t *seed, rma_type type, int64_t offset)
{
    size_t extent = model_extent(type);
    char other[MODEL_MAX_EXTENT];
    char desired[MODEL_MAX_EXTENT] = {0};
    char packed[3][MODEL_MAX_EXTENT];
    model_value(seed, type, desired);
    size_t size = pack_element(type, packed[0], desired);

    /* The expected element differs from the target's in one byte, and at last in none. */
    for (size_t byte = 0; byte <= extent; byte++) {
        model_value(seed, type, expected + offset);
        memcpy(memory + offset, expected + offset, extent);
        memcpy(other, expected + offset, extent);
        pack_element(type, packed[1], other);
        if (byte < extent) other[byte] ^= 1;
        pack_element(type, packed[2], other);
        model_shape shape = model_shape_of(type);
        bool unused = (byte < 16 ? shape.first : shape.second) == RMA_FLOAT80 && byte % 16 >= 10;
        if (byte == extent || unused || model_is_padding(type, byte))
            model_apply(RMA_REPLACE, type, expected + offset, desired);

        if (byte % 2 || !update_try_swap(&area, offset, packed[2], packed[0], packed[2], type))
            assert_int_equal(update_swap(&area, offset, packed[2], packed[0], packed[2], type), RMA_OK);
        assert_memory_equal(packed[2], packed[1], size);
        assert_memory_equal(memory + offset - 8, expected + offset - 8, extent + 16);
    }
}

static void a_swap_compares_every_bit_but_the_padding(void **state)
{
    (void)state;
    uint64_t seed = 3;
    EACH_TYPE(type)
    for (int64_t back = 0; back < 9; back++) check_swap(&seed, type, STRIPE - back);
    assert_lock_free();
}

/* A random layout, and where each of its elements lies according to the same description. */
typedef struct shape {
    rma_layout *layout;
    int64_t places[ROOM / 8];
    int64_t low, high;
} shape;

static void shape_make(shape *made, uint64_t *seed, rma_type type, int64_t count)
{
    static int64_t lengths[MOST_BLOCKS];
    static int64_t starts[MOST_BLOCKS];
    static const int64_t divisors[] = {1, 2, 3, 8, 24, 40, 120, 600};
    int64_t extent = (int64_t)model_extent(type);
    uint64_t kind = model_random(seed) % 5; /* one block, forwards, backwards, short blocks, any blocks */
    int64_t length = kind ? divisors[model_random(seed) % LENGTH(divisors)] : count;
    while (count / length > MOST_BLOCKS) length *= 2;
    int64_t blocks = 0;
    int64_t next = kind == 2 ? ROOM - length * extent - 1 : (int64_t)(model_random(seed) % 100);
    made->low = ROOM;
    made->high = 0;
    for (int64_t done = 0; done < count; blocks++) {
        if (kind > 2) length = 1 + count / MOST_BLOCKS + (int64_t)(model_random(seed) % (kind == 3 ? 3 : 50));
        starts[blocks] = next;
        lengths[blocks] = min64(length, count - done);
        for (int64_t i = 0; i < lengths[blocks]; i++) made->places[done++] = next + i * extent;
        made->low = min64(made->low, next);
        made->high = max64(made->high, next + lengths[blocks] * extent);
        next += (kind == 2 ? -1 : 1) * (length * extent + (kind > 2 ? (int64_t)(model_random(seed) % 9) : 5));
    }
    const rma_layout *element_layout = rma_layout_of(type);
    if ((kind == 1 || kind == 2) && count % length == 0 && blocks > 1) {
        rma_layout *rows;
        assert_int_equal(rma_layout_vector(blocks, length, starts[1] - starts[0], element_layout, &rows),
                         RMA_OK);
        assert_int_equal(rma_layout_indexed_block(1, 1, starts, rows, &made->layout), RMA_OK);
        rma_layout_free(rows);
    } else {
        assert_int_equal(rma_layout_indexed(blocks, lengths, starts, element_layout, &made->layout), RMA_OK);
    }
}

static void check_walk(uint64_t *seed, rma_op op, rma_type type, int64_t count)
{
    static shape shapes[3]; /* the target's, the operand's and the result's */
    char *const bases[3] = {memory, operands, results};
    walker walkers[3];
    for (int side = 0; side < 3; side++) {
        shape_make(&shapes[side], seed, type, count);
        walk_start(&walkers[side], shapes[side].layout, 1, bases[side]);
    }
    bool fetching = model_random(seed) % 2;
    memcpy(expected_results, results, ROOM);
    for (int64_t i = 0; i < count; i++) {
        char *wanted = expected + shapes[0].places[i];
        model_value(seed, type, wanted);
        model_value(seed, type, operands + shapes[1].places[i]);
        memcpy(memory + shapes[0].places[i], wanted, model_extent(type));
        if (fetching) model_apply(RMA_REPLACE, type, expected_results + shapes[2].places[i], wanted);
        model_apply(op, type, wanted, operands + shapes[1].places[i]);
    }

    int64_t first = model_random(seed) % 2 ? (int64_t)(model_random(seed) % (uint64_t)count) : 0;
    const int64_t parts[] = {first, count - first};
    for (size_t i = 0; i < LENGTH(parts); i++)
        assert_int_equal(update_walk(&area, shapes[0].low, shapes[0].high, &walkers[0],
                                     op || i ? &walkers[1] : NULL, fetching ? &walkers[2] : NULL,
                                     parts[i] * elements[type].size, type, op),
                         RMA_OK);
    for (int64_t i = 0; i < count; i++)
        settle_element(op, type, memory + shapes[0].places[i], expected + shapes[0].places[i]);
    assert_int_equal(memcmp(memory, expected, ROOM), 0);
    assert_int_equal(memcmp(results, expected_results, ROOM), 0);
    for (int side = 0; side < 3; side++) rma_layout_free(shapes[side].layout);
}

static void any_layout_against_any_layout_matches_the_model(void **state)
{
    (void)state;
    uint64_t seed = 4;
    EACH_DEFINED(type, op) check_walk(&seed, op, type, 120 * (1 + (int64_t)(model_random(&seed) % 3)));
    for (int variant = 0; op_variant(variant); variant++) {
        op_active = op_variant(variant);
        for (int turn = 0; turn < 50; turn++)
            check_walk(&seed, RMA_SUM, turn % 4 ? RMA_INT64 : RMA_FLOAT16, 1200);
    }
    for (int turn = 0; turn < 5; turn++) {
        check_walk(&seed, RMA_SUM, RMA_INT64, 12000);
        check_walk(&seed, RMA_MINLOC, RMA_PAIR_INT64_INT32, 7200);
    }
    assert_lock_free();
}

static void a_range_takes_the_stripe_of_each_of_its_bytes_and_no_other(void **state)
{
    (void)state;
    static const int64_t sizes[] = {0, 1, 16 * (int64_t)STRIPE, 16 * (int64_t)STRIPE + 1, INT64_MAX};
    static const int shifts[] = {16, 16, 16, 17, 59};
    uint64_t seed = 5;
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        update_area_init(&area, NULL, sizes[i], &lock, 0, NULL, NULL);
        uint64_t limit = (uint64_t)(sizes[i] ? sizes[i] : 40 * (int64_t)STRIPE);
        for (int turn = 0; turn < 1000; turn++) {
            int64_t a = (int64_t)(model_random(&seed) % limit) & (turn % 2 ? -1 : -STRIPE);
            int64_t b = (int64_t)(model_random(&seed) % limit);
            unsigned wanted = 0;
            for (int64_t n = min64(a, b) >> shifts[i]; n <= max64(a, b) >> shifts[i]; n++)
                wanted |= 1U << n % 16;
            unsigned taken;
            assert_int_equal(acc_lock_stripes(&area, min64(a, b), max64(a, b) + 1, &taken), RMA_OK);
            for (int n = 0; n < 16; n++)
                assert_int_equal(lock.stripes[n].state != STRIPE_FREE, wanted >> n & 1);
            acc_unlock_stripes(&area, taken);
            assert_int_equal(acc_stripe_of(&area, a), (a >> shifts[i]) % 16);
        }
    }
}

static void the_fast_path_refuses_what_it_cannot_do_at_once(void **state)
{
    (void)state;
    const int64_t one = 1;
    assert_int_equal(update_array(&area, 0, NULL, NULL, 8, RMA_INT64, RMA_NO_OP), RMA_OK);
    assert_int_equal(lock.enrolled, 1 << 3);
    assert_false(update_try(&area, 4, &one, NULL, RMA_INT64, RMA_SUM));
    assert_false(update_try_swap(&area, 4, expected, &one, NULL, RMA_INT64));
    EACH_TYPE(type)
    for (int op = -1; op <= OP_COUNT; op++)
        if (!rma_op_defined((rma_op)op, type))
            assert_false(update_try(&area, 0, &one, NULL, type, (rma_op)op));

    assert_int_equal(acc_lock_stripes(&area, STRIPE, STRIPE + 1, &(unsigned){0}), RMA_OK);
    assert_false(update_try(&area, STRIPE, &one, NULL, RMA_INT64, RMA_SUM));
    assert_false(update_try_swap(&area, STRIPE, expected, &one, NULL, RMA_INT64));
    assert_int_equal(memcmp(memory, expected, ROOM), 0);
    assert_true(update_try(&area, STRIPE - 8, &one, NULL, RMA_INT64, RMA_REPLACE));
    assert_memory_equal(memory + STRIPE - 8, &one, 8);
}

static void a_wait_for_a_dead_holder_ends_with_its_error_and_holds_nothing(void **state)
{
    (void)state;
    lock.stripes[1].state = STRIPE_KERNEL;
    assert_int_equal(update_array(&area, STRIPE - 4, operands, NULL, 8, RMA_INT64, RMA_REPLACE),
                     RMA_ERR_PEER);
    assert_int_equal(checks, 3);
    assert_int_equal(update_array(&area, STRIPE, operands, NULL, 8, RMA_INT64, RMA_REPLACE), RMA_ERR_PEER);
    assert_int_equal(update_swap(&area, STRIPE, expected, operands, NULL, RMA_INT64), RMA_ERR_PEER);
    assert_int_equal(memcmp(memory, expected, ROOM), 0);
    lock.stripes[1].state = STRIPE_FREE;
    assert_lock_free();

    /* Those waits left their claim to the next turn behind, as a waiter that dies would. */
    assert_int_equal(update_array(&area, STRIPE, NULL, results, 16, RMA_BYTE, RMA_NO_OP), RMA_OK);
    assert_int_equal(lock.stripes[1].starving, 0);
}

static rma_status replace_bytes(int64_t offset)
{
    return update_array(&area, offset, operands, NULL, 16, RMA_BYTE, RMA_REPLACE);
}

static void a_kernel_waits_for_atomic_instructions_in_its_own_stripes_only(void **state)
{
    (void)state;
    acc_enrol(&lock, acc_thread_slot(&area));
    acc_enrol(&lock, acc_block_slot(&area, STRIPE));
    reader_slot *slot = acc_try_word(&area, STRIPE);
    assert_non_null(slot);
    assert_int_equal(replace_bytes(STRIPE + 8), RMA_ERR_PEER);
    assert_int_equal(memcmp(memory, expected, ROOM), 0);
    assert_int_equal(replace_bytes(0), RMA_OK);
    /* With its slot taken, an atomic instruction goes under the stripe, and need not wait either. */
    assert_int_equal(update_array(&area, STRIPE, operands, NULL, 8, RMA_INT64, RMA_SUM), RMA_OK);
    acc_release_slot(slot);
    assert_lock_free();
}

static void a_short_kernel_holds_up_only_its_block_and_long_kernels(void **state)
{
    (void)state;
    acc_enrol(&lock, acc_thread_slot(&area));
    acc_enrol(&lock, acc_block_slot(&area, 0));
    reader_slot *slot = acc_try_block(&area, 0, 16);
    assert_non_null(slot);
    assert_int_equal(replace_bytes(8), RMA_ERR_PEER);
    assert_int_equal(update_array(&area, 8, operands, NULL, 8, RMA_INT64, RMA_SUM), RMA_ERR_PEER);
    assert_int_equal(update_array(&area, 0, operands, NULL, 4096, RMA_BYTE, RMA_REPLACE), RMA_ERR_PEER);
    assert_int_equal(memcmp(memory, expected, ROOM), 0);
    for (int64_t offset = 1024; offset <= 4096; offset *= 2) {
        acc_enrol(&lock, acc_block_slot(&area, offset));
        assert_int_equal(replace_bytes(offset), RMA_OK);
        assert_true(update_try(&area, offset, operands, NULL, RMA_INT64, RMA_SUM));
    }
    acc_release_slot(slot);
    assert_lock_free();
}

/* Everything that a program can set: rounding, traps, no subnormals and a short x87 significand. */
static void upset_the_environment(int rounding, int traps)
{
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(traps);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() | 0x8040) & ~0x100U);
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    __asm__ volatile("fldcw %0" : : "m"((uint16_t){control & 0xfcfd}));
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24 | 1 << 25));
#endif
    fesetround(rounding);
}

static void check_in_environment(uint64_t *seed, rma_op op, rma_type type, size_t count, bool upset)
{
    size_t extent = model_extent(type);
    fill_elements(seed, type, expected, count);
    fill_elements(seed, type, operands, count);
    memcpy(memory, expected, count * extent);
    for (size_t at = 0; at < count * extent; at += extent)
        model_apply(op, type, expected + at, operands + at);

    femode_t before, after;
    memset(&before, 0, sizeof before);
    after = before;
    feclearexcept(FE_ALL_EXCEPT);
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    bool may_round = count == 1 && op == RMA_SUM && (type == RMA_FLOAT32 || type == RMA_FLOAT64);
    int watched = FE_ALL_EXCEPT & ~(may_round ? FE_INEXACT : 0);
    if (upset) upset_the_environment(roundings[model_random(seed) % LENGTH(roundings)], watched);
    fegetmode(&before);
    rma_status status = elements[type].size == elements[type].extent
                            ? update_array(&area, 0, operands, NULL, (int64_t)(count * extent), type, op)
                            : rma_reduce_local(memory, operands, (int64_t)count, type, op);
    int raised = fetestexcept(watched);
    feclearexcept(FE_INEXACT); /* x86 has the flags among the modes */
    fegetmode(&after);
    fesetenv(FE_DFL_ENV);
    assert_int_equal(status, RMA_OK);
    assert_int_equal(raised, 0);
    assert_memory_equal(&before, &after, sizeof before);
    for (size_t at = 0; at < count * extent; at += extent)
        settle_element(op, type, memory + at, expected + at);
}

static void no_floating_point_mode_reaches_an_update_and_no_flag_leaves_it(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int variant = 0; op_variant(variant); variant++) {
        op_active = op_variant(variant);
        EACH_DEFINED(type, op)
        {
            for (int turn = 0; turn < 100; turn++) check_in_environment(&seed, op, type, 1, turn % 4);
            check_in_environment(&seed, op, type, 1 + 2300 / model_extent(type), true);
        }
    }
}

/* Numbers of any size and few digits, which cancel, tie, overflow and become subnormal. */
static uint64_t awkward_float(uint64_t *seed, unsigned exponent, int width)
{
    int digits = width == 4 ? 23 : 52;
    uint64_t draw = model_random(seed), top = width == 4 ? 255 : 2047;
    uint64_t fraction = draw & 8 ? draw >> 8 & 3 : (draw >> 8 & 3) << (digits - 2);
    uint64_t size =
        draw & 48 ? ((exponent + (draw & 64 ? (draw >> 16) % 60 : 0)) & top) << digits | fraction : 0;
    return (draw & 1) << (8 * width - 1) | size;
}

static void a_single_sum_is_the_default_one_and_raises_inexact_only_if_it_is(void **state)
{
    (void)state;
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    uint64_t seed = 8;
    for (unsigned turn = 0; turn < 100000; turn++) {
        int width = turn & 4 ? 4 : 8;
        rma_type type = width == 4 ? RMA_FLOAT32 : RMA_FLOAT64;
        unsigned exponent = (unsigned)model_random(&seed);
        uint64_t old = awkward_float(&seed, exponent, width), operand = awkward_float(&seed, exponent, width);
        memcpy(memory, &old, sizeof old);
        memcpy(expected, &old, sizeof old);
        memcpy(operands, &operand, sizeof operand);
        feclearexcept(FE_ALL_EXCEPT);
        model_apply(RMA_SUM, type, expected, operands);
        int watched = FE_ALL_EXCEPT & ~fetestexcept(FE_INEXACT);
        upset_the_environment(roundings[turn % 4], watched);
        rma_status status = update_array(&area, 0, operands, NULL, width, type, RMA_SUM);
        int raised = fetestexcept(watched);
        fesetenv(FE_DFL_ENV);
        assert_int_equal(status, RMA_OK);
        assert_int_equal(raised, 0);
        settle_element(RMA_SUM, type, memory, expected);
    }
}

static void *report_modes(void *argument)
{
    *(bool *)argument = fegetround() == FE_TONEAREST && fegetexcept() == 0;
    return NULL;
}

static void a_thread_of_the_library_inherits_no_floating_point_mode(void **state)
{
    (void)state;
    pthread_t thread;
    bool plain = false;
    upset_the_environment(FE_UPWARD, FE_ALL_EXCEPT);
    int error = thread_start(&thread, report_modes, &plain), rounding = fegetround();
    fesetenv(FE_DFL_ENV);
    assert_int_equal(error, 0);
    pthread_join(thread, NULL);
    assert_true(plain);
    assert_int_equal(rounding, FE_UPWARD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(arrays_and_single_elements_match_the_model, fresh_area),
        cmocka_unit_test_setup(an_array_of_many_pieces_matches_the_model, fresh_area),
        cmocka_unit_test_setup(no_floating_point_mode_reaches_an_update_and_no_flag_leaves_it, fresh_area),
        cmocka_unit_test_setup(a_single_sum_is_the_default_one_and_raises_inexact_only_if_it_is, fresh_area),
        cmocka_unit_test(a_thread_of_the_library_inherits_no_floating_point_mode),
        cmocka_unit_test_setup(a_swap_compares_every_bit_but_the_padding, fresh_area),
        cmocka_unit_test_setup(any_layout_against_any_layout_matches_the_model, fresh_area),
        cmocka_unit_test_setup(a_range_takes_the_stripe_of_each_of_its_bytes_and_no_other, fresh_area),
        cmocka_unit_test_setup(the_fast_path_refuses_what_it_cannot_do_at_once, fresh_area),
        cmocka_unit_test_setup(a_wait_for_a_dead_holder_ends_with_its_error_and_holds_nothing, fresh_area),
        cmocka_unit_test_setup(a_kernel_waits_for_atomic_instructions_in_its_own_stripes_only, fresh_area),
        cmocka_unit_test_setup(a_short_kernel_holds_up_only_its_block_and_long_kernels, fresh_area),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
