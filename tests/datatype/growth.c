/* Layouts that grow step by step stay shallow and keep their order. The model is a list of offsets. */
#include "datatype/random_layout.h"
#include "datatype/walk.h"
#include "datatype/wire.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { ADDED_MAX = 12 };

/* A layout of bytes, whose offsets are `offsets[first]` to before `offsets[end]`. */
typedef struct growth {
    rma_layout *layout;
    int64_t *offsets, first, end;
    int64_t unused; /* the lowest offset above all so far */
} growth;

static void replace(growth *it, rma_status status, rma_layout *const *next)
{
    assert_int_equal(status, RMA_OK);
    rma_layout_free(it->layout);
    it->layout = *next;
}

/* Puts blocks of 1 to 3 bytes before and after the layout. */
static void surround(growth *it, uint64_t *seed, int64_t before, int64_t after)
{
    const rma_layout *members[2 * ADDED_MAX + 1];
    int64_t lengths[2 * ADDED_MAX + 1], at[2 * ADDED_MAX + 1], count = before + 1 + after;
    for (int64_t i = 0; i < count; i++) {
        members[i] = i == before ? it->layout : rma_layout_of(RMA_BYTE);
        lengths[i] = i == before ? 1 : random_between(seed, 1, 3);
        at[i] = i == before ? 0 : it->unused + random_between(seed, 0, 3);
        if (i != before) it->unused = at[i] + lengths[i];
    }
    for (int64_t i = before - 1; i >= 0; i--)
        for (int64_t byte = lengths[i] - 1; byte >= 0; byte--) it->offsets[--it->first] = at[i] + byte;
    for (int64_t i = before + 1; i < count; i++)
        for (int64_t byte = 0; byte < lengths[i]; byte++) it->offsets[it->end++] = at[i] + byte;
    rma_layout *next = NULL;
    replace(it, rma_layout_struct(count, lengths, at, members, &next), &next);
}

static void expect_offsets(const growth *it, const rma_layout *layout)
{
    int64_t bytes = it->end - it->first;
    assert_int_equal(layout->bounds.size, bytes);
    char *memory = malloc((size_t)it->unused), *packed = malloc((size_t)bytes);
    for (int64_t i = 0; i < it->unused; i++) memory[i] = (char)(i % 127);
    walker walk;
    walk_start(&walk, layout, 1, memory);
    for (int64_t done = 0; done < bytes; done += 1000)
        walk_pack(&walk, packed + done, min64(1000, bytes - done));
    walk_seek(&walk, 0);
    for (int64_t i = 0; i < bytes; i++) {
        const char *wanted = memory + it->offsets[it->first + i];
        if (packed[i] != *wanted || walk_next(&walk, 1).address != wanted)
            fail_msg("byte %lld", (long long)i);
    }
    free(memory);
    free(packed);
}

/* Each step adds up to `before` and `after` blocks, and now and then a level that changes nothing. */
static void grow(int64_t steps, int64_t before, int64_t after)
{
    uint64_t seed = (uint64_t)(steps + before);
    growth it = {.first = 3 * steps * before, .end = 3 * steps * before};
    it.offsets = calloc((size_t)(3 * steps * (before + after)), sizeof *it.offsets);
    assert_int_equal(rma_layout_contiguous(0, rma_layout_of(RMA_BYTE), &it.layout), RMA_OK);
    for (int64_t step = 0; step < steps; step++) {
        surround(&it, &seed, random_between(&seed, before == 1, before),
                 random_between(&seed, after == 1, after));
        rma_layout *next = NULL;
        if (step % 5 == 0) replace(&it, rma_layout_resized(it.layout, 0, step, &next), &next);
        if (step % 7 == 0) replace(&it, rma_layout_contiguous(1, it.layout, &next), &next);
    }
    int64_t size = layout_wire_size(it.layout);
    assert_in_range(shape_depth(&it.layout->whole.item), 1, 16);
    assert_in_range(size, 1, 64 * it.layout->blocks);
    expect_offsets(&it, it.layout);

    void *wire = malloc((size_t)size);
    rma_layout *copy = NULL;
    layout_serialise(it.layout, wire);
    replace(&it, layout_deserialise(wire, size, &copy), &copy);
    expect_offsets(&it, it.layout);
    rma_layout_free(it.layout);
    free(wire);
    free(it.offsets);
}

static void blocks_can_be_appended_one_by_one(void **state)
{
    (void)state;
    grow(100000, 0, 1);
}

static void blocks_can_be_prepended_one_by_one(void **state)
{
    (void)state;
    grow(20000, 1, 0);
}

static void blocks_can_be_added_at_both_ends(void **state)
{
    (void)state;
    grow(10000, 1, 1);
    grow(3000, ADDED_MAX, ADDED_MAX);
}

/* Any two earlier layouts are joined or repeated, with single bytes between, until the size overflows. */
static void no_order_of_construction_reaches_the_limit_of_depth(void **state)
{
    (void)state;
    enum { POOL = 4 };
    const rma_layout *byte = rma_layout_of(RMA_BYTE);
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        rma_layout *pool[POOL];
        for (int i = 0; i < POOL; i++) assert_int_equal(rma_layout_contiguous(i + 1, byte, &pool[i]), RMA_OK);
        for (;;) {
            rma_layout **old = &pool[random_between(&seed, 0, POOL - 1)], *next = NULL;
            const rma_layout *other =
                random_one_in(&seed, 12) ? pool[random_between(&seed, 0, POOL - 1)] : byte;
            int64_t times = random_one_in(&seed, 30) ? 2 : 1;
            rma_status status = rma_layout_struct(3, (int64_t[]){1, times, 1}, (int64_t[]){7, 0, 3},
                                                  (const rma_layout *[]){byte, *old, other}, &next);
            if (status == RMA_ERR_COUNT) break;
            assert_int_equal(status, RMA_OK);
            assert_int_equal(next->bounds.size, 1 + times * (*old)->bounds.size + other->bounds.size);
            int bits = 64 - __builtin_clzll((uint64_t)next->bounds.size);
            assert_in_range(shape_depth(&next->whole.item), 0, 2 * bits + 4);
            rma_layout_free(*old);
            *old = next;
        }
        for (int i = 0; i < POOL; i++) rma_layout_free(pool[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_can_be_appended_one_by_one),
        cmocka_unit_test(blocks_can_be_prepended_one_by_one),
        cmocka_unit_test(blocks_can_be_added_at_both_ends),
        cmocka_unit_test(no_order_of_construction_reaches_the_limit_of_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
