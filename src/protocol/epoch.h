/* Fences and post/start/complete/wait: what the other files need of epoch.c. */
#pragma once

#include "protocol/wire.h"

/* RMA_ERR_SYNC if the caller has posted or started, and not yet ended that. */
rma_status epoch_check_none(const rma_win *win);

/* The handler of WIRE_SIGNAL. */
bool epoch_serve_signal(channel *from, const record *head, const char *body, int64_t *progress);
