/* The library's own threads. */
#pragma once

#include "base/fp.h"

#include <link.h>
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

static inline int thread_add_variables(struct dl_phdr_info *object, size_t size, void *bytes)
{
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_TLS) *(size_t *)bytes += part->p_memsz + part->p_align;
    return 0;
}

/* pthread_create(), for a thread that takes no signal and has the default floating-point environment. Its
 * stack does not follow ulimit -s, which batch jobs raise to gigabytes, but holds the thread-local variables.
 */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    FP_SCOPE;
    size_t stack = 1 << 20;
    pthread_attr_t attributes;
    dl_iterate_phdr(thread_add_variables, &stack);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack);
    sigset_t before = thread_block_signals();
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}
