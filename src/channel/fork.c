/* The handlers of fork(). posix_spawn(), vfork(), system() and popen() run none, and so cost nothing here.
 *
 * A mapping cannot be shared with peers and copied on write for a child. So the child copies the touched
 * pages, while fork() has not yet returned in the parent. */
#include "channel/fork.h"

#include "base/backoff.h"
#include "memory/statics.h"

#include <fcntl.h>
#include <unistd.h>

enum { PATIENCE_NS = 1000000000 };

/* Held from the first handler to the last, so it guards `statics` and `done` too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rma_context *contexts;
static segments *statics;
static int done[2]; /* a pipe from the child, or -1 twice */

/* A crash handler may fork in the thread that holds the lock. */
static bool lock_unless_stuck(worker *self)
{
    for (backoff pace = {0}; pace.waited < PATIENCE_NS; backoff_pause(&pace))
        if (worker_try_lock(self)) return true;
    return false;
}

static void before(void)
{
    pthread_mutex_lock(&lock);
    statics = statics_shared();
    if (!(contexts || statics) || pipe2(done, O_CLOEXEC)) done[0] = done[1] = -1;
    if (statics && done[0] < 0) segments_copy_ahead(statics);
    for (rma_context *each = contexts; each; each = each->next_watched) {
        FOR_EACH_WORKER (each, self) self->locked_for_fork = lock_unless_stuck(self);
        pthread_mutex_lock(&each->directory.lock);
        heap_before_fork(&each->heap, done[0] >= 0);
    }
}

static void in_parent(void)
{
    int error = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    for (rma_context *each = contexts; each; each = each->next_watched) {
        pthread_mutex_unlock(&each->directory.lock);
        FOR_EACH_WORKER (each, self)
            if (self->locked_for_fork) worker_unlock(self);
    }
    if (done[0] >= 0) { /* the pipe also ends if the child dies, or was never made */
        close(done[1]);
        while (read(done[0], &(char){0}, 1) < 0 && errno == EINTR) {
        }
        close(done[0]);
    }
    for (rma_context *each = contexts; each; each = each->next_watched) heap_in_parent(&each->heap);
    if (statics) segments_discard_copies(statics);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel, NULL);
    errno = error;
}

/* Leaves a poll nothing to do. */
static void disconnect(worker *self)
{
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++)
        if (self->transports[kind]) transport_forsake(self->transports[kind]);
    close(self->thread.descriptors);
    close(self->thread.timer);
    self->thread.descriptors = self->thread.timer = -1;
    self->networked = self->service_waits = self->armed = false;
    self->scheduled = NULL;
    self->dead_seen = self->context->directory.dead;
}

static void in_child(void)
{
    int error = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    if (statics) segments_make_private(statics);
    for (rma_context *each = contexts; each; each = each->next_watched) {
        FOR_EACH_WORKER (each, self) {
            if (!each->forked) disconnect(self);
            worker_unlock(self);
        }
        /* The groups fail without a word to the peers. */
        for (group *members = each->directory.groups; members; members = members->next)
            each->directory.failed_groups += atomic_exchange(&members->dead_rank, members->rank) < 0;
        each->forked = true;
        pthread_mutex_unlock(&each->directory.lock);
        heap_in_child(&each->heap);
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
    LL_PREPEND2(contexts, context, next_watched);
    pthread_mutex_unlock(&lock);
}

void fork_forget(rma_context *context)
{
    pthread_mutex_lock(&lock);
    LL_DELETE2(contexts, context, next_watched);
    pthread_mutex_unlock(&lock);
}
