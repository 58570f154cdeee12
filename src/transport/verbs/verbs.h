/* The state of the verbs transport, and what its files ask of each other.
 *
 * A link is the one reliable connection to a peer, and serves both directions. All links share a
 * receive queue and a completion queue. Datagrams set links up. */
#pragma once

#include "base/hash.h"
#include "transport/module.h"

#include <infiniband/verbs.h>

enum {
    SECOND = 1000000000,
    VERBS_BUFFER = 16384,   /* a message or a bounce buffer */
    VERBS_CREDITS = 32,     /* messages to one peer that it has not yet consumed */
    VERBS_RECEIVES = 128,   /* buffers in the shared receive queue */
    VERBS_DEPTH = 128,      /* work requests on one link, if the device allows as many */
    VERBS_GATHER = 8,       /* the same for the entries of a scatter-gather list */
    VERBS_INLINE = 256,     /* the same for inline bytes */
    VERBS_FULL_LINKS = 128, /* later links get short queues, which lock a sixteenth of the memory */
    VERBS_CHAIN = 16,       /* work requests to a doorbell */
    VERBS_WIREUPS = 64,     /* datagrams on their way in, and as many on their way out */
    VERBS_COMPLETIONS = 16, /* taken at a time */
    VERBS_QUEUES = 16,      /* completion queues, where one cannot grow */
};

/* The low bits of a work request's id; the rest is an index or a link's count of requests. */
enum { WORK_LINK, WORK_RECEIVE, WORK_WIREUP_IN, WORK_WIREUP_OUT, WORK_KINDS };

/* Packed or imported. */
struct transport_key {
    uint64_t base, remote;
};

typedef struct verbs_address {
    uint8_t gid[16];
    transport_key probe;  /* a word that peers read to flush their writes */
    uint32_t wireup_pair; /* the datagram queue pair */
    uint16_t lid;
    uint8_t mtu;
    uint8_t reads; /* how many reads and atomics it serves at once for a peer */
    uint8_t link_layer;
    uint8_t acks_placement; /* it acknowledges a write only when that is in memory */
    uint16_t liveness_port; /* at the IP address in the GID, in network order; 0 for none */
} verbs_address;

/* The chosen port, and its limits. */
typedef struct verbs_device {
    struct ibv_context *context;
    struct ibv_device_attr limits;
    struct ibv_port_attr port;
    struct ibv_gid_entry gid;
    uint8_t port_number, service_level, traffic_class;
    uint16_t partition; /* an index in the port's table */
    bool one_of_several;
    bool down; /* the port, by its latest event */
} verbs_device;

/* Registered bytes for one message, bounced piece or atomic's result. */
typedef struct verbs_buffer {
    struct verbs_buffer *next;
    char *data;
    uint32_t key;
    uint32_t bytes;
    void *copy_to; /* when its work request completes */
} verbs_buffer;

/* A registration: a window's, or one that lasts for a transfer. */
struct transport_memory {
    struct ibv_mr *region;
    size_t users;
    struct verbs_link *borrower; /* of the latter kind */
};

/* What a work request holds until it completes. */
typedef struct verbs_work {
    verbs_buffer *buffers;
    transport_memory *memory;
    uint64_t sequence; /* that it completes, or 0 */
    enum ibv_wr_opcode opcode;
} verbs_work;

typedef struct verbs_job verbs_job;

typedef enum link_state {
    LINK_NEW,       /* the peer's queue pair is unknown */
    LINK_LISTENING, /* ours is connected; the peer's may not be */
    LINK_UP,
    LINK_FAILED,
    LINK_LOST, /* and the host knows */
} link_state;

/* What the peer's kernel is being asked. */
typedef struct verbs_liveness {
    int socket; /* or -1 */
    int64_t asked_at;
    uint64_t retired; /* the link's count at the latest look */
    bool tried, reachable;
    bool stopped; /* by the latest answer */
} verbs_liveness;

typedef struct verbs_link {
    endpoint base;
    link_state state;
    uint64_t peer;
    uint64_t number; /* of the queue pair, widened as a key must be */
    struct ibv_qp *pair;
    struct ibv_ah *route; /* for wire-up datagrams */
    verbs_address address;
    int64_t wireup_at, unanswered; /* the latter leaves out any time for which this process was stopped */
    verbs_liveness liveness;

    uint32_t depth, gather, inline_max;  /* of its send queue */
    uint64_t posted, signalled, retired; /* counts of work requests */

    verbs_buffer *reserved;
    verbs_buffer *waiting, **waiting_end; /* committed messages that lack credit or room */
    unsigned message_buffers;
    uint32_t sent, credited;    /* messages to the peer, and how many it has consumed */
    uint32_t consumed, granted; /* messages from the peer, and how many it knows to be consumed */

    verbs_job *jobs, **jobs_end;
    unsigned job_count, bounce_buffers, borrowed;
    uint64_t watched; /* requests whose completion must wake a sleeper */
    uint64_t issued;
    bool unflushed;
    uint64_t flush_sequence;

    char reason[MODULE_REASON];
    UT_hash_handle by_peer, by_number;
    verbs_work work[VERBS_DEPTH];
} verbs_link;

