/* The two handshakes that end things in good order. */
#pragma once

#include "channel/channel.h"

/* Without a lock, if the group has failed: waits until each survivor knows it, and no transfer that
 * was begun on the group's windows still touches this process's memory. */
void closing_drain_if_failed(const group *members);

/* With the worker's lock held: says goodbye on each channel, and waits until its peer has served all that it
 * was sent, or has gone. */
void closing_take_leave(worker *self);
