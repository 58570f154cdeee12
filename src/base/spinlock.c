/* The wait for a spinlock that another thread holds. */
#include "base/spinlock.h"

#include "base/backoff.h"

void spinlock_wait(spinlock *self)
{
    enum { SPINS = 128, NAP_NS = 10000 };
    int before = errno;
    for (unsigned turn = 1; atomic_load_explicit(&self->held, memory_order_relaxed) || !spinlock_try(self);
         turn++) {
        cpu_relax();
        if (turn % SPINS == 0) nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    errno = before;
}