typedef struct verbs_slab verbs_slab;

typedef struct verbs_transport {
    transport base;
    const transport_host *host;
    verbs_device device;
    verbs_address address;
    struct ibv_pd *domain;
    struct ibv_comp_channel *channel;
    struct ibv_cq *completions[VERBS_QUEUES]; /* the first has all receives and datagrams */
    unsigned queues, next_queue;
    int64_t promised; /* entries of the last one */
    struct ibv_srq *receives;
    struct ibv_mr *receive_buffers, *probe;
    uint32_t depth, gather, inline_max, receive_count;
    bool swapped_atomics;  /* results come big-endian */
    bool fork_moves_pages; /* from under the adapter, if they are private */
    int listener;          /* for peers' questions of liveness, or -1 */
    unsigned asking;       /* links with a question under way */

    struct ibv_qp *wireup_pair;
    struct ibv_mr *mailbox;
    uint64_t wireups_posted, wireups_retired;

    verbs_link *by_peer, *by_number;
    size_t links;

    verbs_slab *slabs;
    verbs_buffer *spare;
    size_t buffers;
    bool starved;               /* a link waits for a buffer */
    transport_memory **exposed; /* windows' registrations, by address */
    size_t exposed_count, exposed_room;

    int timer;
    int64_t tick_at, keepalive_at;
    bool watching_sends; /* their completions wake a sleeper too */
    bool muted;          /* while it opens and closes, the host hears nothing */
    int taken;           /* completions that arm() came across */
    struct ibv_wc done[VERBS_COMPLETIONS];
} verbs_transport;

/* Work requests that one call will post. */
typedef struct verbs_chain {
    verbs_link *link;
    int count;
    struct ibv_send_wr requests[VERBS_CHAIN];
    struct ibv_sge lists[VERBS_CHAIN][VERBS_GATHER];
} verbs_chain;

static inline verbs_transport *verbs_of(transport *self)
{
    return CONTAINER_OF(self, verbs_transport, base);
}

static inline verbs_link *link_of(endpoint *to)
{
    return CONTAINER_OF(to, verbs_link, base);
}

static inline verbs_transport *link_owner(const verbs_link *link)
{
    return verbs_of(link->base.transport);
}

/* completions.c */

rma_status completions_open(verbs_transport *verbs);
/* Makes room for one more link in the last queue. */
rma_status completions_reserve(verbs_transport *verbs, uint32_t depth);
/* Fills `done`, unless it holds some still. False if a queue has failed. */
bool completions_take(verbs_transport *verbs);
/* Asks for an event at the next message or error, and with `watching_sends` at any completion. */
void completions_notify(const verbs_transport *verbs);
void completions_close(verbs_transport *verbs);

/* wakeups.c */

/* Has poll() look after the links at `when`, or no later than that. */
void verbs_tick_at(verbs_transport *verbs, int64_t when);
void verbs_tick_by(verbs_transport *verbs, int64_t when);
/* The same by when this link next needs it. */
void verbs_watch(verbs_link *link);
/* Messages and errors always wake a sleeper. This makes the completion of a link's requests do so too,
 * because more work hangs on it or it is far off; whoever needs a quick one polls for it. */
void verbs_watch_sends(verbs_link *link);

/* device.c */

rma_status device_open(const transport_host *host, verbs_device *device);
void device_describe(const verbs_device *device, transport_fact_fn fact, void *argument);
/* Describes the failure of a step from errno, with the cure where that is the limit on locked memory. */
rma_status device_failure(const verbs_transport *verbs, const char *step);
struct ibv_ah_attr device_path(const verbs_device *device, const verbs_address *peer);

/* events.c */

/* Takes the adapter's asynchronous events, and fails the links that they end. */
void events_take(verbs_transport *verbs);
/* Tells the host that a link is lost, and why. */
void events_report_loss(const verbs_link *link);

/* memory.c */

static inline bool memory_holds(const transport_memory *memory, const void *start, size_t bytes)
{
    uintptr_t offset = (uintptr_t)start - (uintptr_t)memory->region->addr;
    return offset <= memory->region->length && bytes <= memory->region->length - offset;
}

