/* Random nested layouts against their naive type maps: bounds, every way of walking, and the wire. */
#include "datatype/overlap.h"
#include "datatype/random_layout.h"
#include "datatype/walk.h"
#include "datatype/wire.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { ROUNDS = 1000 };

/* Some repetitions of a layout, over memory that ends where the data does. */
typedef struct subject {
    random_layout made;
    int64_t repeats, bytes, low, width;
    int64_t *offsets; /* of each byte of the stream, from `memory` */
    char *memory, *expected;
    walker walk;
} subject;

static char *noise(uint64_t *seed, int64_t bytes)
{
    char *memory = malloc((size_t)max64(bytes, 1));
    assert_non_null(memory);
    for (int64_t i = 0; i < bytes; i += 8) {
        uint64_t bits = random_next(seed);
        memcpy(memory + i, &bits, (size_t)min64(8, bytes - i));
    }
    return memory;
}

static void subject_start(subject *it, const rma_layout *layout)
{
    walk_start(&it->walk, layout, it->repeats, address_at(it->memory, -it->low));
}

static subject subject_make(uint64_t *seed)
{
    random_options options = {.depth = (int)random_between(seed, 0, 6), .elements = 400};
    if (random_one_in(seed, 2)) options.type = random_one_in(seed, 2) ? RMA_BYTE : RMA_FLOAT64;
    subject it = {.made = random_layout_make(seed, &options)};
    int64_t reach = max64(llabs(it.made.bounds.extent), it.made.bounds.size) + 1;
    it.repeats = random_one_in(seed, 4) ? min64(random_between(seed, 8, 900), 30000 / reach + 1)
                                        : random_count(seed, 3);
    it.bytes = it.repeats * it.made.bounds.size;
    it.offsets = random_layout_bytes(&it.made, it.repeats);
    for (int64_t i = 0; i < it.bytes; i++) it.low = i ? min64(it.low, it.offsets[i]) : it.offsets[0];
    for (int64_t i = 0; i < it.bytes; i++) {
        it.offsets[i] -= it.low;
        it.width = max64(it.width, it.offsets[i] + 1);
    }
    uint64_t same = *seed;
    it.memory = noise(seed, it.width);
    it.expected = noise(&same, it.width);
    subject_start(&it, it.made.layout);
    return it;
}

static void subject_free(subject *it)
{
    assert_true(memcmp(it->memory, it->expected, (size_t)it->width) == 0);
    random_layout_free(&it->made);
    free(it->offsets);
    free(it->memory);
    free(it->expected);
}

/* Runs a check on the subjects of a range of seeds. */
static void for_subjects(uint64_t first, void (*check)(uint64_t *seed, subject *it))
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = first * ROUNDS + round;
        subject it = subject_make(&seed);
        check(&seed, &it);
        subject_free(&it);
    }
}

/* 1 to `left` bytes: a few, many or all. */
static int64_t cut(uint64_t *seed, int64_t left)
{
    if (random_one_in(seed, 8)) return left;
    return random_between(seed, 1, random_one_in(seed, 2) ? min64(left, 20) : left);
}

static void expect_bounds(const rma_layout *layout, const random_layout *made)
{
    rma_bounds bounds = rma_layout_bounds(layout);
    assert_memory_equal(&bounds, &made->bounds, sizeof bounds);
    if (made->count > 0) assert_int_equal(rma_layout_type(layout), made->type);
}

static int64_t count_rows(const rma_layout *layout)
{
    walker walk;
    walk_start(&walk, layout, 1, NULL);
    int64_t rows = 0;
    for (int64_t left = layout->bounds.size; left > 0;) {
        walk_run run = walk_next(&walk, left);
        rows += run.count;
        left -= run.count * run.length;
    }
    return rows;
}

static void check_measures(uint64_t *seed, subject *it)
{
    (void)seed;
    expect_bounds(it->made.layout, &it->made);
    layout_span span = {0};
    assert_true(layout_measure(it->made.layout, it->repeats, &span));
    assert_int_equal(span.bytes, it->bytes);
    assert_int_equal(span.low, it->low);
    assert_int_equal(span.high, it->low + it->width);
    assert_int_equal(it->made.layout->blocks, count_rows(it->made.layout));
    bool contiguous = true;
    for (int64_t i = 0; i < it->bytes; i++) contiguous &= it->offsets[i] == i;
    assert_int_equal(span.contiguous, contiguous);
    assert_true(shape_may_overlap(&it->walk.top) || random_layout_disjoint(&it->made, it->repeats));
}

