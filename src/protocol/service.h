/* What the protocols register with the channel layer. */
#pragma once

#include "protocol/target.h"

extern const service protocol_service;

/* With the handle's lock held: makes every protocol forget what it has outstanding at a target, so that none
 * touches the user's buffers again. */
void service_forget(target *to);
