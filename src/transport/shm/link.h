/* The state of the shared-memory transport, and its links to the node's other processes.
 *
 * A link is a socket and a ring in each direction. The socket passes the sender's heap, which only
 * SCM_RIGHTS can do under every permission setup; afterwards it wakes the receiver, and tells it by
 * hanging up that the sender has gone. Whoever is greeted greets back. */
#pragma once

#include "base/hash.h"
#include "transport/node.h"
#include "transport/shm/ring.h"

#include <sys/types.h>

/* What a process tells its peers, in its heap. */
typedef struct shm_notice {
    _Atomic bool asleep; /* whoever clears this must wake it */
    _Atomic bool closed;
    uint64_t id;
    uint64_t address; /* of `id` in its owner: a probe for cross-memory attach */
} shm_notice;

typedef struct shm_socket {
    int descriptor;
    struct shm_link *link; /* NULL until the greeting is read */
    struct shm_socket *prev, *next;
} shm_socket;

typedef enum cma_state { CMA_UNTRIED, CMA_WORKS, CMA_REFUSED } cma_state;

typedef struct shm_link {
    endpoint endpoint;
    ring_writer writer;
    ring_reader reader; /* its ring is NULL until the peer has greeted */
    shm_notice *notice;
    struct shm_link *next_reader;
    uint64_t id;
    shm_socket *out;
    int file;
    pid_t pid;
    _Atomic cma_state cma;
    _Atomic bool gone;
    bool reported;
    struct shm_mapping *mappings;
    /* The latest small ones to fall unused. They stay for the next window's control words and data, which
     * then cost no system call and no page faults. */
    struct shm_mapping *idle[2];
    UT_hash_handle hh;
} shm_link;

typedef struct shm_transport {
    transport transport;
    const transport_host *host;
    shm_notice *notice;
    uint64_t name; /* of the listening socket: the transport's address */
    int listener;
    shm_link *links;
    shm_link *_Atomic readers; /* only grows, so that it can be read without the lock */
    shm_socket *sockets;
    int awaited;    /* links whose peer has not greeted yet */
    unsigned polls; /* until the sockets are looked at */
} shm_transport;

static inline shm_transport *link_transport(const shm_link *link)
{
    return (shm_transport *)link->endpoint.transport;
}

rma_status links_open(shm_transport *self);
void links_close(shm_transport *self);

/* Finds or makes the link to a peer. */
rma_status link_connect(shm_transport *self, uint64_t id, uint64_t name, shm_link **link);

void link_wake(const shm_link *link);

/* Why a link's peer has gone, for transport_host.lost(). */
const char *link_ending(const shm_link *link);

bool links_have_events(const shm_transport *self);

/* Accepts, reads greetings and wake-ups, and marks the links of departed peers as gone. */
bool links_serve(shm_transport *self);

/* Gives back what a peer that has gone holds here, but for the mappings that windows still use. */
void link_reclaim(shm_link *link);
void link_reclaim_mappings(shm_link *link);
void link_unmap_all(shm_link *link);

size_t cma_threshold(endpoint *to, bool put);
bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence);
