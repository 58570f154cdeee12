/* The allocator of ranges, against a map that holds the state of every offset. */
#include "base/ranges.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { OFFSETS = 4096, SPANS = 4, STEPS = 4000, SEEDS = 20 };

/* The first two touch, so that a range which crosses spans would show. */
static const int64_t spans[SPANS][2] = {{0, 1000}, {1000, 1048}, {2500, 1}, {3001, 1095}};

typedef struct model {
    int span[OFFSETS]; /* from 1; 0 outside all spans */
    bool taken[OFFSETS];
    int64_t size[OFFSETS]; /* of the range that starts here */
    int64_t starts[OFFSETS], count;
} model;

static void add_spans(ranges *set, model *m)
{
    for (int s = 0; s < SPANS; s++) {
        assert_true(ranges_add(set, spans[s][0], spans[s][1]));
        for (int64_t i = 0; i < spans[s][1]; i++) m->span[spans[s][0] + i] = s + 1;
    }
}

static bool fits(const model *m, int64_t start, int64_t bytes)
{
    for (int64_t i = start; i < start + bytes; i++)
        if (i >= OFFSETS || !m->span[i] || m->span[i] != m->span[start] || m->taken[i]) return false;
    return true;
}

static void take(ranges *set, ranges *twin, model *m, int64_t bytes, int64_t alignment)
{
    int64_t start = ranges_take(set, bytes, alignment);
    assert_int_equal(ranges_take(twin, bytes, alignment), start);
    if (start < 0) {
        assert_int_equal(start, -1);
        for (int64_t i = 0; i < OFFSETS; i += alignment) assert_false(fits(m, i, bytes));
        return;
    }
    assert_int_equal(start % alignment, 0);
    assert_true(fits(m, start, bytes));
    memset(&m->taken[start], true, (size_t)bytes);
    m->size[start] = bytes;
    m->starts[m->count++] = start;
}

static void give(ranges *set, ranges *twin, model *m, int64_t index)
{
    int64_t start = m->starts[index];
    assert_int_equal(ranges_size(set, start), m->size[start]);
    assert_true(ranges_give(set, start) && ranges_give(twin, start));
    assert_false(ranges_give(set, start));
    memset(&m->taken[start], false, (size_t)m->size[start]);
    m->size[start] = 0;
    m->starts[index] = m->starts[--m->count];
}

static void resize(ranges *set, ranges *twin, model *m, int64_t start, int64_t bytes)
{
    memset(&m->taken[start], false, (size_t)m->size[start]);
    bool possible = fits(m, start, bytes);
    assert_int_equal(ranges_resize(set, start, bytes), possible);
    assert_int_equal(ranges_resize(twin, start, bytes), possible);
    if (possible) m->size[start] = bytes;
    memset(&m->taken[start], true, (size_t)m->size[start]);
}

static void random_calls_agree_with_the_map_and_repeat_exactly(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t state = seed;
        ranges set = {0}, twin = {0};
        model m = {0};
        add_spans(&set, &m);
        add_spans(&twin, &m);
        for (int step = 0; step < STEPS; step++) {
            if (m.count && draw_below(&state, 100) < 35) {
                give(&set, &twin, &m, draw_below(&state, m.count));
            } else if (m.count && step % 4 == 0) {
                int64_t start = m.starts[draw_below(&state, m.count)];
                resize(&set, &twin, &m, start, draw_size(&state, 1200));
            } else {
                int64_t bytes = draw_size(&state, 1200);
                take(&set, &twin, &m, bytes, (int64_t)1 << draw_below(&state, 9));
            }
            int64_t anywhere = draw_below(&state, OFFSETS);
            assert_int_equal(ranges_size(&set, anywhere), m.size[anywhere]);
            if (!m.size[anywhere]) assert_false(ranges_give(&set, anywhere));
        }
        while (m.count) give(&set, &twin, &m, 0);
        assert_int_equal(ranges_take(&set, spans[3][1], 1), spans[3][0]);
        assert_int_equal(ranges_take(&set, spans[1][1], 1), spans[1][0]);
        assert_int_equal(ranges_take(&set, spans[0][1], 1), spans[0][0]);
        ranges_clear(&set);
        ranges_clear(&twin);
    }
}

static void sizes_near_the_limit_do_not_overflow(void **unused)
{
    (void)unused;
    const int64_t huge = (int64_t)1 << 62;
    ranges set = {0};
    assert_int_equal(ranges_take(&set, 1, 1), -1);
    assert_true(ranges_add(&set, 1, huge));
    assert_int_equal(ranges_take(&set, INT64_MAX, 64), -1);
    assert_int_equal(ranges_take(&set, huge, 2), -1);
    assert_int_equal(ranges_take(&set, huge / 2, huge / 2), huge / 2);
    ranges_clear(&set);
    assert_int_equal(ranges_take(&set, 1, 1), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_calls_agree_with_the_map_and_repeat_exactly),
        cmocka_unit_test(sizes_near_the_limit_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
