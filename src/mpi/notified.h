/* Notified access, as the draft's calls and Intel MPI's share it. */
#pragma once

#include "access.h"

/* Starts an access that then adds 1 to its target's counter `index`. `handle` is used if `with_request`. */
int notified_start(struct window *window, struct access *a, int index, bool with_request,
                   MPI_Request *handle);

/* A request that is complete when the caller's own counter has reached `value`. */
int notified_request(const struct window *window, int index, MPI_Count value, MPI_Request *handle);
