/* The other contexts that this one knows, the groups that they form, and their deaths. Thread-safe. */
#pragma once

#include "base/hash.h"
#include "transport/transport.h"
#include <rma/context.h>

#include <pthread.h>

enum { PEER_REASON_MAX = 256 };
#define ROUTE_UNKNOWN TRANSPORT_KINDS

typedef enum peer_state { PEER_PRESENT, PEER_LEFT, PEER_DEAD } peer_state;

typedef struct peer {
    uint64_t id;
    _Atomic peer_state state;
    _Atomic transport_kind route; /* of its messages; ROUTE_UNKNOWN until a team has agreed on one */
    bool near;                    /* on this node */
    _Atomic bool contacted;       /* some worker has a channel with it */
    _Atomic bool mapped;          /* some of its memory is, or has been */
    struct {
        void *bytes; /* NULL until a team brings it; it never changes afterwards */
        size_t length;
    } addresses[TRANSPORT_KINDS];
    char *reason;           /* for its death; NULL if there was no memory for that */
    struct letter *letters; /* from it, under the main worker's lock */
    struct peer *next_dead;
    UT_hash_handle hh;
} peer;

/* Peers, with this context among them, that fail together when one dies. */
typedef struct group {
    _Atomic int dead_rank; /* -1 while all live */
    int rank, size;
    uint64_t id; /* the same on every rank */
    rma_context *context;
    peer **members;
    struct group *prev, *next;
} group;

typedef struct directory {
    pthread_mutex_t lock; /* nothing waits or takes a worker's lock under it */
    peer *peers;
    peer *_Atomic dead; /* the latest to die, in a list that only grows */
    group *groups;
    _Atomic int failed_groups;
    _Atomic bool self_failed;
} directory;

peer *peer_find(rma_context *context, uint64_t id);

/* Finds or adds a peer. Until it has a route, only the transports deal with it, and its loss means nothing.
 */
rma_status peer_add(rma_context *context, uint64_t id, bool near, peer **added);

/* Only the first route counts. Its address must have been set. */
static inline void peer_set_route(peer *other, transport_kind route)
{
    atomic_compare_exchange_strong(&other->route, &(transport_kind){ROUTE_UNKNOWN}, route);
}

rma_status peer_set_address(rma_context *context, peer *other, transport_kind kind, const void *address,
                            size_t bytes);

/* Fails every group that holds the peer. The workers then tell the other peers, which may wait for it
 * unawares, and that peer too, in case it lives and waits. */
void peer_fail(rma_context *context, peer *other, const char *reason);

/* The same for this process, when it lacks the means to do what peers wait for. All its groups fail. */
void peer_fail_self(rma_context *context, const char *reason);

/* A report that a peer has gone: in good order if `reason` is NULL. An unknown id is ignored. */
void peer_lost(rma_context *context, uint64_t id, const char *reason);

void peers_destroy(rma_context *context);

/* Between these two calls a death fails the group, also an earlier one. */
void group_watch(group *members);
void group_forget(group *members);

bool group_has(const group *members, const peer *other);

static inline bool group_has_failed(const group *members)
{
    return atomic_load(&members->dead_rank) >= 0;
}

rma_status group_describe_failure(const group *members);

/* RMA_ERR_PEER once a member has died. */
static inline rma_status group_status(const group *members)
{
    return UNLIKELY(group_has_failed(members)) ? group_describe_failure(members) : RMA_OK;
}

/* The error of any group that has failed. */
rma_status groups_status(rma_context *context);

/* Passes on the status of a step that other ranks wait for. An error of this rank's own cannot reach them in
 * that step, so the rank then fails itself. */
rma_status group_fail_on_error(const group *members, rma_status status);
