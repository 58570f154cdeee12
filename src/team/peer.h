/* The other contexts that this one knows from its teams, and what becomes of them. All with the lock held. */
#ifndef TEAM_PEER_H
#define TEAM_PEER_H

#include "base/hash.h"
#include "team/context.h"

enum { PEER_REASON_MAX = 256 };

typedef enum peer_state { PEER_PRESENT, PEER_LEFT, PEER_DEAD } peer_state;

struct peer {
    uint64_t id;
    channel *channel; /* NULL until first used */
    peer_state state;
    transport_kind route; /* of its messages */
    bool near;            /* on this node */
    bool heard;           /* a message of its has come */
    struct {
        endpoint *endpoint; /* NULL until first used */
        void *address;
        size_t bytes;
    } by[TRANSPORT_KINDS];
    char *reason; /* for its death; NULL if there was no memory for that */
    peer *next_dead;
    UT_hash_handle hh;
};

peer *peer_find(rma_context *context, uint64_t id);

/* Finds or adds a peer. Only a new one takes the route. */
rma_status peer_add(rma_context *context, uint64_t id, bool near, transport_kind route, peer **added);

rma_status peer_set_address(peer *other, transport_kind kind, const void *address, size_t bytes);

/* Connects on first use. */
rma_status peer_endpoint(rma_context *context, peer *other, transport_kind kind, endpoint **found);

void peer_first_heard(rma_context *context, peer *other);

/* Fails every team that holds the peer, and tells the other peers, which may wait for it unawares. It
 * tells that peer too, in case it lives and waits. */
void peer_fail(rma_context *context, peer *other, const char *reason);

/* The same for this process, when it lacks the means to do what peers wait for. All its teams fail. */
void peer_fail_self(rma_context *context, const char *reason);

bool peer_self_has_failed(rma_context *context);

/* Whether the direct operations of failed windows on the peer are over. */
bool peer_is_settled(const peer *other);

/* transport_host.lost(). */
void peer_lost(void *argument, uint64_t id, const char *reason);

void peers_destroy(rma_context *context);

#endif
