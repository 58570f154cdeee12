/* Promises that last for an epoch, and the epochs of locks that could break them. Each goes to its target's
 * ledger as an access, when it ends. These calls need the session. */
#pragma once

#include "check/shadow.h"

/* A negative rank stands for all. */
void promise_open(checked_window *self, use how, int rank);

/* Ends the epoch of a lock on that rank, and returns its use; or with `rank` PROMISE_OWN_PART, the promise of
 * no puts. USE_GET if there is none. */
enum { PROMISE_OWN_PART = -2 };
use promise_close(checked_window *self, int rank);

void promises_forget(checked_window *self);
