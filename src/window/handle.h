/* The beginning and the end of a window's handles, and the end of a window. All without a lock. */
#pragma once

#include "protocol/target.h"

/* The first is the window's own, and the others are streams. */
rma_status handle_create(window *common, rma_win **made);

/* If the window's team has failed: does for its memory what the closing barrier would have done. */
void window_drain_failed(window *common);

/* Frees a window, however far its creation got. */
void window_destroy(window *common);
