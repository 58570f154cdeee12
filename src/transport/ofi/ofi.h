/* The state of the libfabric transport, and what its files ask of each other.
 *
 * It has one reliable datagram endpoint, and asks the provider for no order. Whatever it hands over is an
 * operation, which holds the provider's context and, where needed, a registered buffer. */
#pragma once

#include "base/hash.h"
#include "transport/module.h"
#include "transport/reorder.h"

#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

enum {
    SECOND = 1000000000,
    OFI_NAME_MAX = 256,
    OFI_BUFFERS_HELD =
        32, /* by one peer, for messages or for bouncing, so that a slow one holds up no other */
};

typedef struct ofi_address {
    uint32_t protocol; /* which the peers must share */
    uint16_t lifeline_port, name_bytes;
    char name[OFI_NAME_MAX];
} ofi_address;

typedef enum ofi_kind { OFI_RECEIVE, OFI_SEND, OFI_PROBE, OFI_WRITE, OFI_READ } ofi_kind;

typedef struct ofi_op {
    struct fi_context2 context;
    ofi_kind kind;
    bool posted, done;
    struct ofi_endpoint *to;
    struct iovec data;
    void *copy_to;         /* of a read into its buffer */
    uint64_t remote, key;  /* of a read or write */
    uint64_t sequence;     /* that it completes, or 0 */
    struct fid_mr *region; /* of its buffer, or of the caller's memory for this operation; or NULL */
    bool has_buffer;
    struct ofi_op *prev, *next; /* in the receives, or in its peer's sends or accesses */
    struct ofi_op *next_waiting;
    _Alignas(CACHE_LINE) char buffer[];
} ofi_op;

typedef struct ofi_endpoint {
    endpoint base;
    uint64_t peer;
    fi_addr_t address;
    uint64_t sent, issued, latest_write;
    ofi_op *reserved;
    ofi_op *sends, *accesses;       /* not yet complete, in the order of their calls */
    ofi_op *waiting, *last_waiting; /* those of them that the provider has had no room for */
    unsigned sending, accessing, posted;
    bool refused;           /* the latest transfer, since its local side could not be registered */
    bool probing, answered; /* a probe is under way; the peer has acknowledged something */
    bool connected;         /* anything has left */
    bool trying;            /* to connect, at the latest look */
    bool blocked;           /* it is on the transport's list of those */
    int lifeline;           /* or -1 */
    struct sockaddr_in6 lifeline_address;
    bool lifeline_due;  /* there was no descriptor for it */
    bool lifeline_held; /* it has been connected */
    int64_t
        tried_for; /* nanoseconds without being connected, but for those in which this process was stopped */
    int64_t failed_at; /* or 0 */
    char reason[MODULE_REASON];
    struct ofi_endpoint *next_blocked;
    UT_hash_handle hh;
} ofi_endpoint;

typedef struct ofi_transport {
    transport base;
    const transport_host *host;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_ep *port;
    ofi_address address;
    bool over_tcp;
    int64_t nap_max;     /* how long a sleeper may trust the provider to wake it */
    int wait_descriptor; /* or -1 */
    uint64_t next_key;

    ofi_endpoint *endpoints, *blocked;
    ofi_op *receives, *spare;
    unsigned spares, unposted_receives;
    size_t outstanding; /* operations other than receives */
    reorder arrivals;

    int timer;
    int64_t period; /* of the timer, or 0 */
    int64_t look_at, looked_at, probe_at;
    bool armed;
    int64_t settle_by;

    int lifelines, listener; /* an epoll set, and the socket that accepts peers'; or -1 */
    struct ofi_held *held;
    size_t callers;      /* how many peers have come with a lifeline */
    int64_t starved_for; /* how long a connection has been due while no descriptor was free */
} ofi_transport;

static inline ofi_transport *ofi_of(transport *self)
{
    return CONTAINER_OF(self, ofi_transport, base);
}

static inline ofi_endpoint *ofi_endpoint_of(endpoint *to)
{
    return CONTAINER_OF(to, ofi_endpoint, base);
}

static inline bool ofi_has_mode(const ofi_transport *ofi, int mode)
{
    return ofi->info->domain_attr->mr_mode & mode;
}

/* setup.c */

/* Chooses the provider and the adapter, and opens the endpoint. What a failure leaves is for ofi_stop(). */
rma_status ofi_start(ofi_transport *ofi);
void ofi_stop(ofi_transport *ofi);
rma_status ofi_failure(const ofi_transport *ofi, const char *step, ssize_t error);
/* Registers memory in every way that the provider's modes ask for. Returns 0 or libfabric's error. */
int ofi_register(ofi_transport *ofi, void *base, size_t bytes, uint64_t access, struct fid_mr **region);

/* queue.c */

/* An operation, or NULL for lack of memory. A buffer holds an envelope and the largest message. */
ofi_op *ofi_op_take(ofi_transport *ofi, ofi_kind kind, ofi_endpoint *to, bool with_buffer);
void ofi_op_give(ofi_transport *ofi, ofi_op *op);
/* Posts an operation for a peer, or keeps it until there is room. */
void ofi_submit(ofi_op *op);
/* Unless one is under way, sends what only the peer's endpoint acknowledges. */
void ofi_probe(ofi_endpoint *to);
rma_status ofi_receives_open(ofi_transport *ofi);
/* Takes completions and posts what waits. Returns whether anything moved. */
bool ofi_advance(ofi_transport *ofi);
/* Stops using the endpoint. The host is told later, when its last messages have come. */
__attribute__((format(printf, 2, 3))) void ofi_endpoint_fail(ofi_endpoint *to, const char *format, ...);
/* Has the timer wake a sleeper this often, or never for 0. */
void ofi_set_period(ofi_transport *ofi, int64_t period);
int64_t ofi_period_needed(const ofi_transport *ofi);
/* Closes the provider's endpoint, and frees every operation. */
void ofi_ops_free(ofi_transport *ofi);
void *ofi_reserve(endpoint *base);
void ofi_commit(endpoint *base, size_t bytes, const void *payload, size_t payload_bytes);

/* lifeline.c */

rma_status ofi_lifelines_open(ofi_transport *ofi);
struct sockaddr_in6 ofi_lifeline_address(const ofi_address *owner);
void ofi_lifeline_begin(ofi_endpoint *to);
/* Accepts peers' lifelines, and fails the endpoints whose own have ended. */
void ofi_lifelines_look(ofi_transport *ofi);

/* Every so often, with the time since the last call. */
void ofi_lifelines_judge_shortage(ofi_transport *ofi, int64_t passed);
void ofi_lifelines_close(ofi_transport *ofi);

/* direct.c */

size_t ofi_direct_threshold(endpoint *base, bool put);
rma_status ofi_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                               void *key, size_t *key_bytes);
void ofi_release_memory(transport *self, transport_memory *memory);
rma_status ofi_import_key(endpoint *base, const void *packed, size_t bytes, transport_key **key);
bool ofi_transfer(endpoint *base, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence);
bool ofi_flush(endpoint *base, uint64_t *sequence);
