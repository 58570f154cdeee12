/* Progress: one round over a worker's transports and channels, by a thread of the program or by the worker's
 * own. */
#pragma once

#include "channel/context.h"

/* One round by a thread of the program, which holds the lock. Returns whether it did anything. */
bool worker_poll(worker *self);

/* The same without the lock, unless there is plainly nothing to do or another thread has the lock. */
bool worker_try_poll(worker *self);

/* The progress thread's turn; `argument` is the worker. */
progress_outcome worker_serve(void *argument);
