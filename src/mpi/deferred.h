/* The access epoch of MPI_Win_start, which does not wait for the posts: its operations do. */
#pragma once

#include "transfer.h"
#include "window.h"

/* Opens the window's `targets`, or marks them as pending. */
int deferred_start(struct window *window, unsigned flags);

/* Issues an operation on a pending target, or keeps it for later. One with a request waits for the posts. */
int deferred_issue(struct window *window, const struct transfer *transfer, rma_request **request);

/* If targets are pending, waits for their posts and issues what was kept. Returns the first error. */
int deferred_finish(struct window *window);
