/* Put, get and atomics on UCX. Its requests complete in any order; a ring gives them sequence numbers. */
#include "transport/ucx/ucx.h"

enum {
    TRANSFERS = 128,
    ACCESSING_MAX = 1024, /* UCX itself would queue without bound */
    SMALLEST_BLOCK = 1,
};

typedef union word {
    uint32_t narrow;
    uint64_t wide;
} word;

/* UCX reads a key until its last request is over, which for a dead peer is after its release. */
struct transport_key {
    ucp_rkey_h handle;
    uint64_t base; /* which comes first in a packed key */
    size_t users;
};

/* One sequence number's operation. */
typedef struct operation {
    ucx_endpoint *to;
    transport_key *key; /* or NULL */
    size_t requests;    /* not yet complete */
    word operand, old;
    void *result;
    size_t width;
} operation;

struct ucx_transfers {
    uint64_t issued;
    uint64_t refused;       /* unless 0, a transfer whose local side UCX would not register */
    transport_key *put_key; /* of the latest put that no flush has followed */
    uint64_t put_end;
    operation ring[TRANSFERS];
};

static void drop_key(transport_key *key)
{
    if (!key || --key->users) return;
    ucp_rkey_destroy(key->handle);
    free(key);
}

size_t ucx_direct_threshold(endpoint *base, bool put)
{
    (void)put;
    const ucx_endpoint *to = ucx_endpoint_of(base);
    if (UNLIKELY(to->transfers && to->transfers->refused) && base->completed >= to->transfers->refused) {
        to->transfers->refused = 0;
        return SIZE_MAX;
    }
    return to->rdma ? SMALLEST_BLOCK : SIZE_MAX;
}

rma_status ucx_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                               void *key, size_t *key_bytes)
{
    ucx_transport *ucx = ucx_of(self);
    ucp_mem_map_params_t range = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = base,
        .length = bytes,
    };
    ucp_mem_h mapped = NULL;
    void *packed = NULL;
    UCX_SCOPE(ucx);
    ucs_status_t status = ucp_mem_map(ucx->context, &range, &mapped);
    if (status == UCS_OK && module_memlock_is_short()) status = UCS_ERR_NO_MEMORY;
    if (status == UCS_OK) status = ucp_rkey_pack(ucx->context, mapped, &packed, key_bytes);
    if (status == UCS_OK && (*key_bytes += sizeof base) > TRANSPORT_KEY_MAX) status = UCS_ERR_EXCEEDS_LIMIT;
    if (status == UCS_OK) memcpy(mempcpy(key, &base, sizeof base), packed, *key_bytes - sizeof base);
    if (packed) ucp_rkey_buffer_release(packed);
    if (status != UCS_OK && mapped) ucp_mem_unmap(ucx->context, mapped);
    if (status != UCS_OK) return ucx_failure(ucx, "register memory (is `ulimit -l` high enough?)", status);
    *memory = (transport_memory *)mapped;
    return RMA_OK;
}

void ucx_release_memory(transport *self, transport_memory *memory)
{
    UCX_SCOPE(ucx_of(self));
    ucp_mem_unmap(ucx_of(self)->context, (ucp_mem_h)memory);
}

rma_status ucx_import_key(endpoint *base, const void *packed, size_t bytes, transport_key **key)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    ucx_transport *ucx = ucx_of(base->transport);
    if (!to->transfers && !(to->transfers = calloc(1, sizeof *to->transfers)))
        return HOST_FAIL(ucx->host, RMA_ERR_NO_MEMORY, "no memory for a peer's transfers");
    UCX_SCOPE(ucx);
    transport_key made = {.users = 1};
    ucs_status_t status = bytes > sizeof made.base ? to->failure : UCS_ERR_INVALID_PARAM;
    if (status == UCS_OK)
        status = ucp_ep_rkey_unpack(to->handle, address_at(packed, sizeof made.base), &made.handle);
    if (status != UCS_OK) return ucx_failure(ucx, "import a key", status);
    if (!(*key = malloc(sizeof **key))) {
        ucp_rkey_destroy(made.handle);
        return HOST_FAIL(ucx->host, RMA_ERR_NO_MEMORY, "no memory for a key");
    }
    memcpy(&made.base, packed, sizeof made.base);
    **key = made;
    return RMA_OK;
}

void ucx_release_key(endpoint *base, transport_key *key)
{
    ucx_transfers *transfers = ucx_endpoint_of(base)->transfers;
    UCX_SCOPE(ucx_of(base->transport));
    if (transfers->put_key == key) transfers->put_key = NULL;
    drop_key(key);
}

/* One request of an operation is over. */
static void settle(operation *done)
{
    ucx_endpoint *to = done->to;
    if (--done->requests) return;
    drop_key(done->key);
    if (to->failure != UCS_OK) return;
    if (done->result) memcpy(done->result, &done->old, done->width);
    while (to->base.completed < to->transfers->issued &&
           !to->transfers->ring[to->base.completed % TRANSFERS].requests)
        to->base.completed++;
}

