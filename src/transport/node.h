/* What the transport within a node, TRANSPORT_NODE, offers beyond transport.h. */
#pragma once

#include "memory/heap.h"
#include "transport/transport.h"

extern const transport_ops node_transport_ops;

/* Whether no message waits. Any thread may call it at any time. */
bool node_seems_quiet(const transport *self);

/* Whether the context with that address is on this node. Any thread may call it. */
bool node_reaches(uint64_t address);

/* Maps a block of the peer's heap. Blocks of one segment share a mapping. `address` gets NULL while the heap
 * is not yet in reach: poll, and try again until it is, or until the peer is lost. */
rma_status node_map(endpoint *peer, const heap_place *place, void **address);
void node_unmap(endpoint *peer, const heap_place *place);

/* Reports dead peers to the host's lost(). It changes nothing, so it may be called during poll(). */
void node_report_deaths(transport *base);

/* transport_forsake(): closes the descriptors, and leaves the queues alone from now on. */
void node_forsake(transport *base);
