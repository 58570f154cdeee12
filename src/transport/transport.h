/* What a transport does: it moves bytes between processes, and knows no windows, layouts or locks.
 *
 * Calls on one transport never overlap, though they come from different threads. No call waits for a
 * peer. One that returns false or NULL has done nothing for lack of room: poll, and try again.
 *
 * The only order is that of one endpoint's messages, which arrive whole, once, and in the order of their
 * commits. A transport whose network may reorder them numbers them itself. Puts, gets and atomics are not
 * ordered against messages or against each other; only their completion is reported in order. */
#pragma once

#include "base/base.h"
#include "runtime/settings.h"
#include "transport/descriptors.h"
#include <rma/window.h>

/* X(flag, name, meaning) */
#define TRANSPORT_CAPABILITIES(X)                                    \
    X(MESSAGES, "messages", "ordered messages")                      \
    X(REMOTE, "remote", "reaches other nodes")                       \
    X(MAPPING, "mapping", "maps a peer's allocated memory")          \
    X(ZERO_COPY, "zero_copy", "sends a payload from where it lies")  \
    X(DIRECT, "direct", "put and get without the target's CPU")      \
    X(ATOMIC32, "atomic32", "the adapter's atomics on 4-byte words") \
    X(ATOMIC64, "atomic64", "the adapter's atomics on 8-byte words") \
    X(ATOMIC_BITS, "atomic_bits", "swap, and, or and xor too, besides add and compare-and-swap")

#define CAPABILITY_BIT(flag, name, meaning) CAP_BIT_##flag,
#define CAPABILITY_MASK(flag, name, meaning) CAP_##flag = 1 << CAP_BIT_##flag,
enum { TRANSPORT_CAPABILITIES(CAPABILITY_BIT) CAP_BITS };
enum { TRANSPORT_CAPABILITIES(CAPABILITY_MASK) };

/* The first is the one within a node, and the others are networks. */
typedef enum transport_kind {
    TRANSPORT_NODE,
    TRANSPORT_UCX,
    TRANSPORT_VERBS,
    TRANSPORT_OFI,
    TRANSPORT_KINDS
} transport_kind;

typedef enum nic_op { NIC_ADD, NIC_COMPARE_SWAP, NIC_SWAP, NIC_AND, NIC_OR, NIC_XOR } nic_op;

enum {
    TRANSPORT_MESSAGE_MIN = 8192, /* every transport takes messages of this size */
    TRANSPORT_LEAD = 256,         /* see commit() */
    TRANSPORT_KEY_MAX = 1024,     /* the largest packed key */
};

/* What a network's transport may want to know when it opens. */
typedef struct transport_plan {
    int peers;    /* on other nodes */
    int spread;   /* which of several equally good adapters to take, counting round */
    bool alike;   /* take the same adapter as all other ranks, however far it is */
    bool no_rdma; /* the adapters do not reach the peers */
} transport_plan;

/* What the library gives a transport. A module links to nothing else of it. */
typedef struct transport_host {
    const settings *settings;
    struct heap *heap; /* the context's, which its node's processes can map */
    uint64_t self;     /* the worker's id, which is random and never 0 */
    void *argument;
    /* From poll() only. The message is valid during the call and may be unaligned. The call may use
     * any operation but poll(), arm() and close(). */
    void (*deliver)(void *argument, const void *message, size_t bytes);
    /* From poll() only: the peer has died or cannot be reached. Its endpoint stays valid; from now on
     * it need not take or complete anything, and it no longer touches the caller's buffers.
     * `reason` is NULL if the transport knows that the peer closed in good order. With the host's own id:
     * this process lacks the means to take what a peer sends. */
    void (*lost)(void *argument, uint64_t peer, const char *reason);
    /* error_describe(), topology_device_distances() and descriptors_visit(). */
    __attribute__((format(printf, 1, 2))) void (*describe_error)(const char *format, ...);
    void (*device_distances)(const char *const *names, int count, int *distances);
    void (*visit_descriptors)(int set, descriptor_fn visit, void *argument);
    /* From any thread: whether that is the id of a worker of a known peer. Only a team's members learn one.
     */
    bool (*knows)(void *argument, uint64_t id);
    transport_plan plan;
} transport_host;

