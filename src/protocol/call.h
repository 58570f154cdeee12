/* Remote calls: what the other files need of call.c. */
#pragma once

#include "protocol/wire.h"

/* Without a lock, for a target that is `calling`: waits until its handlers have run, and opens the fast
 * paths. */
rma_status call_await(target *to);

/* The handler of WIRE_CALL. */
bool call_serve(channel *from, const record *head, const char *body, int64_t *progress);
void call_channel_ended(channel *from);
