/* The two handshakes that end things in good order. Both with the worker's lock held. */
#pragma once

#include "channel/channel.h"

/* On the main worker, for a group that has failed: waits until each survivor knows it, and no transfer that
 * was begun on the group's windows still touches this process's memory. */
void closing_drain(const group *members);

/* Says goodbye on each channel, and waits until its peer has served all that it was sent, or has gone. */
void closing_take_leave(worker *self);
