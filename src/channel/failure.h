/* How a worker acts on deaths and spreads the news. peer_fail() has failed the groups before any of this.
 * All with the worker's lock held. */
#pragma once

#include "channel/channel.h"

/* transport_host.lost(); `argument` is the worker. */
void failure_from_transport(void *argument, uint64_t id, const char *reason);

/* Takes RECORD_DEATH. */
void failure_from_peer(channel *from, const record *head, const char *body);

static inline bool failure_is_news(const worker *self)
{
    return atomic_load_explicit(&self->context->directory.dead, memory_order_acquire) != self->dead_seen;
}

/* Passes the latest deaths to service.channel_failed(), and schedules every channel to tell its peer. */
void failure_notice(worker *self);

/* Writes the deaths that the peer has not been told of. Returns whether there was room for all. */
bool failure_tell(channel *to);

/* For a peer that counts as dead: drops its requests and tells it, in case it lives. */
void failure_evict(channel *to);

/* On the main worker: whether every worker has noticed all deaths, and has no put, get or atomic of a failed
 * window under way to that peer. */
bool failure_is_drained(worker *self, const peer *other);
