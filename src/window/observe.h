/* Describes operations to the context's monitor. */
#ifndef WINDOW_OBSERVE_H
#define WINDOW_OBSERVE_H

#include "team/monitor.h"
#include "window/access.h"

/* Reports an operation that was started at `start` on monitor_clock(). `name` may be NULL, for that of its
 * kind. */
void observe_operation(const target *to, const operation *what, const char *name, int64_t start);

#endif
