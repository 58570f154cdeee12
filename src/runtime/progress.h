/* The progress thread. It sleeps on descriptors, and so costs nothing when idle.
 *
 * While the program's own threads poll, every message would wake it for nothing, on a core that they
 * need. So then it stands by: it ignores the descriptors, and looks up at each tick of a timer to see
 * whether the polling has stopped. The same timer bounds how long buffered work waits. */
#ifndef RUNTIME_PROGRESS_H
#define RUNTIME_PROGRESS_H

#include "base/base.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct progress_thread {
    /* Does all work and arms the descriptors. Returns whether work is left that no descriptor announces. */
    bool (*serve)(void *argument);
    void *argument;
    pthread_t thread;
    int descriptors, timer;
    _Atomic bool ticking, stopping;
    _Atomic int64_t polled_at;
} progress_thread;

rma_status progress_start(progress_thread *self, bool (*serve)(void *), void *argument);
void progress_stop(progress_thread *self);

/* Adds a descriptor to sleep on. */
rma_status progress_watch(progress_thread *self, int descriptor);

void progress_set_timer(progress_thread *self);

/* Makes sure that the thread looks up within a tick. */
static inline void progress_soon(progress_thread *self)
{
    if (!atomic_load(&self->ticking)) progress_set_timer(self);
}

/* Whether a thread of the program is polling, or the progress thread must stop. */
bool progress_not_needed(progress_thread *self);

/* A thread that polls says so every few microseconds. */
static inline void progress_note_polling(progress_thread *self)
{
    atomic_store_explicit(&self->polled_at, clock_ns(), memory_order_relaxed);
}

#endif
