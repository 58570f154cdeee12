/* The pace of waits beside a process that computes, on a made-up clock. */
#include "base/backoff.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <time.h>

#include <cmocka.h>

enum { SECOND = 1000000000, SLICE_NS = 1000000, WAITS = 100, WAIT_NS = 20000 };

static int64_t now = SECOND;
static int yields;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    (void)clock_id;
    now += 100;
    *tp = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

int sched_yield(void)
{
    yields++;
    now += SLICE_NS;
    return 0;
}

static int yields_in_short_waits(bool collective, bool oversubscribed)
{
    backoff_oversubscribed = oversubscribed;
    now += SECOND;
    yields = 0;
    for (int i = 0; i < WAITS; i++) {
        backoff pace = {.collective = collective};
        for (int64_t end = now + WAIT_NS; now < end;) now += backoff_turn(&pace);
    }
    return yields;
}

static void a_wait_keeps_its_core_once_a_yield_has_cost_a_slice(void **state)
{
    (void)state;
    assert_int_equal(yields_in_short_waits(false, false), 1);
    assert_int_equal(yields_in_short_waits(true, false), 1);
    assert_int_equal(yields_in_short_waits(false, true), 1);
}

static void a_collective_call_gives_it_to_the_other_ranks(void **state)
{
    (void)state;
    assert_int_equal(yields_in_short_waits(true, true), WAITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_keeps_its_core_once_a_yield_has_cost_a_slice),
        cmocka_unit_test(a_collective_call_gives_it_to_the_other_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
