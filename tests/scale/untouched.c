/* What a window keeps for ranks that it never touches, in a team far larger than any that a test can run. */
#include "support/random.h"
#include "window/handle.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RANKS = 100000 };

static uint64_t numbers[RANKS];

/* Returns how many bytes the array holds for the first `count` numbers, after reading them all back. */
static size_t packed_array_bytes(size_t count)
{
    packed_array table;
    assert_true(packed_array_reserve(&table, count));
    packed_array_fill(&table, numbers, sizeof *numbers, count);
    for (size_t i = 0; i < count; i++) assert_int_equal(packed_array_at(&table, i), numbers[i]);
    size_t bytes = malloc_usable_size(table.digits);
    packed_array_free(&table);
    return bytes;
}

static void a_packed_array_gives_back_any_numbers(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int low = 0; low < 64; low++)
        for (int high = low; high < 64; high++) {
            uint64_t least = draw_word(&seed) >> draw_below(&seed, 64);
            size_t count = 1 + (size_t)draw_below(&seed, 20);
            for (size_t i = 0; i < count; i++)
                numbers[i] = least + (draw_word(&seed) >> (63 - high) >> low << low);
            packed_array_bytes(count);
        }
}

static void equal_numbers_take_nothing_and_ids_three_bytes(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (size_t i = 0; i < RANKS; i++) numbers[i] = 12345;
    assert_int_equal(packed_array_bytes(RANKS), 0);
    /* Control words anywhere in 2 GiB of heap. */
    for (size_t i = 0; i < RANKS; i++) numbers[i] = (uint64_t)draw_below(&seed, 1 << 24) * 2 * CACHE_LINE;
    assert_in_range(packed_array_bytes(RANKS), 3 * RANKS, 3 * RANKS + getpagesize());
}

static void a_handle_takes_only_the_pages_of_touched_ranks(void **state)
{
    (void)state;
    static worker main_worker;
    static rma_context context = {.workers = {&main_worker}};
    group members = {.size = RANKS, .context = &context};
    window shared = {.exposure.group = &members};
    rma_win *win;
    assert_int_equal(handle_create(&shared, &win), RMA_OK);
    win->targets[RANKS / 2] = &(target){0};

    static unsigned char resident[RANKS];
    size_t page = (size_t)getpagesize(), pages = RANKS * sizeof(target *) / page, used = 0;
    assert_int_equal(mincore(win, pages * page, resident), 0);
    for (size_t i = 0; i < pages; i++) used += resident[i] & 1;
    assert_int_equal(used, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packed_array_gives_back_any_numbers),
        cmocka_unit_test(equal_numbers_take_nothing_and_ids_three_bytes),
        cmocka_unit_test(a_handle_takes_only_the_pages_of_touched_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
