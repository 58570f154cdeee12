/* The requests that the API gives its users: a point on a target's channel and endpoint, kept apart from the
 * window, which it may outlive. */
#pragma once

#include "protocol/target.h"

/* The caller frees one that it does not start. */
rma_status user_request_allocate(rma_request **request);

/* With the handle's lock held: makes it stand for the local completion of the target's latest operation. The
 * caller then sees to it that the target acknowledges that. */
void user_request_start(rma_request *request, target *to);
