/* Locks exclude, complete their holder's puts, and serve in turn. */
#include <time.h>

#include "suite.h"

static void a_lock_guards_a_plain_counter(long *lock, long *counter)
{
    for (int turn = 0; turn < 2 * repeats; turn++) {
        if (turn % 4 || shmem_test_lock(lock)) shmem_set_lock(lock);
        shmem_p(counter, shmem_g(counter, pes - 1) + 1, pes - 1);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    CHECK(*lock == 0 && (me != pes - 1 || *counter == 2L * repeats * pes));
}

/* Nothing shows when another PE has joined the queue. But a holder that clears a fair lock and sets it again
 * falls behind all who have, so with ever longer pauses it must find that all have passed it. */
static void waiters_go_before_a_returning_holder(long *lock, long *served, long *done)
{
    for (long pause = 1000000; !*done; pause *= 2) {
        CHECK(pause < 8000000000);
        if (me == 0) shmem_set_lock(lock);
        *served = 0;
        shmem_barrier_all();
        CHECK(me == 0 || shmem_test_lock(lock) == 1);
        shmem_barrier_all();
        if (me == 0) {
            nanosleep(&(struct timespec){pause / 1000000000, pause % 1000000000}, NULL);
            shmem_clear_lock(lock);
        }
        shmem_set_lock(lock);
        long before = shmem_atomic_fetch_inc(served, 0);
        shmem_clear_lock(lock);
        done[1] = before == pes - 1;
        shmem_barrier_all(); /* a broadcast would let PE 0 take the lock again before all have had it */
        shmem_broadcast(SHMEM_TEAM_WORLD, done, done + 1, 1, 0);
    }
}

void test_locks(void *area)
{
    long *words = area;
    a_lock_guards_a_plain_counter(words, words + 1);
    waiters_go_before_a_returning_holder(words, words + 2, words + 3);
}
