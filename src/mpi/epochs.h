/* MPI's epochs. */
#pragma once

#include "window.h"

/* Before a window is freed: fails while the caller has an epoch open, other than one that can end now. */
int epochs_end(struct window *window);

/* Fails if an epoch of locks or of MPI_Win_start is open. */
int epochs_check_no_access(const struct window *window);
