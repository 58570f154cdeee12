/* Contiguous copies, against a loop over the bytes. */
#include "copy/copy.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { LONGEST = 5 * COPY_PAGE, ARENA = 6 * LONGEST, STEPS = 2000 };

static void runs_arrive_whole_at_any_distance(void **unused)
{
    (void)unused;
    static char arena[ARENA], model[ARENA], held[LONGEST];
    uint64_t seed = 1;
    for (int step = 0; step < STEPS; step++) {
        if (step % 16 == 0) {
            draw_bytes(&seed, arena, ARENA);
            memcpy(model, arena, ARENA);
        }
        int64_t bytes = draw_below(&seed, step % 8 ? LONGEST : 10), from = ARENA / 2;
        int64_t to = from + (draw_below(&seed, 15) - 7) * COPY_PAGE + draw_below(&seed, 128) - 32;
        for (int64_t at = 0; at < bytes; at++) held[at] = model[from + at];
        for (int64_t at = 0; at < bytes; at++) model[to + at] = held[at];
        if (step % 3)
            copy_bytes(arena + to, arena + from, bytes);
        else /* whatever the CPU */
            copy_in_pieces(arena + to, arena + from, (size_t)bytes);
        assert_int_equal(memcmp(arena, model, ARENA), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_arrive_whole_at_any_distance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
