/* Waits until a word of this PE compares with a value. */
#pragma once

#include "segment.h"

/* A store from another core arrives in less time than a call into librma's progress takes to return, so a
 * wait on a direct segment first looks this many times. */
enum { WATCH_LOOKS = 512 };

/* For a test that fails. A loop of tests is a wait, so it serves peers and lets other PEs have the core. */
void watch_idle(void);

/* Waits, as job_wait() does, on an unsigned word of 4 or 8 bytes, and returns what it saw. */
uint64_t watch_word(const char *what, int pe, const void *word, size_t size, int cmp, uint64_t value);

/* Whether a counter gets to `least` within the first looks. */
static inline bool watch_briefly(const segment *in, const _Atomic uint64_t *counter, uint64_t least)
{
    for (int looks = in->direct ? WATCH_LOOKS : 1; looks; looks--)
        if (atomic_load_explicit(counter, memory_order_acquire) >= least) return true;
    return false;
}
