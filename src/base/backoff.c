/* The pace of every wait. */
#include "base/backoff.h"

#include <sched.h>
#include <sys/resource.h>

enum {
    TURNS_PER_CLOCK = 32,
    YIELD_NS = 2000000, /* yielding costs a waiter little, and lets others run if cores are short */
    SLEEP_SHARE = 32,   /* a sleep lengthens a wait by at most this part of it */
    LONGEST_SLEEP_NS = 1000000,
    /* Between the yields of a thread that has its core to itself: at first, or in a wait this long. */
    PROBE_NS = 100000,
    VERDICT_NS = 2000000, /* the longest that it goes on as if it had the core, or had not, untested */
};

static _Thread_local struct {
    long switches;
    bool crowded;
    int64_t probed_at, holds_for;
} core;

bool backoff_is_crowded(void)
{
    return core.crowded;
}

/* A yield is a system call, which delays the end of the wait. So it is rare unless somebody has taken
 * this thread's core lately. */
static void yield_if_crowded(int64_t now, int64_t waited)
{
    int64_t age = now - core.probed_at;
    if (age < core.holds_for && (core.crowded || min64(age, waited) < PROBE_NS)) {
        if (core.crowded)
            sched_yield();
        else
            cpu_relax();
        return;
    }
    struct rusage usage;
    sched_yield();
    getrusage(RUSAGE_THREAD, &usage);
    bool crowded = usage.ru_nivcsw != core.switches;
    /* A verdict holds the longer the more often it is confirmed, so that a stray switch costs little. */
    core.holds_for =
        crowded == core.crowded ? min64(2 * core.holds_for + PROBE_NS, VERDICT_NS) : PROBE_NS / 2;
    core.crowded = crowded;
    core.switches = usage.ru_nivcsw;
    core.probed_at = clock_ns();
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
        yield_if_crowded(pace->since + pace->waited, pace->waited);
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
