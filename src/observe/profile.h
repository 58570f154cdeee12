/* RMA_PROFILE: the process's calls, bytes and time, by call and by window. Thread-safe. */
#pragma once

#include "runtime/caller.h"

void profile_add(const caller *call, int64_t nanoseconds);

/* Forgets all, and returns the time that it had counted. */
int64_t profile_clear(void);

void profile_report(void);
