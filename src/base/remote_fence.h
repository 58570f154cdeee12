/* A fence that one thread makes the threads of other processes run, so that they can leave theirs out. */
#ifndef BASE_REMOTE_FENCE_H
#define BASE_REMOTE_FENCE_H

#include "base/base.h"

/* Asks the kernel to let remote_fence() reach this process, and does not wait for the answer. */
void remote_fence_enlist(void);
bool remote_fence_reaches_here(void);

/* On return every thread that it reaches has run a full fence. It takes some microseconds. A thread that is
 * refused the system call waits a millisecond for their stores to reach memory instead, and gets false. */
bool remote_fence(void);

#endif
