/* The shim's part in RMA_CHECK. */
#pragma once

#include "window.h"

/* After a window has been made: takes in the libraries that have been loaded since the last. */
void checking_window_made(struct window *window);
