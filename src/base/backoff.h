/* The pace of every wait: spin briefly, then let others that wait have the core, then sleep. */
#pragma once

#include "base/base.h"

/* Starts zeroed. */
typedef struct backoff {
    unsigned turns;
    bool slow;       /* each turn makes a system call anyway, so the clock is read at every one */
    bool spun;       /* the spinning is over */
    bool collective; /* it is for other ranks to reach the same call */
    int64_t since;   /* when the clock was first read */
    int64_t waited;
} backoff;

/* Whether the job has more ranks on this node than that has cores. */
extern _Atomic bool backoff_oversubscribed;

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Spins or yields once and returns 0, or returns for how many nanoseconds the caller should sleep. */
int64_t backoff_turn(backoff *pace);

/* One turn, for a waiter that nothing can wake. Returns whether it slept. */
bool backoff_pause(backoff *pace);
