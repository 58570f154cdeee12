/* The contended half of a latch. */
#include "base/latch.h"

#include "base/backoff.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPINS = 50, LONGEST_SLEEP_NS = 2000000 };

void futex_sleep(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds)
{
    int before = errno;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &(struct timespec){.tv_nsec = nanoseconds});
    errno = before;
}

void futex_wake(_Atomic uint32_t *word, int threads)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

static bool spin(latch *self)
{
    for (int turn = 0; turn < SPINS; turn++) {
        cpu_relax();
        if (!atomic_load_explicit(&self->held, memory_order_relaxed) && latch_try(self)) return true;
    }
    return false;
}

void latch_wait(latch *self)
{
    atomic_fetch_add(&self->waiters, 1);
    bool slept = false;
    for (; !spin(self); slept = true) {
        atomic_store(&self->sleeper, 1);
        if (spin(self)) break;
        futex_sleep(&self->sleeper, 1, LONGEST_SLEEP_NS);
    }
    /* Waking this thread cleared the flag, which may have stood for others too. */
    if (atomic_fetch_sub(&self->waiters, 1) > 1 && slept) atomic_store(&self->sleeper, 1);
}

void latch_wake(latch *self)
{
    if (atomic_exchange(&self->sleeper, 0)) futex_wake(&self->sleeper, 1);
}
