/* What is still under way: the order of operations on one place, handles, and fences. */
#pragma once

#include "memory.h"

typedef enum action { PUT, GET, UPDATE } action;

/* With the job's lock held, before an operation on the bytes from `low` to `high` of a part that completes
 * LATER: makes it come after the caller's earlier operations there, and notes it for the next fence. */
void completion_order(const place *to, action kind, int64_t low, int64_t high);

/* The handle of a blocking call. */
extern __attribute__((visibility("hidden"))) armci_hdl_t completion_blocking;
#define BLOCKING (&completion_blocking)

/* Without the lock: waits for a request, or leaves it to the handle. */
void completion_take(rma_request *request, int process, armci_hdl_t *handle);
