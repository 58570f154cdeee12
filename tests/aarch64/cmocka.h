/* The part of cmocka that the datatype and op tests use, for a target that has no such library. The first
 * failure ends the program. */
#ifndef TESTS_AARCH64_CMOCKA_H
#define TESTS_AARCH64_CMOCKA_H

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

#define cmocka_unit_test(test) ((struct CMUnitTest){#test, test, NULL, NULL})
#define cmocka_unit_test_setup(test, set_up) ((struct CMUnitTest){#test, test, set_up, NULL})
#define cmocka_unit_test_teardown(test, tear_down) ((struct CMUnitTest){#test, test, NULL, tear_down})
#define cmocka_run_group_tests(tests, set_up, tear_down) stand_in_run(tests, sizeof(tests) / sizeof *(tests))

#define print_message printf
#define fail_msg(...) \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(EXIT_FAILURE))
#define skip() fail_msg("nothing may be skipped here")

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("false: %s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_false(pointer)
#define assert_non_null(pointer) assert_true((const void *)(pointer) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(a, least, most) (assert_true((a) >= (least)), assert_true((a) <= (most)))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_string_equal(a, b) assert_false(strcmp(a, b))
#define assert_memory_equal(a, b, bytes) assert_false(memcmp(a, b, bytes))

static inline int stand_in_run(const struct CMUnitTest *tests, size_t count)
{
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = NULL;
        printf("running %s\n", test->name);
        assert_false(test->set_up && test->set_up(&state));
        test->run(&state);
        assert_false(test->tear_down && test->tear_down(&state));
    }
    printf("%zu tests passed\n", count);
    return EXIT_SUCCESS;
}

#endif
