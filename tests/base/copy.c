/* Copies of every order of length, at any alignment and overlap, against memmove. */
#include "base/copy.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { LONGEST = 3 << 20, SLACK = 4096, ROOM = 2 * LONGEST + 3 * SLACK, ROUNDS = 120 };

static void a_copy_changes_what_memmove_does_and_no_more(void **state)
{
    (void)state;
    uint64_t seed = 1;
    char *memory = malloc(ROOM), *model = malloc(ROOM);
    assert_true(memory && model);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t least = round % 3 ? COPY_LONG - 2 : 0;
        int64_t bytes =
            round % 20 ? least + draw_size(&seed, LONGEST / 8) : LONGEST - draw_below(&seed, SLACK);
        int64_t low = draw_below(&seed, SLACK);
        /* Apart, touching, or overlapping. */
        int64_t high = low + (round % 4 == 1   ? bytes
                              : round % 4 == 2 ? draw_below(&seed, bytes)
                                               : bytes + draw_below(&seed, SLACK));
        size_t used = (size_t)(high + bytes + SLACK);
        bool upwards = draw_below(&seed, 2);
        draw_bytes(&seed, memory, (int64_t)used);
        memcpy(model, memory, used);
        copy_bytes(memory + (upwards ? high : low), memory + (upwards ? low : high), bytes);
        memmove(model + (upwards ? high : low), model + (upwards ? low : high), (size_t)bytes);
        assert_true(memcmp(memory, model, used) == 0);
    }
    free(memory);
    free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_changes_what_memmove_does_and_no_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
