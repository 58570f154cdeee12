/* The one place where a checked operation takes its route. All without a lock. */
#pragma once

#include "protocol/target.h"

/* Sees each checked operation of a context that has a monitor. If it returns true it has taken the operation
 * over, and has set the call's status. */
typedef bool operation_filter(const target *to, const operation *what, rma_request **request,
                              rma_status *status);

/* NULL, unless RMA_CHECK has set it at load. */
extern operation_filter *route_filter;

/* Finds the region, checks the range and starts the operation. `request` may be NULL. */
rma_status route_operation(rma_win *win, int rank, operation *what, rma_request **request);

/* Starts an operation, and an update that takes effect after it and the caller's earlier writes to that rank.
 */
rma_status route_notified(rma_win *win, int rank, operation *data, rma_win *signal_win, operation *signal,
                          rma_request **request);
