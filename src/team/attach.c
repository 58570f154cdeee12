/* A first meeting gives out the buffers' addresses, and a second tells whether every copy has worked. */
#include "team/attach.h"

#include "channel/closing.h"

enum { REST = 256 /* calls that take the slots after a refusal, which may have been for one buffer alone */ };

/* One call's copies. */
typedef struct attempt {
    board *table;
    uint64_t signature;
    bool works;
} attempt;

/* After a failure a neighbour may still be copying, so the buffers are the program's again only when each has
 * stopped. */
static rma_status meet(const attempt *call, uint64_t signature)
{
    rma_status status = board_meet(call->table, signature);
    if (status == RMA_OK || status == RMA_ERR_COUNT) return status;
    const group *members = call->table->members;
    group_fail_on_error(members, status);
    closing_drain_if_failed(members);
    return group_status(members);
}

/* Leaves `works` false if the board rests. */
static rma_status begin(attempt *call, const void *buffer)
{
    board *table = call->table;
    if (table->resting) {
        table->resting--;
        return RMA_OK;
    }
    memcpy(board_mine(table, sizeof buffer), &buffer, sizeof buffer);
    TRY(meet(call, call->signature));
    call->works = true;
    return RMA_OK;
}

/* Between local memory and an offset in a seat's buffer. */
static void copy(attempt *call, bool writes, int seat, int64_t offset, const char *local, int64_t bytes)
{
    const board *table = call->table;
    worker *self = context_main(table->members->context);
    transport_block block = {address_at(local, 0), 0, (size_t)bytes};
    channel *with;
    endpoint *link;
    if (!call->works || !bytes) return;
    memcpy(&block.remote, board_theirs(table, seat, sizeof block.remote), sizeof block.remote);
    block.remote += (uint64_t)offset;
    worker_lock(self);
    call->works =
        channel_to_member(self, table->members, table->ranks[seat], &with) == RMA_OK &&
        channel_direct_endpoint(with, table->members, table->ranks[seat], TRANSPORT_NODE, &link) == RMA_OK &&
        link->transport->ops->direct_threshold(link, writes) != SIZE_MAX &&
        group_status(table->members) == RMA_OK &&
        worker_transfer(self, link, writes, &block, 1, NULL, &(uint64_t){0});
    worker_unlock(self);
}

static rma_status end(const attempt *call, bool *done)
{
    rma_status status = meet(call, call->works ? call->signature : 0);
    *done = status == RMA_OK;
    if (status != RMA_ERR_COUNT) return status;
    call->table->resting = REST;
    return RMA_OK;
}

/* The root writes a share for each of the others, so that all copy alike. */
rma_status attach_broadcast(board *table, uint64_t signature, char *data, int64_t bytes, int root, bool *done)
{
    attempt call = {table, signature, false};
    TRY(begin(&call, data));
    if (!(*done = call.works)) return RMA_OK;
    int64_t share = bytes / table->size & -CACHE_LINE;
    for (int seat = 0; table->me == root && seat < table->size; seat++)
        if (seat != root) copy(&call, true, seat, 0, data, share);
    if (table->me != root) copy(&call, false, root, share, data + share, bytes - share);
    return end(&call, done);
}

rma_status attach_gather(board *table, uint64_t signature, const char *mine, char *all, const blocks *sizes,
                         int root, bool *done)
{
    attempt call = {table, signature, false};
    TRY(begin(&call, table->me == root ? all : mine));
    if (!(*done = call.works)) return RMA_OK;
    if (root >= 0 && table->me != root)
        copy(&call, true, root, block_start(sizes, table->me), mine, block_bytes(sizes, table->me));
    for (int i = 1; root < 0 && i < table->size; i++) {
        int seat = (table->me + i) % table->size;
        copy(&call, false, seat, 0, address_at(all, block_start(sizes, seat)), block_bytes(sizes, seat));
    }
    return end(&call, done);
}

rma_status attach_alltoall(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                           bool *done)
{
    attempt call = {table, signature, false};
    TRY(begin(&call, source));
    if (!(*done = call.works)) return RMA_OK;
    for (int i = 1; i < table->size; i++) {
        int seat = (table->me + i) % table->size;
        copy(&call, false, seat, table->me * bytes, result + seat * bytes, bytes);
    }
    return end(&call, done);
}
