/* The progress thread. */
#include "runtime/progress.h"

#include "base/error.h"
#include "base/thread.h"
#include "runtime/topology.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    TICK_NS = 500000,
    LONGEST_TICK_NS = 2000000,
    TICK_SHARE = 8,     /* a tick delays a request by at most this part of the polling that came before */
    POLLING_NS = 50000, /* a note this fresh means that its thread is polling still */
    SLICE_NS = 100000,
};

static void timer_set(progress_thread *self, long nanoseconds)
{
    atomic_store_explicit(&self->due, clock_ns() + nanoseconds, memory_order_relaxed);
    timerfd_settime(self->timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

void progress_set_timer(progress_thread *self)
{
    if (!atomic_exchange(&self->ticking, true)) timer_set(self, TICK_NS);
}

/* Since Linux 6.12 a thread that asks for short slices takes a busy core as soon as it wakes. Earlier
 * kernels ignore the request. The C library has neither the call nor its struct. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .policy = SCHED_OTHER,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime = SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool progress_not_needed(progress_thread *self, bool inside)
{
    int64_t age = clock_ns() - atomic_load_explicit(&self->polled_at, memory_order_relaxed);
    return atomic_load(&self->stopping) || age < (inside ? TICK_NS : POLLING_NS);
}

/* Each tick costs the polling thread time, so they thin out while that goes on. */
static int64_t stand_by_tick(progress_thread *self, int64_t now)
{
    int64_t lasted = now - atomic_load_explicit(&self->served_at, memory_order_relaxed);
    return min64(max64(lasted / TICK_SHARE, TICK_NS), LONGEST_TICK_NS);
}

void progress_note_polling(progress_thread *self)
{
    int64_t now = clock_ns();
    if (now - atomic_load_explicit(&self->polled_at, memory_order_relaxed) >= POLLING_NS)
        self->polling_since = now;
    atomic_store_explicit(&self->polled_at, now, memory_order_relaxed);
    /* That tick would only find the polling going on, at the price of two switches of the core. */
    if (atomic_load_explicit(&self->due, memory_order_relaxed) - now < POLLING_NS &&
        now - self->polling_since >= POLLING_NS && atomic_load(&self->ticking))
        timer_set(self, stand_by_tick(self, now));
}

static void *run(void *argument)
{
    progress_thread *self = argument;
    pthread_setname_np(pthread_self(), "rma-progress");
    ask_for_short_slices();
    while (!atomic_load(&self->stopping)) {
        progress_outcome outcome =
            progress_not_needed(self, false) ? PROGRESS_LEFT : self->serve(self->argument);
        bool stand_by = outcome == PROGRESS_LEFT;
        if (outcome != PROGRESS_ARMED && !atomic_exchange(&self->ticking, true))
            timer_set(self, stand_by ? stand_by_tick(self, clock_ns()) : TICK_NS);
        if (atomic_load(&self->stopping)) break;

        struct pollfd watched[] = {{self->timer, POLLIN, 0}, {self->descriptors, POLLIN, 0}};
        uint64_t ticks;
        if (poll(watched, stand_by ? 1 : 2, -1) > 0 && watched[0].revents &&
            read(self->timer, &ticks, sizeof ticks) > 0)
            atomic_store(&self->ticking, false);
        if (!stand_by) atomic_store_explicit(&self->served_at, clock_ns(), memory_order_relaxed);
    }
    return NULL;
}

static void close_descriptors(const progress_thread *self)
{
    if (self->descriptors >= 0) close(self->descriptors);
    if (self->timer >= 0) close(self->timer);
}

rma_status progress_start(progress_thread *self, progress_outcome (*serve)(void *), void *argument)
{
    self->serve = serve;
    self->argument = argument;
    self->served_at = clock_ns();
    self->descriptors = epoll_create1(EPOLL_CLOEXEC);
    self->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (self->descriptors >= 0 && self->timer >= 0) {
        int error = thread_start(&self->thread, run, self);
        if (!error) {
            topology_place_thread(self->thread);
            return RMA_OK;
        }
        errno = error;
    }
    error_describe("cannot start the progress thread: %m");
    close_descriptors(self);
    return RMA_ERR_SYSTEM;
}

void progress_stop(progress_thread *self)
{
    atomic_store(&self->stopping, true);
    timer_set(self, 1);
    pthread_join(self->thread, NULL);
    close_descriptors(self);
    self->descriptors = self->timer = -1; /* for a later fork */
}

rma_status progress_watch(progress_thread *self, int descriptor)
{
    if (descriptor >= 0 &&
        epoll_ctl(self->descriptors, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}))
        return FAIL(RMA_ERR_SYSTEM, "the progress thread cannot watch a transport: %m");
    progress_soon(self); /* to arm it */
    return RMA_OK;
}

void progress_unwatch(const progress_thread *self, int descriptor)
{
    if (descriptor >= 0) epoll_ctl(self->descriptors, EPOLL_CTL_DEL, descriptor, NULL);
}
