/* The progress thread. It sleeps on descriptors, and so costs nothing when idle.
 *
 * While the program's own threads poll, every message would wake it for nothing, on a core that they
 * need. So then it stands by: it ignores the descriptors, and looks up at each tick of a timer to see
 * whether the polling has stopped; a thread that polls without a break puts the tick off. The same timer
 * bounds how long buffered work waits. */
#pragma once

#include "base/base.h"

#include <pthread.h>

typedef enum progress_outcome {
    PROGRESS_ARMED,     /* all work is done, and the descriptors announce more */
    PROGRESS_UNSETTLED, /* likewise, but work is left that no descriptor announces */
    PROGRESS_LEFT,      /* to a thread of the program */
} progress_outcome;

typedef struct progress_thread {
    progress_outcome (*serve)(void *argument);
    void *argument;
    pthread_t thread;
    int descriptors, timer;
    _Atomic bool ticking, stopping;
    _Atomic int64_t due, served_at, polled_at;
    int64_t polling_since; /* without a break */
} progress_thread;

rma_status progress_start(progress_thread *self, progress_outcome (*serve)(void *), void *argument);
void progress_stop(progress_thread *self);

/* Adds a descriptor to sleep on, unless it is -1. */
rma_status progress_watch(progress_thread *self, int descriptor);
void progress_unwatch(const progress_thread *self, int descriptor);

void progress_set_timer(progress_thread *self);

/* Makes sure that the thread looks up within a tick. */
static inline void progress_soon(progress_thread *self)
{
    if (!atomic_load(&self->ticking)) progress_set_timer(self);
}

/* Whether a thread of the program is polling, or the progress thread must stop. One that is `inside` the
 * library may be in a long copy, so its latest note counts for longer. */
bool progress_not_needed(progress_thread *self, bool inside);

/* A thread that polls says so every few microseconds. One thread at a time. */
void progress_note_polling(progress_thread *self);
