/* MPI's epochs. */
#pragma once

#include "window.h"

/* Before a window is freed: fails while the caller has an epoch open, other than one that can end now. */
int epochs_end(struct window *window);
