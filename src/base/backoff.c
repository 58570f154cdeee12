/* The pace of every wait. How long a yield takes tells a thread whom it shares its core with:
 *
 *   no time       nobody: a yield would only delay the end of the wait, so they thin out
 *   a short time  others that wait, perhaps for the same peer: it yields at once, without spinning first
 *   a time slice  one that computes: for a while it does not yield at all, and sleeps early instead
 *
 * Where ranks outnumber cores, the one that computes is a rank, which a collective call waits for anyway. */
#include "base/backoff.h"

#include <sched.h>

enum {
    TURNS_PER_CLOCK = 64,
    TURNS_PER_PAUSE = 8,   /* while it spins, since a pause outlasts the awaited store's journey */
    SPIN_NS = 3000,        /* a few round trips through shared memory */
    AWAKE_NS = 2000000,    /* before the first sleep */
    AWAKE_BUSY_NS = 50000, /* the same beside one that computes: a round trip on any network */
    SLEEP_SHARE = 32,      /* a sleep lengthens a wait by at most this part of it */
    LONGEST_SLEEP_NS = 1000000,
    ALONE_NS = 2500,   /* the bare call takes up to 1 us in a virtual machine, and two switches 2 more */
    SLICE_NS = 700000, /* Linux gives none shorter */
    LONGEST_GAP_NS = 100000, /* between the yields of a thread that is alone */
    SLICES_PER_TRY = 32,     /* so finding out costs a thread beside a busy one 3% of its time */
};

_Atomic bool backoff_oversubscribed;

static _Thread_local struct {
    enum { CORE_ALONE, CORE_CROWDED, CORE_BUSY } company;
    int64_t gap, next_yield;
} core __attribute__((tls_model("initial-exec")));

static void yield(int64_t now)
{
    sched_yield();
    int64_t took = clock_ns() - now;
    core.company = took < ALONE_NS ? CORE_ALONE : took < SLICE_NS ? CORE_CROWDED : CORE_BUSY;
    core.gap = core.company == CORE_ALONE ? min64(2 * core.gap + took, LONGEST_GAP_NS) : 0;
    core.next_yield =
        now + took + (core.company == CORE_BUSY ? SLICES_PER_TRY * min64(took, 4 * SLICE_NS) : core.gap);
}

int64_t backoff_turn(backoff *pace)
{
    bool gives_way = core.company == CORE_BUSY && pace->collective && backoff_oversubscribed;
    bool crowded = gives_way || core.company == CORE_CROWDED;
    if (++pace->turns % TURNS_PER_CLOCK == 0 || pace->slow || pace->spun || crowded) {
        int64_t now = clock_ns();
        if (!pace->since) pace->since = now;
        pace->waited = now - pace->since;
        pace->spun = crowded || pace->waited >= SPIN_NS;
        bool may_yield = crowded || now >= core.next_yield;
        if (pace->waited >= (core.company == CORE_BUSY && !may_yield ? AWAKE_BUSY_NS : AWAKE_NS))
            return min64(pace->waited / SLEEP_SHARE, LONGEST_SLEEP_NS);
        if (pace->spun && may_yield) {
            yield(now);
            return 0;
        }
    }
    if (pace->spun || pace->turns % TURNS_PER_PAUSE == 0) cpu_relax();
    return 0;
}

bool backoff_pause(backoff *pace)
{
    struct timespec nap = {.tv_nsec = backoff_turn(pace)};
    if (nap.tv_nsec) nanosleep(&nap, NULL);
    return nap.tv_nsec != 0;
}
