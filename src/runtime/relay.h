/* Lets one process of a node fetch what all of them need, and pass it on to the others.
 *
 * All join before a barrier of the job, so after it the leader finds every follower waiting. Nothing depends
 * on it: a process that gets no data this way fetches them itself. */
#pragma once

#include "base/base.h"

typedef struct relay {
    int socket; /* -1 for a process on its own */
    bool leads;
} relay;

/* `name` is random, the same throughout the job, and used once. The node's first caller becomes the leader.
 */
relay relay_join(uint64_t name);

/* Whether the leader has sent the data. */
bool relay_receive(const relay *self, void *data, size_t bytes);

/* A leader first sends `data`, unless that is NULL, to as many as `followers`. */
void relay_leave(const relay *self, int followers, const void *data, size_t bytes);
