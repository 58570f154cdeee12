/* A channel's receiving half. Only a poll calls it, with the worker's lock held. */
#pragma once

#include "channel/channel.h"

/* transport_host.deliver(); `argument` is the worker. Hands each record of a batch to its handler. */
void receive_batch(void *argument, const void *message, size_t bytes);

/* Serves the backlogs of the scheduled channels and sends what they hold. Returns whether anything moved. */
bool receive_advance(worker *self);
