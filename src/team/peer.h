/* The other contexts that this one knows from its teams, and what becomes of them. All with the lock held. */
#ifndef TEAM_PEER_H
#define TEAM_PEER_H

#include "base/hash.h"
#include "team/context.h"

typedef enum peer_state { PEER_PRESENT, PEER_LEFT, PEER_DEAD } peer_state;

struct peer {
    uint64_t id;
    channel *channel; /* NULL until first used */
    peer_state state;
    transport_kind route; /* of its messages */
    bool near;            /* on this node */
    struct {
        endpoint *endpoint; /* NULL until first used */
        void *address;
        size_t bytes;
    } by[TRANSPORT_KINDS];
    char *reason; /* for its death */
    peer *next_dead;
    UT_hash_handle hh;
};

peer *peer_find(rma_context *context, uint64_t id);

/* Finds or adds a peer. Only a new one takes the route. */
rma_status peer_add(rma_context *context, uint64_t id, bool near, transport_kind route, peer **added);

rma_status peer_set_address(peer *other, transport_kind kind, const void *address, size_t bytes);

/* Connects on first use. */
rma_status peer_endpoint(rma_context *context, peer *other, transport_kind kind, endpoint **found);

/* Fails every team that holds the peer, and tells the other peers, which may wait for it unawares. */
void peer_fail(rma_context *context, peer *other, const char *reason);

/* transport_host.lost(). */
void peer_lost(void *argument, uint64_t id, const char *reason);

void peers_destroy(rma_context *context);

#endif
