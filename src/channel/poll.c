/* Progress on a worker. */
#include "channel/poll.h"

#include "base/futex.h"
#include "channel/failure.h"
#include "channel/receive.h"

enum {
    LOOKS_PER_POLL = 32, /* of a quiet worker, since a poll also keeps house */
    LOOKS_PER_CLOCK = 64,
    GAP_NS = 1500, /* between the requests of a run: a round trip and a little more */
    STAY_NS = 50000,
    LONG_RUN = 8,
    PASSES_MAX = 63,
    POLLS_TO_DISARM = 256,
    ROUNDS_PER_HOLD = 16, /* of the lock by the progress thread */
    ROOM_WAIT_NS = 50000, /* how long it waits for a peer to make room, before it leaves that to a tick */
};

static NOINLINE bool poll_networks(worker *self)
{
    bool worked = false;
    for (int kind = TRANSPORT_NODE + 1; kind < TRANSPORT_KINDS; kind++) {
        transport *open = self->transports[kind];
        if (open) worked |= open->ops->poll(open);
    }
    return worked;
}

static ALWAYS_INLINE bool run_round(worker *self)
{
    ASSERT_LOCKED(self);
    transport *near = self->transports[TRANSPORT_NODE];
    bool worked = near && near->ops->poll(near);
    if (UNLIKELY(self->networked)) worked |= poll_networks(self);
    if (UNLIKELY(failure_is_news(self))) failure_notice(self);
    if (UNLIKELY(self->service_waits)) self->service_waits = self->context->service->poll(self->context);
    if (self->scheduled) worked |= receive_advance(self);
    self->unsettled = self->service_waits || self->scheduled;
    atomic_store_explicit(&self->eventful, self->unsettled || self->networked, memory_order_relaxed);
    if (!worked) return false;
    atomic_store_explicit(&self->worked, atomic_load_explicit(&self->worked, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (UNLIKELY(atomic_load_explicit(&self->sleepers, memory_order_relaxed))) futex_wake(&self->worked);
    return true;
}

/* The program polls, so peers need not wake the progress thread. It arms again when it next looks up. */
static void disarm(worker *self)
{
    progress_soon(&self->thread);
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        transport *open = self->transports[kind];
        if (open && open->ops->disarm) open->ops->disarm(open);
    }
    self->armed = false;
}

static bool arm(worker *self)
{
    self->armed = true;
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        transport *open = self->transports[kind];
        if (open && open->descriptor < 0) self->unsettled = true; /* so the timer polls it */
        if (open && open->descriptor >= 0 && !open->ops->arm(open)) return false;
    }
    return true;
}

bool worker_poll(worker *self)
{
    unsigned count = atomic_load_explicit(&self->polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&self->polls, count, memory_order_relaxed);
    bool worked = run_round(self);
    if (self->networked || count % LOOKS_PER_POLL == 0) {
        progress_note_polling(&self->thread);
        if (UNLIKELY(self->armed) && count % POLLS_TO_DISARM == 0) disarm(self);
    }
    /* The work may have used up the wake-up of the progress thread, which must then arm again. */
    if (self->unsettled || (worked && self->armed)) progress_soon(&self->thread);
    return worked;
}

bool worker_try_poll(worker *self)
{
    unsigned count = atomic_load_explicit(&self->polls, memory_order_relaxed) + 1;
    if (count % LOOKS_PER_POLL && worker_seems_quiet(self)) {
        atomic_store_explicit(&self->polls, count, memory_order_relaxed);
        return false;
    }
    if (!worker_try_lock(self)) return false;
    bool worked = worker_poll(self);
    worker_unlock(self);
    return worked;
}

/* Waits for more work until a time. */
static bool work_comes(worker *self, int64_t until)
{
    do {
        for (int looks = LOOKS_PER_CLOCK; looks; looks--)
            if (!worker_seems_quiet(self) && worker_try_poll(self)) return true;
    } while (clock_ns() < until);
    return false;
}

/* On a node, requests come in runs, and the rest of a caller's loop takes longer than the answer to one. But
 * staying delays the caller. So one with operations of its own does not, or two such ranks would work in
 * turn; and after each short run it lets twice as many chances pass. */
static NOINLINE void linger(worker *self)
{
    static _Thread_local struct {
        int run, passes, passed;
    } lately __attribute__((tls_model("initial-exec")));
    bool busy = thread_use.active;
    thread_use.active = false;
    if (busy || lately.passed++ < lately.passes) return;
    lately.passed = lately.passes;
    int64_t now = clock_ns(), end = now + STAY_NS;
    while (work_comes(self, now + GAP_NS)) {
        lately.run += lately.run < LONG_RUN;
        if ((now = clock_ns()) >= end) return;
    }
    lately.passes = lately.run == LONG_RUN ? 0 : (int)min64(2 * lately.passes + 1, PASSES_MAX);
    lately.run = lately.passed = 0;
}

bool rma_progress(rma_context *context)
{
    if (!context || thread_in_handler) return false;
    bool worked = worker_try_poll(context_main(context));
    if (worked && !context_main(context)->networked) linger(context_main(context));
    for (unsigned further = thread_use.ever & ~1U; UNLIKELY(further); further &= further - 1) {
        worker *used = context->workers[__builtin_ctz(further)];
        worked |= used && worker_try_poll(used);
    }
    return worked;
}

progress_outcome worker_serve(void *argument)
{
    worker *self = argument;
    int64_t worked_at = 0;
    if (!worker_try_lock(self)) {
        if (progress_not_needed(&self->thread, true)) return PROGRESS_LEFT;
        worker_lock(self);
    }
    for (unsigned round = 1;; round++) {
        if (run_round(self))
            worked_at = clock_ns();
        else if ((!self->scheduled || clock_ns() - worked_at > ROOM_WAIT_NS) && arm(self))
            break;
        if (round % ROUNDS_PER_HOLD == 0) {
            worker_unlock(self);
            if (progress_not_needed(&self->thread, false)) return PROGRESS_LEFT;
            worker_lock(self);
        }
    }
    bool unsettled = self->unsettled;
    worker_unlock(self);
    return unsettled ? PROGRESS_UNSETTLED : PROGRESS_ARMED;
}
