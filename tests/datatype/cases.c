/* Layouts with known answers: MPI's bound rules, normal forms, 64-bit counts, limits and bad arguments. */
#include "datatype/element.h"
#include "datatype/overlap.h"
#include "datatype/rows.h"
#include "datatype/walk.h"
#include "datatype/wire.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <cmocka.h>

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define MEMBERS(...) ((const rma_layout *const[]){__VA_ARGS__})
#define BYTE rma_layout_of(RMA_BYTE)
#define INT rma_layout_of(RMA_INT32)
#define DOUBLE rma_layout_of(RMA_FLOAT64)
#define TERA ((int64_t)1 << 40)

/* A layout that lasts until the end of the test. */
#define MAKE(constructor, ...) keep(rma_layout_##constructor(__VA_ARGS__, &newest))

#define REFUSED(status, cause, constructor, ...)                                     \
    do {                                                                             \
        rma_layout *untouched = NULL;                                                \
        assert_int_equal(rma_layout_##constructor(__VA_ARGS__, &untouched), status); \
        assert_null(untouched);                                                      \
        assert_non_null(strstr(rma_last_error(), cause));                            \
    } while (0)

/* Size, lb, extent, true lb, true extent. */
#define assert_bounds(layout, ...) \
    assert_memory_equal((rma_bounds[]){rma_layout_bounds(layout)}, LIST(__VA_ARGS__), sizeof(rma_bounds))

static rma_layout *newest, *kept[4096];
static size_t kept_count;

static const rma_layout *keep(rma_status status)
{
    assert_int_equal(status, RMA_OK);
    assert_true(kept_count < LENGTH(kept));
    return kept[kept_count++] = newest;
}

static int free_kept(void **state)
{
    (void)state;
    while (kept_count > 0) rma_layout_free(kept[--kept_count]);
    return 0;
}

static const rma_layout *through_the_wire(const rma_layout *layout)
{
    void *wire = malloc((size_t)layout_wire_size(layout));
    layout_serialise(layout, wire);
    rma_status status = layout_deserialise(wire, layout_wire_size(layout), &newest);
    free(wire);
    return keep(status);
}

/* The longest run from a byte of one repetition based at NULL: offset, length, count and stride. */
static void assert_run(const rma_layout *layout, int64_t position, const int64_t *expected)
{
    walker walk;
    walk_start(&walk, layout, 1, NULL);
    walk_seek(&walk, position);
    walk_run run = walk_next(&walk, layout->bounds.size - position);
    assert_int_equal((intptr_t)run.address, expected[0]);
    assert_int_equal(run.length, expected[1]);
    assert_int_equal(run.count, expected[2]);
    if (run.count > 1) assert_int_equal(run.stride, expected[3]);
}

static void elements_are_static_and_named(void **state)
{
    (void)state;
    for (rma_type type = RMA_BYTE; element_valid(type); type++) {
        const rma_layout *layout = rma_layout_of(type), *copy = through_the_wire(layout);
        assert_ptr_equal(layout_retain(layout), layout);
        for (int i = 0; i < 3; i++) rma_layout_free((rma_layout *)layout);
        assert_int_equal(rma_layout_type(copy), type);
        assert_memory_equal(&copy->bounds, &layout->bounds, sizeof(rma_bounds));
        assert_int_equal(layout_wire_size(copy), layout_wire_size(layout));
        assert_int_equal(copy->blocks, layout->blocks);
        assert_non_null(rma_type_name(type));
    }
    assert_string_equal(rma_type_name(RMA_FLOAT64), "float64");
    assert_null(rma_type_name(RMA_TYPE_MIXED));
    assert_null(rma_layout_of((rma_type)TYPE_COUNT));
    assert_null(rma_layout_of((rma_type)-1));
}

static void padding_of_pairs_is_not_data(void **state)
{
    (void)state;
    assert_bounds(rma_layout_of(RMA_PAIR_FLOAT64_INT32), 12, 0, 16, 0, 12);
    assert_bounds(rma_layout_of(RMA_PAIR_FLOAT80_INT32), 20, 0, 32, 0, 20);
    const rma_layout *pairs = MAKE(contiguous, 2, rma_layout_of(RMA_PAIR_INT16_INT32));
    assert_bounds(pairs, 12, 0, 16, 0, 16);
    assert_int_equal(rma_layout_type(pairs), RMA_PAIR_INT16_INT32);
    char memory[] = "................";
    walker walk;
    walk_start(&walk, pairs, 1, memory);
    walk_unpack(&walk, "aabbbbccdddd", 12);
    assert_string_equal(memory, "aa..bbbbcc..dddd");
}

static void bounds_follow_mpi(void **state)
{
    (void)state;
    assert_bounds(MAKE(vector, 3, 2, -40, DOUBLE), 48, -80, 96, -80, 96);
    const rma_layout *wide = MAKE(resized, INT, -3, 9), *backwards = MAKE(resized, INT, 6, -9);
    assert_bounds(MAKE(contiguous, 2, wide), 8, -3, 18, 0, 13);
    assert_bounds(MAKE(contiguous, 3, backwards), 12, -12, 9, -18, 22);
    /* Set bounds hold against data outside them, unless their block is empty. */
    assert_bounds(MAKE(struct, 2, LIST(1, 1), LIST(100, 0), MEMBERS(DOUBLE, wide)), 12, -3, 9, 0, 108);
    assert_bounds(MAKE(struct, 2, LIST(1, 0), LIST(100, 0), MEMBERS(DOUBLE, wide)), 8, 100, 8, 100, 8);
    const rma_layout *empty = MAKE(indexed, 0, NULL, NULL, INT), *gap = MAKE(resized, empty, 0, 10);
    assert_bounds(MAKE(vector, 4, 1, 16, empty), 0, 0, 0, 0, 0);
    assert_bounds(MAKE(vector, 4, 1, 16, gap), 0, 0, 58, 0, 0);
    assert_int_equal(rma_layout_type(MAKE(struct, 2, LIST(1, 1), LIST(0, 8), MEMBERS(empty, DOUBLE))),
                     RMA_FLOAT64);
}

static void a_dense_subarray_lies_at_its_true_lower_bound(void **state)
{
    (void)state;
    const rma_layout *rows = MAKE(subarray, 2, LIST(10, 4), LIST(2, 4), LIST(3, 0), RMA_ORDER_C, DOUBLE);
    assert_bounds(rows, 64, 0, 320, 96, 64);
    layout_span span = {0};
    assert_true(layout_measure(rows, 1, &span) && span.contiguous && span.low == 96 && span.high == 160);
    assert_true(layout_measure(rows, 2, &span) && !span.contiguous && span.low == 96 && span.high == 480);
}

static void regular_descriptions_become_one_run(void **state)
{
    (void)state;
    assert_run(MAKE(subarray, 3, LIST(8, 8, 8), LIST(8, 8, 1), LIST(0, 0, 1), RMA_ORDER_C, DOUBLE), 0,
               LIST(8, 8, 64, 64));
    assert_run(MAKE(indexed_block, 4, 2, LIST(90, 60, 30, 0), INT), 0, LIST(90, 8, 4, -30));
    assert_run(MAKE(indexed, 5, LIST(1, 2, 0, 2, 1), LIST(0, 4, 7, 20, 28), INT), 0, LIST(0, 12, 2, 20));
    assert_run(MAKE(struct, 2, LIST(1, 1), LIST(4, 12), MEMBERS(DOUBLE, INT)), 0, LIST(4, 12, 1));
    /* Neighbours in memory that are not in the stream stay apart. */
    assert_run(MAKE(indexed, 2, LIST(1, 2), LIST(8, 0), INT), 0, LIST(8, 4, 1));

    int64_t box[1000];
    for (int64_t i = 0; i < 1000; i++) box[i] = i / 100 * 9000 + i / 10 % 10 * 200 + i % 10 * 8;
    const rma_layout *listed = MAKE(indexed_block, 1000, 1, box, DOUBLE);
    assert_run(listed, 800, LIST(9000, 80, 10, 200));
    assert_true(layout_wire_size(listed) < 128);
}

/* Each length has its own loop or shares one with its neighbours; none may touch a gap. */
static void blocks_of_every_length_are_copied_exactly(void **state)
{
    (void)state;
    enum { BLOCKS = 7, LONGEST = 300, STRIDE = LONGEST + 2 };
    static char packed[BLOCKS * LONGEST], back[sizeof packed], memory[BLOCKS * STRIDE], model[sizeof memory];
    for (size_t i = 0; i < sizeof packed; i++) packed[i] = (char)(i % 113 + 1);
    for (int kind = 0; kind < 3; kind++)
        for (int64_t length = 1; length <= LONGEST; length++) {
            int64_t lengths[BLOCKS], at[BLOCKS], bytes = 0;
            memset(memory, 0, sizeof memory);
            memset(model, 0, sizeof model);
            for (int64_t i = 0; i < BLOCKS; bytes += lengths[i++]) {
                lengths[i] = kind == 2 && i == 0 ? length / 2 : length;
                at[i] = (kind == 0 ? i : i * 3 % BLOCKS) * STRIDE + 1;
                memcpy(model + at[i], packed + bytes, (size_t)lengths[i]);
            }
            walker walk;
            walk_start(&walk, MAKE(indexed, BLOCKS, lengths, at, BYTE), 1, memory);
            walk_unpack(&walk, packed, bytes);
            assert_memory_equal(memory, model, sizeof memory);
            walk_seek(&walk, 0);
            walk_pack(&walk, back, bytes);
            assert_memory_equal(back, packed, (size_t)bytes);

            walker source;
            walk_start(&source, walk.layout, 1, model);
            memset(memory, 0, sizeof memory);
            walk_seek(&walk, 0);
            walk_copy(&walk, &source, bytes);
            assert_memory_equal(memory, model, sizeof memory);
        }
}

/* Equal, dividing and unrelated lengths, on both sides of the length from which copies are direct. */
/* Each side's last block ends where a forbidden page begins. */
static void close_blocks_are_copied_and_nothing_between_or_beyond(void **state)
{
    enum { SIDE = 1 << 16, WIDEST = 24 };
    static char expected[SIDE];
    (void)state;
    char *from = mmap(NULL, 4 * (size_t)SIDE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
         *to = from + 2 * (size_t)SIDE;
    assert_int_equal(
        mprotect(from, SIDE, PROT_READ | PROT_WRITE) | mprotect(to, SIDE, PROT_READ | PROT_WRITE), 0);
    for (int i = 0; i < SIDE; i++) from[i] = (char)(i % 251 + 1);
    for (int64_t length = 2, count = 120; length <= WIDEST; length += 2)
        for (int64_t in = 0; in <= WIDEST; in += 2)
            for (int64_t out = 0; out <= WIDEST; out += 2, count = 120 + (count + 1) % 41) {
                int64_t read = SIDE - (count - 1) * in - length, written = SIDE - (count - 1) * out - length;
                memset(to, 0, SIDE);
                memset(expected, 0, SIDE);
                for (int64_t i = 0; i < count; i++)
                    memcpy(expected + written + i * out, from + read + i * in, (size_t)length);
                rows_copy(to + written, out, from + read, in, length, count);
                assert_int_equal(memcmp(to, expected, SIDE), 0);
            }
    munmap(from, 4 * (size_t)SIDE);
}

static void vectors_copy_to_vectors_in_pieces(void **state)
{
    (void)state;
    enum { BYTES = 14400, PIECE = 5003 };
    static const int64_t lengths[] = {4, 8, 24, 100, 288, 600};
    static char source[3 * BYTES], target[sizeof source], model[sizeof source];
    for (size_t i = 0; i < sizeof source; i++) source[i] = (char)(i % 113 + 1);
    for (size_t pair = 0; pair < LENGTH(lengths) * LENGTH(lengths); pair++) {
        int64_t a = lengths[pair / LENGTH(lengths)], b = lengths[pair % LENGTH(lengths)];
        memset(target, 0, sizeof target);
        memset(model, 0, sizeof model);
        for (int64_t i = 0; i < BYTES; i++) model[i / a * (a + 3) + i % a] = source[i / b * (b + 5) + i % b];
        walker to, from;
        walk_start(&to, MAKE(vector, BYTES / a, a, a + 3, BYTE), 1, target);
        walk_start(&from, MAKE(vector, BYTES / b, b, b + 5, BYTE), 1, source);
        for (int64_t left = BYTES; left > 0; left -= PIECE) walk_copy(&to, &from, min64(left, PIECE));
        assert_memory_equal(target, model, sizeof model);
    }
}

static void counts_have_64_bits(void **state)
{
    (void)state;
    const rma_layout *huge =
        through_the_wire(MAKE(vector, 1000, 1, -TERA * 32, MAKE(vector, TERA, 1, 16, INT)));
    assert_int_equal(huge->bounds.size, 4000 * TERA);
    assert_int_equal(huge->bounds.true_lb, -TERA * 32 * 999);
    assert_run(huge, 4 * (7 * TERA + 5), LIST(-TERA * 32 * 7 + 80, 4, TERA - 5, 16));
    assert_run(MAKE(contiguous, TERA, DOUBLE), TERA + 1, LIST(TERA + 1, 7 * TERA - 1, 1));
    assert_run(MAKE(indexed, 2, LIST(TERA, 3), LIST(0, -TERA), INT), 4 * TERA + 2, LIST(2 - TERA, 10, 1));
}

static void overflow_is_refused(void **state)
{
    (void)state;
    const rma_layout *far = MAKE(resized, INT, 0, INT64_MAX / 2), *thin = MAKE(resized, DOUBLE, 0, 0);
    REFUSED(RMA_ERR_COUNT, "64 bits", contiguous, INT64_MAX / 4, DOUBLE);
    REFUSED(RMA_ERR_COUNT, "64 bits", contiguous, INT64_MAX / 4, thin);
    REFUSED(RMA_ERR_COUNT, "64 bits", contiguous, 3, far);
    REFUSED(RMA_ERR_COUNT, "64 bits", vector, 2, 1, INT64_MIN, INT);
    REFUSED(RMA_ERR_COUNT, "64 bits", vector, 2, 1, INT64_MAX, thin);
    REFUSED(RMA_ERR_COUNT, "64 bits", resized, INT, 1, INT64_MAX);
    REFUSED(RMA_ERR_COUNT, "64 bits", indexed_block, 1, 1, LIST(INT64_MAX - 2), thin);
    REFUSED(RMA_ERR_COUNT, "64 bits", indexed_block, 2, 1, LIST(INT64_MIN, 0), INT);
    REFUSED(RMA_ERR_COUNT, "64 bits", indexed_block, 2, INT64_MAX / 8, LIST(0, 0), thin);
    REFUSED(RMA_ERR_COUNT, "64 bits", subarray, 2, LIST(TERA, TERA), LIST(1, 1), LIST(0, 0), RMA_ORDER_C,
            INT);
    layout_span span;
    assert_false(layout_measure(INT, -1, &span));
    assert_false(layout_measure(thin, INT64_MAX / 4, &span));
    assert_false(layout_measure(far, 4, &span));
    assert_false(layout_measure(MAKE(resized, INT, 0, INT64_MIN), 2, &span));
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    REFUSED(RMA_ERR_COUNT, "count is negative", contiguous, -1, INT);
    REFUSED(RMA_ERR_TYPE, "inner", contiguous, 1, NULL);
    REFUSED(RMA_ERR_TYPE, "inner", resized, NULL, 0, 1);
    REFUSED(RMA_ERR_COUNT, "length is negative", vector, 1, -1, 8, INT);
    REFUSED(RMA_ERR_COUNT, "length is negative", indexed_block, 0, -1, NULL, INT);
    REFUSED(RMA_ERR_COUNT, "block 1", indexed, 2, LIST(1, -1), LIST(0, 8), INT);
    REFUSED(RMA_ERR_ARG, "lengths", indexed, 1, NULL, LIST(0), INT);
    REFUSED(RMA_ERR_ARG, "displacements", indexed_block, 1, 1, NULL, INT);
    REFUSED(RMA_ERR_ARG, "members", struct, 1, LIST(1), LIST(0), NULL);
    REFUSED(RMA_ERR_TYPE, "block 1", struct, 2, LIST(1, 1), LIST(0, 8), MEMBERS(INT, NULL));
    REFUSED(RMA_ERR_ARG, "0 dimensions", subarray, 0, NULL, NULL, NULL, RMA_ORDER_C, INT);
    REFUSED(RMA_ERR_ARG, "starts", subarray, 1, LIST(4), LIST(2), NULL, RMA_ORDER_C, INT);
    REFUSED(RMA_ERR_ARG, "order", subarray, 1, LIST(4), LIST(2), LIST(0), (rma_array_order)2, INT);
    REFUSED(RMA_ERR_ARG, "dimension 1", subarray, 2, LIST(4, 4), LIST(2, 2), LIST(2, 3), RMA_ORDER_C, INT);
    assert_int_equal(rma_layout_contiguous(1, INT, NULL), RMA_ERR_ARG);
}

static void nesting_that_folds_has_no_limit(void **state)
{
    (void)state;
    const rma_layout *layout = MAKE(vector, 2, 1, 8, INT);
    for (int64_t i = 0; i < 1500; i++)
        layout = MAKE(resized, MAKE(indexed_block, 1, 1, LIST(1), layout), 0, i);
    assert_run(layout, 0, LIST(1500, 4, 2, 8));
}

static bool may_overlap(const rma_layout *layout, int64_t count)
{
    walker walk;
    walk_start(&walk, layout, count, NULL);
    return shape_may_overlap(&walk.top);
}

static void ordinary_layouts_are_known_not_to_overlap(void **state)
{
    (void)state;
    enum { BLOCKS = 1009 }; /* a prime, so that multiples shuffle */
    static int64_t lengths[BLOCKS], at[BLOCKS];
    for (int64_t i = 0; i < BLOCKS; i++) {
        lengths[i] = 1 + i % 3;
        at[i] = i * 400 % BLOCKS * 24 - 5000;
    }
    assert_false(may_overlap(MAKE(indexed, BLOCKS, lengths, at, DOUBLE), 3));
    assert_false(may_overlap(MAKE(indexed_block, BLOCKS, 3, at, DOUBLE), 3));
    at[700] = at[2] + 16;
    assert_true(may_overlap(MAKE(indexed, BLOCKS, lengths, at, DOUBLE), 1));

    assert_false(may_overlap(MAKE(vector, 9, 2, -8, INT), 5));
    assert_true(may_overlap(MAKE(vector, 9, 2, -4, INT), 1));
    assert_false(
        may_overlap(MAKE(subarray, 3, LIST(5, 6, 7), LIST(2, 3, 4), LIST(1, 1, 1), RMA_ORDER_C, INT), 4));
    assert_false(may_overlap(rma_layout_of(RMA_PAIR_INT16_INT32), 7));
    const rma_layout *column = MAKE(resized, MAKE(vector, 6, 1, 40, INT), 0, 4);
    assert_false(may_overlap(column, 10));
    assert_true(may_overlap(column, 11));
}

/* Two layouts, each made of both of the level below, have 2^levels blocks. */
static const rma_layout *doubling(int levels)
{
    const rma_layout *a = BYTE, *b = INT;
    for (int i = 0; i < levels; i++) {
        const rma_layout *next = MAKE(struct, 2, LIST(1, 1), LIST(0, a->bounds.extent + 1), MEMBERS(a, b));
        b = MAKE(struct, 2, LIST(1, 1), LIST(0, b->bounds.extent + 2), MEMBERS(b, a));
        a = next;
    }
    return a;
}

static void shared_members_are_stored_and_sent_once(void **state)
{
    (void)state;
    const rma_layout *layout = doubling(50), *copy = through_the_wire(layout);
    assert_int_equal(copy->bounds.size, (int64_t)5 << 49);
    assert_true(layout_wire_size(layout) < 20000);
    assert_run(copy, copy->bounds.size - 1, LIST(layout->bounds.extent - 1, 1, 1));
}

/* Builds on a shared layout, sends it, and drops the reference that it was given. */
static void *use_and_drop(void *shared)
{
    int64_t size = layout_wire_size(shared);
    char *first = malloc((size_t)size), *again = malloc((size_t)size);
    layout_serialise(shared, first);
    bool same = true;
    for (int i = 0; i < 2000 && same; i++) {
        rma_layout *outer = NULL;
        layout_serialise(shared, again);
        same = rma_layout_vector(2, 3, 1, shared, &outer) == RMA_OK && !memcmp(first, again, (size_t)size);
        rma_layout_free(outer);
    }
    free(first);
    free(again);
    rma_layout_free(shared);
    return same ? &kept : NULL;
}

static void threads_share_a_layout_that_its_maker_has_freed(void **state)
{
    pthread_t threads[3];
    const rma_layout *shared = doubling(12);
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_and_drop, layout_retain(shared)), 0);
    free_kept(state);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

#define assert_malformed(cause, ...)                                                                \
    do {                                                                                            \
        assert_int_equal(layout_deserialise(LIST(__VA_ARGS__), sizeof(LIST(__VA_ARGS__)), &newest), \
                         RMA_ERR_TYPE);                                                             \
        assert_non_null(strstr(rma_last_error(), cause));                                           \
    } while (0)

static void the_decoder_names_what_is_wrong(void **state)
{
    (void)state;
    enum { NODE = 1 << 16, ENTRY = 1 << 8 };
    assert_malformed("24 bytes", RMA_BYTE, 0, 8);
    assert_malformed("header", TYPE_COUNT, 0, 8, 0, 1, 0, 8);
    assert_malformed("header", TERA, 0, 8, 0, 1, 0, 8);
    assert_malformed("to spare", RMA_BYTE, 0, 8, 0, 1, 0, 8, 0);
    assert_malformed("root", RMA_BYTE, 0, 8, 0, 1, 0, -1);
    assert_malformed("splits", RMA_FLOAT64, 0, 8, 0, 2, 16, 4);
    assert_malformed("cut short", NODE, 0, 8, TERA + SHAPE_RAGGED, 0, 8, 0, 1, 0, -1);
    assert_malformed("earlier node", NODE, 0, 8, ENTRY + SHAPE_LIST, 0, 1, 0, -1, 0, 1, 0, -1);

    enum { LEVELS = SHAPE_DEPTH_MAX + 1 };
    static int64_t chain[3 + 5 * LEVELS + 4] = {(int64_t)LEVELS * NODE};
    int64_t *next = chain + 3;
    for (int64_t level = 0; level <= LEVELS; level++, next += 4) {
        if (level < LEVELS) *next++ = ENTRY + SHAPE_LIST;
        memcpy(next, LIST(0, 1, 0, level ? -level : 8), WIRE_PART);
    }
    assert_int_equal(layout_deserialise(chain, sizeof chain, &newest), RMA_ERR_LIMIT);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, free_kept)
    const struct CMUnitTest tests[] = {
        TEST(elements_are_static_and_named),
        TEST(padding_of_pairs_is_not_data),
        TEST(bounds_follow_mpi),
        TEST(a_dense_subarray_lies_at_its_true_lower_bound),
        TEST(regular_descriptions_become_one_run),
        TEST(blocks_of_every_length_are_copied_exactly),
        TEST(close_blocks_are_copied_and_nothing_between_or_beyond),
        TEST(vectors_copy_to_vectors_in_pieces),
        TEST(counts_have_64_bits),
        TEST(overflow_is_refused),
        TEST(bad_arguments_are_named),
        TEST(nesting_that_folds_has_no_limit),
        TEST(ordinary_layouts_are_known_not_to_overlap),
        TEST(shared_members_are_stored_and_sent_once),
        TEST(threads_share_a_layout_that_its_maker_has_freed),
        TEST(the_decoder_names_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
