/* RMA_CHECK: all that the rest of the library knows of the checker. docs/architecture.md has its design. */
#pragma once

#include "runtime/settings.h"
#include <rma/window.h>

/* Of a process that has found a fault, and would have ended with 0. */
enum { CHECK_EXIT_STATUS = 66 };

/* At load. The next two follow only this. */
rma_status check_start(const settings *values);

/* The function to call in the place of a public one, or NULL. */
void *check_substitute(const char *name);

/* Reports a handle that has been freed. */
bool check_is_live(const rma_win *win);

/* At the end of the process: the last reports. One that is `aborted` may have requests open. Returns whether
 * there has been a fault. */
bool check_finish(bool aborted);