/* New zeroed pages, registered; NULL with errno. */
struct ibv_mr *memory_create(verbs_transport *verbs, size_t bytes, unsigned remote_access);
void memory_destroy(struct ibv_mr *region);
bool buffers_grow(verbs_transport *verbs);
/* For a user that has `held` already, which it counts. NULL when it must wait for one of those. */
verbs_buffer *buffer_take(verbs_transport *verbs, unsigned *held);
void buffers_give(verbs_transport *verbs, verbs_buffer *list, unsigned *held);
/* A window's registration that holds the range, with one more user, or NULL. */
transport_memory *memory_find(verbs_transport *verbs, const void *start, size_t bytes);
/* Registers a range for one transfer, or returns NULL. */
transport_memory *memory_borrow(verbs_link *link, void *start, size_t bytes, bool write);
void memory_drop(transport_memory *memory);
void memory_close(verbs_transport *verbs);
rma_status verbs_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                                 void *key, size_t *key_bytes);
void verbs_release_memory(transport *self, transport_memory *memory);

/* link.c */

/* Finds the link to a peer, or makes one that is LINK_NEW. */
rma_status link_get(verbs_transport *verbs, uint64_t peer, const verbs_address *address, verbs_link **found);
verbs_link *link_by_peer(verbs_transport *verbs, uint64_t peer);
verbs_link *link_by_number(verbs_transport *verbs, uint64_t number);
/* Connects a new link to the peer's queue pair, or fails it. */
void link_join(verbs_link *link, uint32_t number);
/* Stops the link; the next poll() empties it and tells the host. */
__attribute__((format(printf, 2, 3))) void link_fail(verbs_link *link, const char *format, ...);

/* liveness.c */

/* Listens if the port has an IP address. */
void liveness_open(verbs_transport *verbs);
/* At each tick: shows those who ask that this process runs. */
void liveness_answer(const verbs_transport *verbs);
/* Finds out whether a peer that has just answered can be asked. */
void liveness_begin(verbs_link *link);
/* For a link that is up, at each keep-alive: whether the peer's process is known to have ended. */
bool liveness_peer_has_ended(verbs_link *link, int64_t now);
/* For a link whose wire-up is overdue: whether to wait on, since the peer is or may be only stopped. */
bool liveness_excuses_silence(verbs_link *link, int64_t now);
/* Drops the link's question, if it has one. */
void liveness_forget(verbs_link *link);

/* wireup.c */

rma_status wireup_open(verbs_transport *verbs);
/* Tells the peer the link's state, or that this end closes. It may get lost. */
void wireup_send(verbs_link *link);
void wireup_completed(verbs_transport *verbs, const struct ibv_wc *done);

/* queue.c */

static inline bool queue_has_room(const verbs_link *link)
{
    return link->state == LINK_UP && link->posted - link->retired < link->depth;
}

static inline void chain_begin(verbs_chain *chain, verbs_link *link)
{
    chain->link = link;
    chain->count = 0;
}

/* Where queue_has_room(): the next request, with an empty list, and its record. */
struct ibv_send_wr *chain_open(verbs_chain *chain, enum ibv_wr_opcode opcode, verbs_work **work);
/* Ends that request, and has it signal if anything waits for it. A full chain is posted. */
void chain_close(verbs_chain *chain);
void chain_post(verbs_chain *chain);
/* Unless a completion is due anyway, asks the peer's adapter for one, which shows that it is there and
 * has everything so far. */
void queue_ping(verbs_link *link);
/* Gives back what the oldest request holds. */
void queue_retire(verbs_link *link, bool succeeded);

/* messages.c */

rma_status receives_open(verbs_transport *verbs);
void receive_completed(verbs_transport *verbs, const struct ibv_wc *done);
void work_completed(verbs_transport *verbs, const struct ibv_wc *done);
/* Posts what waits and now can go. */
void link_advance(verbs_link *link);
void link_abandon(verbs_link *link);
void *verbs_reserve(endpoint *to);
void verbs_commit(endpoint *to, size_t bytes, const void *payload, size_t payload_bytes);

/* direct.c */

void jobs_advance(verbs_chain *chain);
void jobs_abandon(verbs_link *link);
bool verbs_answers(endpoint *to);
size_t verbs_direct_threshold(endpoint *to, bool put);
rma_status verbs_import_key(endpoint *to, const void *packed, size_t bytes, transport_key **key);
bool verbs_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                    uint64_t *sequence);
bool verbs_atomic(endpoint *to, nic_op op, size_t width, uint64_t operand, uint64_t expected, void *result,
                  uint64_t offset, transport_key *key, uint64_t *sequence);
bool verbs_flush(endpoint *to, uint64_t *sequence);
