/* Contiguous copies, against a loop over the bytes. */
#include "copy/copy.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { LONGEST = 5 * COPY_PAGE, ARENA = 6 * LONGEST, STEPS = 2000 };

static void runs_arrive_whole_at_any_distance(void **unused)
{
    (void)unused;
    static uint8_t arena[ARENA], model[ARENA], held[LONGEST];
    uint64_t seed = 1;
    int stalls = 0;
    for (int step = 0; step < STEPS; step++) {
        if (step % 16 == 0) {
            draw_bytes(&seed, arena, ARENA);
            memcpy(model, arena, ARENA);
        }
        int64_t bytes = draw_below(&seed, step % 8 ? LONGEST : 10), from = ARENA / 2;
        int64_t to = from + (draw_below(&seed, 15) - 7) * COPY_PAGE + draw_below(&seed, 128) - 32;
        for (int64_t at = 0; at < bytes; at++) held[at] = model[from + at];
        for (int64_t at = 0; at < bytes; at++) model[to + at] = held[at];
        stalls += bytes > COPY_PIECE && copy_would_stall(arena + to, arena + from, (size_t)bytes);
        copy_bytes(arena + to, arena + from, bytes);
        assert_int_equal(memcmp(arena, model, ARENA), 0);
    }
    assert_true(stalls > STEPS / 10);
}

static void only_a_destination_just_past_the_source_stalls(void **unused)
{
    (void)unused;
    static char arena[5 * COPY_PAGE];
    const char *from = &arena[(ptrdiff_t)2 * COPY_PAGE];
    for (int pages = -2; pages <= 2; pages++)
        for (int past = 0; past < COPY_PAGE; past++) {
            ptrdiff_t ahead = (ptrdiff_t)pages * COPY_PAGE + past;
            bool apart = ahead >= COPY_PAGE || ahead <= -COPY_PAGE;
            assert_int_equal(copy_would_stall(from + ahead, from, COPY_PAGE), apart && past > 0 && past < 64);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_arrive_whole_at_any_distance),
        cmocka_unit_test(only_a_destination_just_past_the_source_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