/* The first member of a transport's own state. */
typedef struct transport {
    const struct transport_ops *ops;
    unsigned capabilities; /* of this instance, on its device */
    int descriptor;        /* after arm(), readable when poll() has work; if -1, a timer polls instead */
    size_t message_max;    /* the most that reserve() gives, and that a message with its payload holds */
    const void *address;
    size_t address_bytes;
    bool copies_at_once; /* transfer() is complete on return, and may overlap with any other call */
    bool had_choice;     /* of several adapters */
    /* transport.c's: the sockets that a network's library opens and does not name. */
    listeners listening;
    int connections, next_walk;
} transport;

/* The first member of a transport's state for one peer. */
typedef struct endpoint {
    transport *transport;
    /* Put, get, atomic and flush give sequence numbers that grow; 0 means complete on return. Every
     * operation with a number up to this one is complete. poll() advances it, with no further call. */
    uint64_t completed;
    size_t message_max; /* unless 0, less than the transport's; known once reserve() has succeeded */
    /* Unless 0, the peer is polling and a message costs so little that one of this size is worth sending,
     * for the peer to work on while the next is written. commit() sets it. */
    size_t overlap_bytes;
    bool peer_polls; /* as direct_threshold() has last found, on a transport that copies at once */
    bool lost;       /* set with the call of lost(), by a transport that gives sequence numbers */

    /* The library's own. */
    uint64_t issued;    /* the latest sequence number */
    uint64_t abandoned; /* the latest of any window that has failed */
    int copying;        /* calls under way on a transport that copies at once */
    bool flush_owed;    /* such a window has puts that no flush has followed */
    bool unflushed;     /* a put has followed the latest flush */
} endpoint;

static inline size_t endpoint_message_max(const endpoint *to)
{
    return to->message_max ? to->message_max : to->transport->message_max;
}

typedef struct transport_memory transport_memory; /* a local registration */
typedef struct transport_key transport_key;       /* a peer's, imported */

/* One block of a direct transfer. The local side need not be registered. */
typedef struct transport_block {
    void *local;
    uint64_t remote; /* an offset in the key's registration */
    size_t bytes;    /* any number above 0 */
} transport_block;

/* Takes one fact about a transport, such as ("device", "mlx5_0:1"), for rma-info. */
typedef void (*transport_fact_fn)(void *argument, const char *name, const char *value);

