/* Queue locks (Mellor-Crummey and Scott): PEs get a lock in the order in which they asked, and each waits on
 * its own memory. A lock's long has two halves. One, used on PE 0 only, names the last PE in the queue. The
 * other is each PE's link: who comes next, and whether the lock has been passed to it. PEs are named by
 * their number plus one, so that all is 0 while the lock is free. */
#include "update.h"
#include "watch.h"

enum { HALF = sizeof(uint32_t), PASSED = 1, NEXT_SHIFT = 1 };
_Static_assert(sizeof(long) / 2 == HALF, "a lock has two halves");

static inline place tail_of(place lock)
{
    lock.rank = 0;
    return lock;
}

static inline place link_of(place lock, uint64_t name)
{
    lock.rank = (int)name - 1;
    lock.offset += HALF;
    return lock;
}

static inline _Atomic uint32_t *my_link(place lock)
{
    return (_Atomic uint32_t *)(void *)(lock.in->base + lock.offset + HALF);
}

static inline uint64_t my_name(void)
{
    return (uint64_t)job.me + 1;
}

static bool passed(void *link)
{
    return atomic_load_explicit((_Atomic uint32_t *)link, memory_order_acquire) & PASSED;
}

ROUTINE(void, set_lock, long *lock)
{
    place state = place_of_state(lock, sizeof *lock), tail = tail_of(state);
    rma_push(job.context);
    uint64_t last = update_fetch(&tail, HALF, RMA_REPLACE, my_name());
    if (!last) return;
    if (last == my_name()) job_fail("this PE holds the lock at %p already", (void *)lock);
    if (last > (uint64_t)job.size) job_fail("the lock at %p was not 0 before its first use", (void *)lock);
    place before = link_of(state, last);
    update_fetch(&before, HALF, RMA_BOR, my_name() << NEXT_SHIFT);
    job_wait("an OpenSHMEM lock to be passed on by", (int)last - 1, passed, (void *)my_link(state));
}

ROUTINE(int, test_lock, long *lock)
{
    place tail = tail_of(place_of_state(lock, sizeof *lock));
    rma_push(job.context);
    if (!update_compare_swap(&tail, HALF, 0, my_name())) return 0;
    watch_idle();
    return 1;
}

ROUTINE(void, clear_lock, long *lock)
{
    if (job_excused()) return;
    place state = place_of_state(lock, sizeof *lock), tail = tail_of(state);
    _Atomic uint32_t *link = my_link(state);
    pshmem_quiet();
    uint64_t next = atomic_load_explicit(link, memory_order_acquire) >> NEXT_SHIFT;
    if (!next) {
        uint64_t last = update_compare_swap(&tail, HALF, my_name(), 0);
        if (!last) job_fail("the lock at %p is not set", (void *)lock);
        if (last != my_name())
            next = watch_word("the next PE in the queue of a lock", -1, (void *)link, HALF, SHMEM_CMP_GT,
                              PASSED) >>
                   NEXT_SHIFT;
    }
    atomic_store_explicit(link, 0, memory_order_relaxed);
    if (!next) return;
    place after = link_of(state, next);
    update_fetch(&after, HALF, RMA_BOR, PASSED);
}