static void expect_pack(uint64_t *seed, subject *it, int64_t at, int64_t bytes)
{
    char *packed = noise(seed, bytes);
    walk_pack(&it->walk, packed, bytes);
    for (int64_t i = 0; i < bytes; i++)
        if (packed[i] != it->expected[it->offsets[at + i]]) fail_msg("byte %lld", (long long)(at + i));
    free(packed);
}

/* Where a layout overlaps itself, the later byte of the stream stays. */
static void expect_unpack(uint64_t *seed, subject *it, int64_t at, int64_t bytes)
{
    char *packed = noise(seed, bytes);
    walk_unpack(&it->walk, packed, bytes);
    for (int64_t i = 0; i < bytes; i++) it->expected[it->offsets[at + i]] = packed[i];
    free(packed);
}

static void expect_runs(uint64_t *seed, subject *it, int64_t at, int64_t bytes)
{
    (void)seed;
    for (int64_t end = at + bytes; at < end;) {
        walk_run run = walk_next(&it->walk, end - at);
        assert_true(run.length > 0 && run.count > 0 && run.length * run.count <= end - at);
        for (int64_t row = 0; row < run.count; row++)
            for (int64_t i = 0; i < run.length; i++, at++)
                if (run.address + row * run.stride + i != it->memory + it->offsets[at])
                    fail_msg("byte %lld", (long long)at);
    }
}

static void (*const ways[])(uint64_t *, subject *, int64_t, int64_t) = {expect_pack, expect_unpack,
                                                                        expect_runs};

static void check_pieces(uint64_t *seed, subject *it)
{
    for (size_t way = 0; way < LENGTH(ways); way++) {
        subject_start(it, it->made.layout);
        ways[way](seed, it, 0, 0);
        for (int64_t at = 0, bytes; at < it->bytes; at += bytes) {
            bytes = cut(seed, it->bytes - at);
            ways[way](seed, it, at, bytes);
        }
    }
}

static void check_mixed_with_seeks(uint64_t *seed, subject *it)
{
    for (int64_t step = 0, at = 0; step < 12 && it->bytes > 0; step++) {
        if (at == it->bytes || random_one_in(seed, 3)) {
            at = random_between(seed, 0, it->bytes - 1);
            walk_seek(&it->walk, at);
        }
        int64_t bytes = cut(seed, it->bytes - at);
        ways[random_next(seed) % LENGTH(ways)](seed, it, at, bytes);
        at += bytes;
    }
}

/* Half of the sources have the target's layout, so that blocks line up. */
static void check_copy(uint64_t *seed, subject *to)
{
    subject from = *to;
    bool twin = random_one_in(seed, 2);
    if (twin) {
        from.memory = noise(seed, from.width);
        subject_start(&from, from.made.layout);
    } else {
        from = subject_make(seed);
    }
    int64_t total = min64(to->bytes, from.bytes);
    if (random_one_in(seed, 4)) total /= 2;
    int64_t skip = random_between(seed, 0, from.bytes - total);
    walk_seek(&from.walk, skip);
    for (int64_t at = 0, bytes; at < total; at += bytes) {
        bytes = cut(seed, total - at);
        walk_copy(&to->walk, &from.walk, bytes);
    }
    for (int64_t i = 0; i < total; i++) to->expected[to->offsets[i]] = from.memory[from.offsets[skip + i]];
    if (twin)
        free(from.memory);
    else
        subject_free(&from);
}

/* The form starts at byte 1 of the result, to be unaligned. */
static char *serialised(uint64_t *seed, const rma_layout *layout)
{
    assert_int_equal(layout_wire_size(layout) % 8, 0);
    char *wire = noise(seed, layout_wire_size(layout) + 1);
    layout_serialise(layout, wire + 1);
    return wire;
}

static void check_round_trip(uint64_t *seed, subject *it)
{
    int64_t size = layout_wire_size(it->made.layout);
    char *wire = serialised(seed, it->made.layout);
    rma_layout *copy = NULL;
    assert_int_not_equal(layout_deserialise(wire + 1, random_between(seed, 0, size - 1), &copy), RMA_OK);
    assert_null(copy);
    assert_int_equal(layout_deserialise(wire + 1, size, &copy), RMA_OK);
    free(wire);
    expect_bounds(copy, &it->made);
    assert_int_equal(layout_wire_size(copy), size);
    assert_int_not_equal(copy->id, it->made.layout->id);
    subject_start(it, copy);
    check_mixed_with_seeks(seed, it);
    rma_layout_free(copy);
}

