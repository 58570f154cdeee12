/* A fence that one thread makes the threads of other processes run, so that they can leave theirs out. */
#pragma once

#include "base/base.h"

/* Whether remote_fence() reaches this process. The first call asks the kernel for that, and does not wait. */
bool remote_fence_reaches_here(void);

/* On return every thread that it reaches has run a full fence. It takes some microseconds. A thread that is
 * refused the system call waits a millisecond for their stores to reach memory instead, and gets false. */
bool remote_fence(void);
