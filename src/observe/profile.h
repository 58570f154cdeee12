/* RMA_PROFILE: the process's calls, bytes and time, by call and by window. Thread-safe. */
#pragma once

#include "runtime/caller.h"

/* A call that has lasted from `start` until now. */
void profile_add(const caller *call, int64_t start);

/* Forgets all, and returns the time that it had counted. */
int64_t profile_clear(void);

void profile_report(void);