static void on_complete(void *request, ucs_status_t status, void *argument)
{
    operation *done = argument;
    ucp_request_free(request);
    done->to->accessing--;
    if (status != UCS_OK) ucx_endpoint_fail(done->to, status);
    settle(done);
}

/* Takes a sequence number, if there is room. The operation stays open until finish(). */
static operation *begin(ucx_endpoint *to, transport_key *key, ucp_request_param_t *how)
{
    ucx_transfers *transfers = to->transfers;
    if (to->failure != UCS_OK || to->accessing >= ACCESSING_MAX ||
        transfers->issued - to->base.completed == TRANSFERS)
        return NULL;
    operation *begun = &transfers->ring[transfers->issued++ % TRANSFERS];
    *begun = (operation){.to = to, .key = key, .requests = 1};
    if (key) key->users++;
    *how = (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_complete,
        .user_data = begun,
    };
    return begun;
}

static void track(operation *open, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request)) {
        open->requests++;
        open->to->accessing++;
    } else if (request) {
        ucx_endpoint_fail(open->to, UCS_PTR_STATUS(request));
    }
}

static bool finish(operation *open, uint64_t *sequence)
{
    ucx_endpoint *to = open->to;
    settle(open);
    bool complete = !open->requests && to->failure == UCS_OK;
    *sequence = complete ? 0 : to->transfers->issued;
    if (!complete) ucx_wake(ucx_of(to->base.transport));
    return true;
}

/* UCX registers the local side of a large block, and always for writing. If it cannot, direct_threshold()
 * sends the caller to messages, once the blocks before that one have arrived. */
bool ucx_transfer(endpoint *base, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    ucx_transfers *transfers = to->transfers;
    UCX_SCOPE(ucx_of(base->transport));
    ucp_request_param_t how;
    operation *open = transfers->refused ? NULL : begin(to, key, &how);
    if (!open) return false;
    for (const transport_block *block = blocks; block < blocks + count; block++) {
        uint64_t remote = key->base + block->remote;
        ucs_status_ptr_t request =
            put ? ucp_put_nbx(to->handle, block->local, block->bytes, remote, key->handle, &how)
                : ucp_get_nbx(to->handle, block->local, block->bytes, remote, key->handle, &how);
        if (UNLIKELY(UCS_PTR_IS_ERR(request))) {
            transfers->refused = transfers->issued;
            if (put && block > blocks) track(open, ucp_ep_flush_nbx(to->handle, &how));
            finish(open, sequence);
            return false;
        }
        track(open, request);
        if (!put) continue;
        transfers->put_key = key;
        transfers->put_end = remote + block->bytes;
    }
    return finish(open, sequence);
}

static word word_of(uint64_t value, size_t width)
{
    return width == sizeof(uint32_t) ? (word){.narrow = (uint32_t)value} : (word){.wide = value};
}

bool ucx_atomic(endpoint *base, nic_op op, size_t width, uint64_t operand, uint64_t expected, void *result,
                uint64_t offset, transport_key *key, uint64_t *sequence)
{
    static const ucp_atomic_op_t codes[] = {
        [NIC_ADD] = UCP_ATOMIC_OP_ADD,   [NIC_COMPARE_SWAP] = UCP_ATOMIC_OP_CSWAP,
        [NIC_SWAP] = UCP_ATOMIC_OP_SWAP, [NIC_AND] = UCP_ATOMIC_OP_AND,
        [NIC_OR] = UCP_ATOMIC_OP_OR,     [NIC_XOR] = UCP_ATOMIC_OP_XOR,
    };
    ucx_endpoint *to = ucx_endpoint_of(base);
    UCX_SCOPE(ucx_of(base->transport));
    ucp_request_param_t how;
    operation *open = begin(to, key, &how);
    if (!open) return false;
    /* UCX takes the value to swap in from where the old one will go. Every atomic fetches, since only a
     * reply shows that it has been applied. */
    open->operand = word_of(op == NIC_COMPARE_SWAP ? expected : operand, width);
    open->old = word_of(operand, width);
    open->result = result;
    open->width = width;
    how.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    how.datatype = ucp_dt_make_contig(width);
    how.reply_buffer = &open->old;
    track(open,
          ucp_atomic_op_nbx(to->handle, codes[op], &open->operand, 1, key->base + offset, key->handle, &how));
    return finish(open, sequence);
}

bool ucx_flush(endpoint *base, uint64_t *sequence)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    *sequence = 0;
    if (!to->transfers) return true;
    UCX_SCOPE(ucx_of(base->transport));
    ucp_request_param_t how;
    operation *open = begin(to, to->transfers->put_key, &how);
    if (!open) return false;
    /* UCX's flush ends when the peer's adapter has the data; a read behind it pushes that into memory. */
    ucx_transfers *transfers = to->transfers;
    if (open->key)
        track(open, ucp_get_nbx(to->handle, &open->old, 1, transfers->put_end - 1, open->key->handle, &how));
    transfers->put_key = NULL;
    track(open, ucp_ep_flush_nbx(to->handle, &how));
    return finish(open, sequence);
}
