/* Put and get. A write completes when it is in the peer's memory, so a flush only waits.
 *
 * A short block goes through a buffer if that frees a put's source early or spares a registration. A long one
 * goes from where it lies, and is registered for the occasion if the provider needs that. */
#include "transport/ofi/ofi.h"

enum {
    ACCESSING_MAX = 4 * OFI_BUFFERS_HELD,
    BOUNCED_PUT_MAX = 4096, /* where no registration is needed */
    BOUNCED_PIECES = 4,     /* of a block, beyond which registering costs less than copying */
};

/* Packed or imported. */
struct transport_key {
    uint64_t base, key;
};

size_t ofi_direct_threshold(endpoint *base, bool put)
{
    (void)put;
    ofi_endpoint *to = ofi_endpoint_of(base);
    bool refused = to->refused;
    to->refused = false;
    return refused || !(base->transport->capabilities & CAP_DIRECT) ? SIZE_MAX : 1;
}

rma_status ofi_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                               void *key, size_t *key_bytes)
{
    ofi_transport *ofi = ofi_of(self);
    struct fid_mr *region;
    int error = ofi_register(ofi, base, bytes, FI_REMOTE_READ | FI_REMOTE_WRITE, &region);
    if (!error && (module_memlock_is_short() || fi_mr_key(region) == FI_KEY_NOTAVAIL)) {
        fi_close(&region->fid);
        error = -FI_ENOMEM;
    }
    if (error) return ofi_failure(ofi, "register memory (is `ulimit -l` high enough?)", error);
    transport_key packed = {ofi_has_mode(ofi, FI_MR_VIRT_ADDR) ? (uintptr_t)base : 0, fi_mr_key(region)};
    memcpy(key, &packed, *key_bytes = sizeof packed);
    *memory = (transport_memory *)region;
    return RMA_OK;
}

void ofi_release_memory(transport *self, transport_memory *memory)
{
    (void)self;
    fi_close(&((struct fid_mr *)memory)->fid);
}

rma_status ofi_import_key(endpoint *base, const void *packed, size_t bytes, transport_key **key)
{
    return module_copy_key(ofi_of(base->transport)->host, packed, bytes, sizeof **key, key);
}

/* Appends the operations for a block. False if memory or a registration is refused. */
static bool prepare(ofi_endpoint *to, bool put, transport_block block, const transport_key *key,
                    ofi_op **list)
{
    ofi_transport *ofi = ofi_of(to->base.transport);
    bool registers = ofi_has_mode(ofi, FI_MR_LOCAL);
    bool bounced = block.bytes <= (registers ? BOUNCED_PIECES * ofi->base.message_max
                                   : put     ? BOUNCED_PUT_MAX
                                             : 0);
    size_t most = bounced ? ofi->base.message_max : ofi->info->ep_attr->max_msg_size;
    for (size_t done = 0, bytes; done < block.bytes; done += bytes) {
        bytes = block.bytes - done < most ? block.bytes - done : most;
        char *local = address_at(block.local, (int64_t)done);
        ofi_op *op = ofi_op_take(ofi, put ? OFI_WRITE : OFI_READ, to, bounced);
        if (!op) return false;
        DL_APPEND(*list, op);
        op->data = (struct iovec){bounced ? op->buffer : local, bytes};
        op->remote = key->base + block.remote + done;
        op->key = key->key;
        if (bounced && put) memcpy(op->buffer, local, bytes);
        if (bounced && !put) op->copy_to = local;
        if (!bounced && registers && ofi_register(ofi, local, bytes, put ? FI_WRITE : FI_READ, &op->region))
            return false;
    }
    return true;
}

bool ofi_transfer(endpoint *base, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence)
{
    ofi_endpoint *to = ofi_endpoint_of(base);
    if (to->failed_at || to->accessing >= ACCESSING_MAX) return false;
    ofi_op *list = NULL, *op, *next;
    bool ready = true, awaited = !put;
    for (size_t i = 0; i < count && ready; i++) ready = prepare(to, put, blocks[i], key, &list);
    if (ready && list) list->prev->sequence = ++to->issued;
    if (ready && put) to->latest_write = to->issued;
    DL_FOREACH_SAFE (list, op, next) {
        awaited |= !op->has_buffer;
        if (ready)
            ofi_submit(op);
        else
            ofi_op_give(ofi_of(base->transport), op);
    }
    *sequence = awaited ? to->issued : 0;
    to->refused = !ready;
    return ready;
}

bool ofi_flush(endpoint *base, uint64_t *sequence)
{
    *sequence = ofi_endpoint_of(base)->latest_write;
    return true;
}
