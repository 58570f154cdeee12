/* The latch among more threads than cores, some of which hold it long enough to put the others to sleep. */
#include "base/latch.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { THREADS = 6, TURNS = 20000, TURNS_PER_NAP = 1000 };

typedef struct guarded {
    latch lock;
    int64_t count;
} guarded;

static void *count_up(void *argument)
{
    guarded *shared = argument;
    for (int turn = 0; turn < TURNS; turn++) {
        latch_take(&shared->lock);
        int64_t before = shared->count;
        if (turn % TURNS_PER_NAP == 0) nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        shared->count = before + 1;
        latch_give(&shared->lock);
    }
    return NULL;
}

static void no_increment_is_lost(void **state)
{
    (void)state;
    static guarded shared;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, &shared), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_int_equal(shared.count, THREADS * TURNS);
    assert_true(latch_try(&shared.lock));
    assert_false(latch_try(&shared.lock));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_increment_is_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
