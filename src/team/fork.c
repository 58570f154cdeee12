/* The handlers of fork(). posix_spawn(), vfork(), system() and popen() run none, and so cost nothing here.
 *
 * A mapping cannot be shared with peers and copied on write for a child. So the child copies the touched
 * pages, while fork() has not yet returned in the parent. */
#include "team/fork.h"

#include "base/backoff.h"
#include "team/team.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PATIENCE_NS = 1000000000 };

/* Held from the first handler to the last, so it guards `done` too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rma_context *contexts;
static int done[2]; /* a pipe from the child, or -1 twice */

/* A crash handler may fork in the thread that holds the lock. */
static bool lock_unless_stuck(rma_context *context)
{
    for (backoff pace = {0}; pace.waited < PATIENCE_NS; backoff_pause(&pace))
        if (latch_try(&context->lock)) return true;
    return false;
}

static void before(void)
{
    pthread_mutex_lock(&lock);
    if (!contexts || pipe2(done, O_CLOEXEC)) done[0] = done[1] = -1;
    for (rma_context *each = contexts; each; each = each->fork.next) {
        each->fork.locked = lock_unless_stuck(each);
        heap_before_fork(context_heap(each), done[0] >= 0);
    }
}

static void in_parent(void)
{
    int error = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    for (rma_context *each = contexts; each; each = each->fork.next)
        if (each->fork.locked) context_unlock(each);
    if (done[0] >= 0) { /* the pipe also ends if the child dies, or was never made */
        close(done[1]);
        while (read(done[0], &(char){0}, 1) < 0 && errno == EINTR) {
        }
        close(done[0]);
    }
    for (rma_context *each = contexts; each; each = each->fork.next) heap_in_parent(context_heap(each));
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel, NULL);
    errno = error;
}

/* Fails the teams without a word to the peers, and leaves a poll nothing to do. */
static void disconnect(rma_context *context)
{
    if (context->fork.locked) {
        shm_disconnect(context->transports[TRANSPORT_SHM]);
        for (rma_team *team = context->teams; team; team = team->next)
            if (atomic_exchange(&team->dead_rank, team->rank) < 0) context->failed_teams++;
    }
    for (int kind = context->fork.locked ? TRANSPORT_SHM + 1 : TRANSPORT_SHM; kind < TRANSPORT_KINDS; kind++)
        if (context->transports[kind])
            descriptors_let_go(context->transports[kind]->descriptor, &context->listeners[kind]);
    close(context->thread.descriptors);
    close(context->thread.timer);
    context->thread.descriptors = context->thread.timer = -1;
    context->networked = context->service_waits = context->armed = false;
    context->pending = NULL;
}

static void in_child(void)
{
    int error = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    for (rma_context *each = contexts; each; each = each->fork.next) {
        if (!each->forked) disconnect(each);
        each->forked = true;
        each->lock = (latch){0};
        heap_in_child(context_heap(each));
    }
    if (done[0] >= 0) {
        /* A byte, since another thread's child may hold the pipe open. */
        (void)!write(done[1], "", 1);
        close(done[0]);
        close(done[1]);
    }
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel, NULL);
    errno = error;
}

/* At load, so that the child has its copy before the program's own handlers run. */
__attribute__((constructor)) static void install(void)
{
    pthread_atfork(before, in_parent, in_child);
}

void fork_watch(rma_context *context)
{
    pthread_mutex_lock(&lock);
    LL_PREPEND2(contexts, context, fork.next);
    pthread_mutex_unlock(&lock);
}

void fork_forget(rma_context *context)
{
    pthread_mutex_lock(&lock);
    LL_DELETE2(contexts, context, fork.next);
    pthread_mutex_unlock(&lock);
}
