/* The lock routines. A lock is a mutex of librma's whose home is PE 0, and whose two words are the halves of
 * the long. */
#include "segment.h"
#include "watch.h"

_Static_assert(sizeof(long) == 2 * sizeof(uint32_t), "a lock has two halves");

static inline rma_mutex mutex_of(const long *lock)
{
    const segment *in = segment_of(lock, sizeof *lock);
    int64_t offset = (const char *)lock - in->base;
    if (offset % (int64_t)sizeof *lock) job_fail("the lock at %p is misaligned", (const void *)lock);
    if (in != &job.heap && job.twin.win) {
        offset += in->twin_offset;
        in = &job.twin;
    }
    return (rma_mutex){in->win, 0, offset, offset + (int64_t)sizeof(uint32_t)};
}

ROUTINE(void, set_lock, long *lock)
{
    rma_mutex mutex = mutex_of(lock);
    rma_status status = rma_mutex_lock(&mutex);
    if (UNLIKELY(status == RMA_ERR_SYNC))
        job_fail("this PE holds the lock at %p already, or it was not 0 before its first use", (void *)lock);
    job_joined(status);
}

ROUTINE(int, test_lock, long *lock)
{
    rma_mutex mutex = mutex_of(lock);
    bool taken = false;
    rma_status status = rma_mutex_try_lock(&mutex, &taken);
    if (status != RMA_ERR_SYNC) must(status); /* else this PE holds it */
    if (!taken) watch_idle();
    return !taken;
}

ROUTINE(void, clear_lock, long *lock)
{
    if (job_excused()) return;
    rma_mutex mutex = mutex_of(lock);
    if (!job.heap.direct || job.data_lags)
        pshmem_quiet(); /* else all are stores, which the unlock releases */
    rma_status status = rma_mutex_unlock(&mutex);
    if (UNLIKELY(status == RMA_ERR_SYNC)) job_fail("the lock at %p is not set by this PE", (void *)lock);
    must(status);
}