/* Whatever a layout claims as its true bounds must be where its walker goes. */
static void expect_honest(uint64_t *seed, const rma_layout *layout)
{
    enum { WALKED_MAX = 1 << 13 };
    rma_bounds bounds = rma_layout_bounds(layout);
    int64_t low = INT64_MAX, high = INT64_MIN, bytes = min64(bounds.size, WALKED_MAX);
    int64_t skip = bytes < bounds.size ? random_between(seed, 0, bounds.size - bytes) : 0;
    if (bytes == 0) return;
    walker walk;
    walk_start(&walk, layout, 1, NULL);
    walk_seek(&walk, skip);
    for (int64_t left = bytes; left > 0;) {
        walk_run run = walk_next(&walk, left);
        int64_t first = (intptr_t)run.address,
                last = (intptr_t)shape_step(run.address, run.count - 1, run.stride);
        low = min64(low, min64(first, last));
        high = max64(high, max64(first, last) + run.length);
        left -= run.count * run.length;
    }
    assert_true(low >= bounds.true_lb && high <= bounds.true_lb + bounds.true_extent);
    if (bytes == bounds.size) assert_int_equal(high - low, bounds.true_extent);
    if (bounds.true_extent > WALKED_MAX) return;
    char *memory = noise(seed, bounds.true_extent), *packed = noise(seed, bytes);
    walk_start(&walk, layout, 1, shape_step(memory, -1, bounds.true_lb));
    walk_seek(&walk, skip);
    walk_unpack(&walk, packed, bytes);
    free(memory);
    free(packed);
}

static int64_t accepted, refused;

static void check_mutations(uint64_t *seed, subject *it)
{
    static const int64_t extremes[] = {0, 1, -1, -2, INT64_MAX, INT64_MIN, INT64_MAX / 2, INT32_MAX};
    int64_t size = layout_wire_size(it->made.layout);
    for (int trial = 0; trial < 12; trial++) {
        char *wire = serialised(seed, it->made.layout);
        for (int64_t changes = random_between(seed, 1, 3); changes > 0; changes--) {
            char *at = wire + 1 + 8 * random_between(seed, 0, size / 8 - 1);
            uint64_t word;
            memcpy(&word, at, 8);
            switch (random_between(seed, 0, 2)) {
            case 0: word ^= (uint64_t)1 << random_between(seed, 0, 63); break;
            case 1: word += (uint64_t)random_between(seed, -8, 8); break;
            default: word = (uint64_t)extremes[random_next(seed) % LENGTH(extremes)]; break;
            }
            memcpy(at, &word, 8);
        }
        rma_layout *layout = NULL;
        if (layout_deserialise(wire + 1, size, &layout) == RMA_OK) {
            expect_honest(seed, layout);
            accepted++;
        } else {
            assert_null(layout);
            refused++;
        }
        rma_layout_free(layout);
        free(wire);
    }
}

static void bounds_and_spans_match_the_type_map(void **state)
{
    (void)state;
    for_subjects(0, check_measures);
}

static void walks_resume_at_any_byte(void **state)
{
    (void)state;
    for_subjects(1, check_pieces);
}

static void seeks_and_all_ways_of_walking_mix(void **state)
{
    (void)state;
    for_subjects(2, check_mixed_with_seeks);
}

static void any_layout_copies_to_any_other(void **state)
{
    (void)state;
    for_subjects(3, check_copy);
}

static void a_serialised_layout_comes_back_the_same(void **state)
{
    (void)state;
    for_subjects(4, check_round_trip);
}

static void damaged_wire_data_is_refused_or_has_honest_bounds(void **state)
{
    (void)state;
    for_subjects(5, check_mutations);
    assert_true(accepted > ROUNDS && refused > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_and_spans_match_the_type_map),
        cmocka_unit_test(walks_resume_at_any_byte),
        cmocka_unit_test(seeks_and_all_ways_of_walking_mix),
        cmocka_unit_test(any_layout_copies_to_any_other),
        cmocka_unit_test(a_serialised_layout_comes_back_the_same),
        cmocka_unit_test(damaged_wire_data_is_refused_or_has_honest_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
