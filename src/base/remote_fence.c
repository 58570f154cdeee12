/* Remote fences, by membarrier(2). */
#include "base/remote_fence.h"

#include "base/error.h"
#include "base/thread.h"

#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool reached;

static void *enlist(void *unused)
{
    reached = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
    return unused;
}

/* The kernel takes some ten milliseconds over it, which no operation should wait for. */
static void enlist_aside(void)
{
    pthread_t thread;
    if (thread_start(&thread, enlist, NULL) == 0) pthread_detach(thread);
}

void remote_fence_enlist(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enlist_aside);
}

bool remote_fence_reaches_here(void)
{
    return reached;
}

rma_status remote_fence(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0) return RMA_OK;
    return FAIL(RMA_ERR_SYSTEM, "membarrier is open to another rank of this node and not to this one: %m");
}
