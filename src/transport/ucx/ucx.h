/* The state of the UCX transport, and what its files ask of each other. */
#pragma once

#include "base/fp.h"
#include "base/hash.h"
#include "transport/module.h"
#include "transport/reorder.h"

#include <ucp/api/ucp.h>

/* UCX has up to 128 resources, each with a transport's name of 10 bytes and a device's of 32. */
enum { RESOURCES_TEXT = 8192 };

enum { MESSAGE_ID = 0 }; /* of probes too: the handler drops what is too short for an envelope */

typedef struct ucx_buffer ucx_buffer;
typedef struct ucx_transfers ucx_transfers;

typedef struct ucx_endpoint {
    endpoint base;
    struct ucx_endpoint *next;
    ucp_ep_h handle;
    uint64_t peer;
    uint64_t sent; /* messages so far */
    ucs_status_ptr_t first_flush, last_flush;
    bool greeted;             /* by the former */
    ucx_buffer *reserved;     /* between reserve() and commit() */
    unsigned sending;         /* messages that UCX still holds */
    unsigned accessing;       /* the same for puts, gets, atomics and flushes */
    ucx_transfers *transfers; /* from the first of those */
    ucs_status_t failure;
    int64_t failed_at;
    int64_t unanswered; /* seconds of polling since the first message, while none has left */
    bool wired;         /* one has */
    bool reported;      /* to lost() */
    bool rdma;          /* its lanes are an adapter's */
    UT_hash_handle hh;
} ucx_endpoint;

typedef struct ucx_transport {
    transport base;
    const transport_host *host;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    ucx_endpoint *endpoints, *by_peer; /* a list, and a table of the same */
    reorder arrivals;
    struct ucx_transport *next_guarded;
    bool opening; /* the gate is closed to all, for its sake */
    ucx_buffer *spare;
    unsigned spares;
    unsigned unreported; /* endpoints that have failed */
    bool stirred;        /* UCX may be armed only after a poll that found nothing to do */
    bool armed;
    unsigned polls;
    int64_t look_at, silenced_at; /* for silent connections: the next look, and the latest find */
    int64_t settle_by;
    int64_t probe_at;
    char resources[RESOURCES_TEXT]; /* as "tcp/eth0 rc_mlx5/mlx5_0:1" */
} ucx_transport;

static inline ucx_transport *ucx_of(transport *self)
{
    return CONTAINER_OF(self, ucx_transport, base);
}

static inline ucx_endpoint *ucx_endpoint_of(endpoint *to)
{
    return CONTAINER_OF(to, ucx_endpoint, base);
}

/* Whether a UCX transport of this name has put and get in hardware, for a CPU: rc_gda is a GPU's. */
static inline bool ucx_is_rdma(const char *name)
{
    return (strncmp(name, "rc_", 3) == 0 && strncmp(name, "rc_gda", 6) != 0) || strncmp(name, "dc_", 3) == 0;
}

/* Has poll() run soon: UCX does not wake a sleeper for work that is queued behind it. */
static inline void ucx_wake(ucx_transport *ucx)
{
    if (ucx->armed) ucp_worker_signal(ucx->worker);
    ucx->armed = false;
    ucx->stirred = true;
}

static inline void ucx_endpoint_fail(ucx_endpoint *to, ucs_status_t status)
{
    if (to->failure != UCS_OK) return;
    ucx_transport *ucx = ucx_of(to->base.transport);
    to->failure = status;
    to->failed_at = clock_ns();
    ucx->unreported++;
    ucx_wake(ucx);
}

/* setup.c */

/* Makes the context and the worker, and sets the capabilities. What a failure leaves is for close(). */
rma_status ucx_start(ucx_transport *ucx);
bool ucx_has_rdma_lane(const ucx_transport *ucx, ucp_ep_h to);

/* process.c */

/* Once in a process: gives back the signals that loading UCX took, and installs the log handler. */
void ucx_prepare_process(void);
/* Runs `start` so that its contexts install no memory hook, and UCX's threads take no signal. */
rma_status ucx_start_apart(ucx_transport *ucx, rma_status (*start)(ucx_transport *));

typedef struct ucx_caller {
    fp_state floating;
    const ucx_transport *inside;
} ucx_caller;

ucx_caller ucx_enter(const ucx_transport *ucx);
void ucx_leave(const ucx_caller *caller);
/* For a block that calls UCX. Its arithmetic, which divides by zero and overflows, does not trap. What it
 * logs on this thread is kept for ucx_complaint() and not printed, unless the user has set a log level. */
#define UCX_SCOPE(ucx) const ucx_caller ucx_scope __attribute__((cleanup(ucx_leave), unused)) = ucx_enter(ucx)

/* The transport in whose UCX_SCOPE the calling thread is, or NULL. */
const ucx_transport *ucx_calling(void);

/* The first thing logged since the previous call, or "". */
const char *ucx_complaint(void);
/* Describes the failure of a step, with what UCX logged about it. */
rma_status ucx_failure(const ucx_transport *ucx, const char *step, ucs_status_t status);

/* gate.c */

/* Before UCX may listen: has it accept nobody until ucx_gate_guard(), and then only the job's processes. */
void ucx_gate_prepare(ucx_transport *ucx);
rma_status ucx_gate_guard(transport *self);
void ucx_gate_remove(ucx_transport *ucx);

/* silence.c */

/* transport_ops.answers() */
bool ucx_answers(endpoint *base);
/* Cheap unless a look is due. */
void ucx_end_silent_connections(ucx_transport *ucx);
/* Marks an endpoint that has failed as lost, and gives the reason for lost(). */
void ucx_explain_loss(ucx_endpoint *to, char reason[MODULE_REASON]);

/* messages.c */

ucs_status_t ucx_messages_listen(ucx_transport *ucx);
void ucx_messages_free(ucx_transport *ucx);
void *ucx_reserve(endpoint *base);
void ucx_commit(endpoint *base, size_t bytes, const void *payload, size_t payload_bytes);

/* direct.c */

size_t ucx_direct_threshold(endpoint *base, bool put);
rma_status ucx_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                               void *key, size_t *key_bytes);
void ucx_release_memory(transport *self, transport_memory *memory);
rma_status ucx_import_key(endpoint *base, const void *packed, size_t bytes, transport_key **key);
void ucx_release_key(endpoint *base, transport_key *key);
bool ucx_transfer(endpoint *base, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence);
bool ucx_atomic(endpoint *base, nic_op op, size_t width, uint64_t operand, uint64_t expected, void *result,
                uint64_t offset, transport_key *key, uint64_t *sequence);
bool ucx_flush(endpoint *base, uint64_t *sequence);
