/* A worker's links to the node's others. A link is a ring in the peer's inbox, and holds no descriptor.
 *
 * To map anything of a peer's heap takes the heap's descriptor. /proc gives that without the peer's help
 * where the kernel permits it. Otherwise the peer is asked by a note, and its progress thread answers. Only
 * the latest few descriptors are kept. A timer looks a few times a second for peers that have died. */
#pragma once

#include "base/stream.h"
#include "transport/shm/inbox.h"
#include "transport/shm/mapping.h"
#include "transport/shm/sockets.h"

enum { FILES_KEPT = 4, STAGES = 4 };

typedef struct shm_address {
    uint64_t name;
    int64_t inbox;     /* its offset in the heap */
    uint64_t identity; /* of the heap's file */
    int32_t pid, file; /* as the owner knows them */
} shm_address;

typedef enum cma_state { CMA_UNTRIED, CMA_WORKS, CMA_REFUSED } cma_state;

typedef struct shm_link {
    endpoint endpoint;
    ring_end writer; /* its ring is NULL until the peer's heap has been in reach */
    inbox_head *head;
    char *stage; /* where the open message is being written, unless that is the ring */
    stream_costs streaming;
    inbox_seat seat;
    unsigned refusals; /* of a turn at a shared ring */
    uint64_t id;
    shm_address address;
    bool asking, unwoken; /* a note is still to be answered, or to be sent */
    int64_t resend_at;
    _Atomic cma_state cma;
    _Atomic bool gone;
    bool closed, failed; /* by its note */
    bool reported;
    peer_mappings mappings;
    node_mapping *head_mapping, *ring_mapping;
    UT_hash_handle hh; /* by name */
} shm_link;

typedef struct shm_transport {
    transport transport;
    const transport_host *host;
    unsigned polls; /* until the sockets are looked at */
    int asking;     /* links that are */
    inbox inbox;
    shm_address address;
    sockets sockets;
    shm_link *links, *next_probed;
    int64_t tick_at, probe_at;
    unsigned rings[INBOX_SIZES];
    mappings mappings;
    struct {
        const shm_link *link; /* or NULL */
        int descriptor;
    } files[FILES_KEPT];
    unsigned files_taken;
    /* A message is written in one of these if one is free, and copied into its ring in one go. */
    unsigned stages_taken; /* a bit for each */
    _Alignas(CACHE_LINE) char stages[STAGES][INBOX_MESSAGE_MAX];
} shm_transport;

static inline shm_transport *link_transport(const shm_link *link)
{
    return (shm_transport *)link->endpoint.transport;
}

/* After an error too, they are to be closed. */
rma_status links_open(shm_transport *self);
void links_close(shm_transport *self);

/* Finds or makes the link to a peer. */
rma_status link_connect(shm_transport *self, uint64_t id, const shm_address *address, shm_link **found);
void link_wake(shm_link *link);

/* Reads the notes, does what the timer is due for, and reports the peers that have gone. */
void links_serve(shm_transport *self);
