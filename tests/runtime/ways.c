/* The trials between the ways of a copy, on a made-up clock. */
#include "protocol/way.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { BYTES = 8 << 10, CALLS = 200000, ALL = (1 << WAYS) - 1 };

static int64_t now;

static int64_t read_clock(void *time)
{
    return *(int64_t *)time;
}

/* Makes calls that take the way's time, and up to `other` more. Returns the share that took the way `wanted`.
 */
static double share_of(way wanted, way_trial *trial, unsigned possible, const int64_t costs[WAYS],
                       int64_t other, uint64_t *state)
{
    int taken = 0;
    for (int call = 0; call < CALLS; call++) {
        way next = way_next(trial, possible, WAY_DIRECT, BYTES, read_clock, &now);
        assert_true(possible >> next & 1);
        taken += next == wanted;
        now += costs[next] + draw_below(state, other + 1);
    }
    return (double)taken / CALLS;
}

static void the_quickest_way_is_found_and_followed_when_it_changes(void **unused)
{
    (void)unused;
    uint64_t state = 1;
    way_trial trial = {0};
    for (int round = 0; round < 20; round++) {
        way best = (way)draw_below(&state, WAYS);
        int64_t costs[WAYS];
        for (way each = 0; each < WAYS; each++)
            costs[each] = each == best ? 1000 : 1500 + draw_below(&state, 3000);
        assert_true(share_of(best, &trial, ALL, costs, 100, &state) > 0.8);
        assert_true(share_of(best, &trial, ALL, costs, 100, &state) > 0.98);
    }
}

static void the_usual_way_stays_unless_another_is_possible_and_matters(void **unused)
{
    (void)unused;
    uint64_t state = 2;
    const int64_t near[WAYS] = {970, 1000, 970}, far[WAYS] = {2000, 1000, 500};
    assert_true(share_of(WAY_DIRECT, &(way_trial){0}, ALL, near, 0, &state) > 0.98);
    assert_true(share_of(WAY_DIRECT, &(way_trial){0}, ALL, far, 1000000, &state) > 0.98);
    assert_true(share_of(WAY_DIRECT, &(way_trial){0}, ALL & ~(1U << WAY_ASSISTED), far, 0, &state) > 0.98);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quickest_way_is_found_and_followed_when_it_changes),
        cmocka_unit_test(the_usual_way_stays_unless_another_is_possible_and_matters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
