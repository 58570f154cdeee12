/* The pace of every wait. */
#include "base/backoff.h"

#include <sched.h>
#include <sys/resource.h>

enum {
    TURNS_PER_CLOCK = 32,
    YIELD_NS = 2000000, /* yielding costs a waiter little, and lets others run if cores are short */
    SLEEP_SHARE = 32,   /* a sleep lengthens a wait by at most this part of it */
    LONGEST_SLEEP_NS = 1000000,
    PROBE_NS = 100000,    /* between the yields of a thread that has its core to itself */
    CROWDED_NS = 2000000, /* the longest that one which had to share it yields at every turn, untested */
};

/* A yield is a system call, which delays the end of the wait. So it is rare unless somebody has taken
 * this thread's core lately. */
static void yield_if_crowded(int64_t now)
{
    static _Thread_local struct {
        long switches;
        int64_t probed_at, crowded_for;
    } core;
    if (now - core.probed_at < core.crowded_for) {
        sched_yield();
    } else if (!core.crowded_for && now - core.probed_at < PROBE_NS) {
        cpu_relax();
    } else {
        struct rusage usage;
        sched_yield();
        getrusage(RUSAGE_THREAD, &usage);
        core.probed_at = clock_ns();
        /* It grows, so that a stray switch costs little. */
        core.crowded_for =
            usage.ru_nivcsw == core.switches ? 0 : min64(2 * core.crowded_for + PROBE_NS / 2, CROWDED_NS);
        core.switches = usage.ru_nivcsw;
    }
}

int64_t backoff_turn(backoff *pace)
{
    if (++pace->turns % TURNS_PER_CLOCK == 0 || pace->slow || pace->waited >= BACKOFF_SPIN_NS) {
        int64_t now = clock_ns();
        if (!pace->since) pace->since = now;
        pace->waited = now - pace->since;
    }
    if (pace->waited >= YIELD_NS) return min64(pace->waited / SLEEP_SHARE, LONGEST_SLEEP_NS);
    if (pace->waited >= BACKOFF_SPIN_NS)
        yield_if_crowded(pace->since + pace->waited);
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