typedef struct transport_ops {
    /* On failure the error text names the cause and the cure. `host` outlives the transport. */
    rma_status (*open)(const transport_host *host, transport **opened);
    /* Optional, right after open(), once `listening` is set. After a failure the transport is closed. */
    rma_status (*guard)(transport *self);
    /* Optional: whether a committed message to a live peer still needs this process's polls to leave. */
    bool (*has_unsent)(transport *self);
    /* Optional, before close(): one step towards delivering what was sent, for a transport that needs the
     * peer's polls for that. Returns true, in bounded time, when there is no more to wait for. */
    bool (*settle)(transport *self);
    /* Releases its endpoints too, in bounded time, whatever the peers do. */
    void (*close)(transport *self);
    void (*describe)(transport *self, transport_fact_fn fact, void *argument);

    /* Gives the same endpoint each time for a peer, which may be this worker itself (for atomics). The peer
     * need not call connect() to receive, may be busy, and may be connecting at the same time. */
    rma_status (*connect)(transport *self, uint64_t peer, const void *address, size_t bytes, endpoint **made);

    /* Room for a message of endpoint_message_max() bytes, aligned to 8. An endpoint holds one reservation at
     * a time, for as long as the caller likes, until commit(). */
    void *(*reserve)(endpoint *to);
    /* Sends the first `bytes` of it, followed, with CAP_ZERO_COPY, by a zero-copy payload, which is free on
     * return. With a payload, `bytes` is at most half of TRANSPORT_LEAD, and the TRANSPORT_LEAD bytes before
     * the payload may be sent too. */
    void (*commit)(endpoint *to, size_t bytes, const void *payload, size_t payload_bytes);

    /* Moves traffic; returns whether anything happened. */
    bool (*poll)(transport *self);
    /* Only with a descriptor: prepares to sleep on it; false if poll() must run first. Work that other calls
     * start afterwards still makes the descriptor readable when it needs a poll. */
    bool (*arm)(transport *self);
    /* Optional: nobody sleeps on the descriptor until the next arm(), so peers need not wake it. */
    void (*disarm)(transport *self);

    /* The rest needs CAP_DIRECT. */

    /* Networks only: whether the peer's adapter has answered. Poll and ask again until it has, or is lost. */
    bool (*answers)(endpoint *to);
    /* The smallest block for which put (or get) beats messages at present; SIZE_MAX for none. */
    size_t (*direct_threshold)(endpoint *to, bool put);
    /* `key` gets up to TRANSPORT_KEY_MAX bytes for peers' import_key(): all that they need to reach an offset
     * from `base`, and so `base` itself where the device takes virtual addresses. `bytes` is above 0. */
    rma_status (*register_memory)(transport *self, void *base, size_t bytes, transport_memory **memory,
                                  void *key, size_t *key_bytes);
    void (*release_memory)(transport *self, transport_memory *memory);
    rma_status (*import_key)(endpoint *to, const void *packed, size_t bytes, transport_key **key);
    void (*release_key)(endpoint *to, transport_key *key);
    /* A put or a get. The sequence number stands for local completion. The array of blocks is free on return.
     * If direct_threshold() is SIZE_MAX after a refusal, the blocks must go by messages, and nothing of them
     * is still under way. A transport that copies at once takes a NULL key, for blocks at the peer's
     * addresses. */
    bool (*transfer)(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                     uint64_t *sequence);
    /* With CAP_ATOMIC*: a word of `width` bytes whose address is aligned. `result`, unless NULL, gets the old
     * value in host order and may be unaligned. The sequence number stands for completion at both ends. */
    bool (*atomic)(endpoint *to, nic_op op, size_t width, uint64_t operand, uint64_t expected, void *result,
                   uint64_t offset, transport_key *key, uint64_t *sequence);
    /* The sequence number completes when all earlier puts are in the peer's memory. */
    bool (*flush)(endpoint *to, uint64_t *sequence);
} transport_ops;

/* Its name in RMA_TRANSPORT and in reports, and its value in the API. */
const char *transport_name(transport_kind kind);
rma_route transport_route(transport_kind kind);

/* The value of RMA_TRANSPORT that names it. That of "auto" is 0. */
static inline int transport_choice(transport_kind kind)
{
    return 1 + (int)kind;
}

/* Whether that value has a network carry the traffic within a node too. */
static inline bool transport_forces_network(int choice)
{
    return choice > transport_choice(TRANSPORT_NODE);
}

/* Opens a transport, loading its module if it is one. A module exports only its transport_ops, named
 * rma_transport_ops, and stays loaded. */
rma_status transport_open(transport_kind kind, const transport_host *host, transport **opened);

/* A host for a transport, with all but the three callbacks that take `argument`. */
transport_host transport_host_for(const settings *values, struct heap *memory, uint64_t self, void *argument);

/* ops->connect(), and the next call. */
rma_status transport_connect(transport *self, uint64_t peer, const void *address, size_t bytes,
                             endpoint **made);

/* After a connection has been made or accepted: keeps its descriptors from programs that the process runs. */
void transport_note_connection(transport *self);

/* In a forked child: lets go of the descriptors, which the peers do not notice. */
void transport_forsake(transport *self);
