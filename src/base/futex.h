/* Sleeping on a word of this process's own memory. */
#pragma once

#include "base/base.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sleeps while `word` is `value`, for less than a second, until futex_wake() or a signal. */
static inline void futex_sleep(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds)
{
    int before = errno;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &(struct timespec){.tv_nsec = nanoseconds});
    errno = before;
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}
