/* The library's own threads. */
#pragma once

#include "base/fp.h"

#include <pthread.h>
#include <signal.h>

/* Blocks every signal, so that threads started meanwhile leave the program's signals to the program's
 * threads. Returns the mask to restore. */
static inline sigset_t thread_block_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

/* pthread_create(), for a thread that takes no signal and has the default floating-point environment. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    FP_SCOPE;
    sigset_t before = thread_block_signals();
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
