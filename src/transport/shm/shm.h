/* The shared-memory transport, and what it offers beyond transport.h: memory that peers can map. */
#ifndef TRANSPORT_SHM_SHM_H
#define TRANSPORT_SHM_SHM_H

#include "transport/shm/heap.h"
#include "transport/transport.h"

extern const transport_ops shm_transport_ops;

heap *shm_heap(transport *self);

/* Whether no message waits. Unlike all else, any thread may call it at any time. */
bool shm_seems_quiet(const transport *self);

/* Whether the peer's file has arrived; poll until it has, or until the peer is lost. */
bool shm_can_map(endpoint *peer);

/* Maps a block of the peer's heap. Blocks of one segment share a mapping. */
rma_status shm_map(endpoint *peer, const heap_place *place, void **address);
void shm_unmap(endpoint *peer, const heap_place *place);

/* Whether the context with that address is on this node, as far as a link can tell. Any thread may call it.
 */
bool shm_reaches(uint64_t address);

/* In a forked child: closes the descriptors, which the peers do not notice, and leaves the rings alone from
 * now on. */
void shm_disconnect(transport *base);

/* Reports peers that have died to `found`, and changes nothing, so it may be called during poll(). */
void shm_find_dead(transport *base, void (*found)(void *argument, uint64_t peer, const char *reason));

#endif
