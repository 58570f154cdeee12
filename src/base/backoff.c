/* The pace of every wait. */
#include "base/backoff.h"

#include <sched.h>

enum {
    TURNS_PER_CLOCK = 16,
    YIELD_NS = 2000000, /* yielding costs a waiter nothing, and lets others run if cores are short */
    SLEEP_SHARE = 32,   /* a sleep lengthens a wait by at most this part of it */
    LONGEST_SLEEP_NS = 1000000,
};

int64_t backoff_turn(backoff *pace)
{
    if (++pace->turns % TURNS_PER_CLOCK == 0 || pace->waited >= BACKOFF_SPIN_NS) {
        int64_t now = clock_ns();
        if (!pace->since) pace->since = now;
        pace->waited = now - pace->since;
    }
    if (pace->waited >= YIELD_NS) return min64(pace->waited / SLEEP_SHARE, LONGEST_SLEEP_NS);
    if (pace->waited >= BACKOFF_SPIN_NS)
        sched_yield();
    else
        cpu_relax();
    return 0;
}

bool backoff_pause(backoff *pace)
{
    struct timespec nap = {.tv_nsec = backoff_turn(pace)};
    if (nap.tv_nsec) nanosleep(&nap, NULL);
    return nap.tv_nsec != 0;
}
