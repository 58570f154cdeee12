/* Remote fences, by membarrier(2). */
#include "base/remote_fence.h"

#include "base/thread.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A store leaves its core's buffer unasked within microseconds, and at once if the thread loses the core. */
enum { DRAIN_NS = 1000000 };

static atomic_bool reached;

/* A seccomp filter can make any call return 0, but not the list of commands. */
static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0 &&
           syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) > 0;
}

static void *enlist(void *unused)
{
    reached = membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
    return unused;
}

/* The kernel takes some ten milliseconds over it, which no operation should wait for. */
static void enlist_aside(void)
{
    pthread_t thread;
    if (thread_start(&thread, enlist, NULL) == 0) pthread_detach(thread);
}

bool remote_fence_reaches_here(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enlist_aside);
    return reached;
}

bool remote_fence(void)
{
    if (membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED)) return true;
    full_fence();
    for (int64_t end = clock_ns() + DRAIN_NS; clock_ns() < end;)
        nanosleep(&(struct timespec){.tv_nsec = DRAIN_NS}, NULL);
    full_fence();
    return false;
}
