/* What the transport within a node, TRANSPORT_NODE, offers beyond transport.h. */
#pragma once

#include "memory/heap.h"
#include "transport/transport.h"

enum { NODE_ADDRESS_BYTES = 32 };

typedef struct node_mapping node_mapping;

extern const transport_ops node_transport_ops;

/* Whether no message waits. Any thread may call it at any time. */
bool node_seems_quiet(const transport *self);

/* Whether the worker with that address is on this node. Any thread may call it. */
bool node_reaches(const transport *self, const void *address);

/* Maps a block of the peer's heap. `held` gets NULL while the heap is not yet in reach: poll, and try again
 * until it is, or until the peer is lost. */
rma_status node_map(endpoint *peer, const heap_place *place, node_mapping **held, void **address);

/* Whether it has fewer than half of the mappings that Linux allows a process. */
bool node_has_spare_mappings(const transport *self);

/* A word that the worker with that id and address keeps for the layers above. `word` gets NULL as `held`
 * does. It takes none of that worker's room for messages. */
rma_status node_word(transport *base, uint64_t id, const void *address, _Atomic uint64_t **word);

/* NULL is ignored. */
void node_unmap(node_mapping *mapping);

/* The same for one that the program has seen, and so may have registered with its MPI. */
void node_unmap_lent(node_mapping *mapping);

/* For a process that has failed, and cannot connect to the worker with that address to say so. */
void node_refuse(transport *base, const void *address);

/* Whether the worker with that address has gone, and not in good order as far as this one knows. */
bool node_has_died(transport *base, const void *address);

/* transport_forsake(): closes the descriptors, and leaves the queues alone from now on. */
void node_forsake(transport *base);
