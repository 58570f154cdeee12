/* Cuts a forked child off from its parent's contexts. */
#pragma once

#include "channel/context.h"

/* From the first call until the second, a child gets a copy of the context's own memory and none of its
 * connections. */
void fork_watch(rma_context *context);
void fork_forget(rma_context *context);
