/* Keys and direct transfers.
 *
 * WIRE_KEY is a wire_target and a wire_reply_tag, with the transport in `op`. Its answer is a byte with the
 * part's misalignment and then its key, or nothing if it has none. So a window holds no key for a peer that
 * it never touches. */
#include "protocol/rdma.h"

#include "channel/poll.h"
#include "protocol/request.h"

enum {
    BLOCK_MIN = 2048, /* shorter blocks of a layout are cheaper to pack than to post one by one */
    BLOCKS_PER_CALL = 16,
    BYTES_PER_CALL = 16 << 20, /* other work gets a turn between calls */
};

/* Keys */

static bool take_key(target *to, const char *body, size_t bytes)
{
    endpoint *direct = to->rdma.endpoint;
    size_t start = sizeof to->rdma.misalignment;
    if (bytes > start + TRANSPORT_KEY_MAX) return false;
    if (bytes >= start) to->rdma.misalignment = (uint8_t)*body;
    bool imported = bytes >= start && direct->transport->ops->import_key(direct, body + start, bytes - start,
                                                                         &to->rdma.key) == RMA_OK;
    to->rdma.state = imported ? KEY_READY : KEY_REFUSED;
    target_set_small_limits(to);
    return true;
}

rma_status rdma_ask_key(target *to)
{
    if (to->rdma.state != KEY_NONE) return RMA_OK;
    /* A target has one direct endpoint, and in the NIC domain that is the adapter's even on this node. */
    transport_kind kind = to->region.own->flags & RMA_WIN_NIC_ATOMICS ? to->handle->window->team->network
                                                                      : channel_peer(to->channel)->route;
    TRY(channel_direct_endpoint(to->channel, to->handle->group, to->region.rank, kind, &to->rdma.endpoint));
    to->rdma.state = KEY_ASKED;
    rma_status status = request_write_noted(to, (record){.kind = WIRE_KEY, .op = (uint8_t)kind}, take_key);
    if (status != RMA_OK) to->rdma.state = KEY_REFUSED;
    return status;
}

void rdma_forget_key(target *to)
{
    if (to->rdma.state == KEY_READY)
        to->rdma.endpoint->transport->ops->release_key(to->rdma.endpoint, to->rdma.key);
    to->rdma.state = KEY_NONE;
}

bool rdma_serve_key(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    request in;
    if (!request_begin(&in, from, head, body, true)) return request_is_malformed(from);
    if (request_is_stale(&in)) return true;
    const registration *memory = head->op < TRANSPORT_KINDS ? in.exposure->registered[head->op] : NULL;
    uint8_t misalignment = (uintptr_t)in.exposure->base % sizeof(uint64_t);
    char *answer = request_answer(&in, memory ? 1 + memory->key_bytes : 0);
    if (answer && memory) wire_put(wire_put(answer, &misalignment, 1), memory->key, memory->key_bytes);
    return answer != NULL;
}

/* Transfers */

static int64_t mean_block(const rma_layout *layout, int64_t bytes)
{
    return layout ? min64(bytes, layout->bounds.size / layout->blocks) : bytes;
}

static const side *local_side(const operation *what)
{
    return what->kind == ACCESS_PUT ? &what->source : &what->result;
}

int64_t rdma_block_bytes(const operation *what)
{
    return min64(mean_block(what->layout, what->bytes), mean_block(local_side(what)->layout, what->bytes));
}

bool rdma_suits(target *to, const operation *what)
{
    if (operation_updates(what) || what->by_message || operation_is_staged(what)) return false;
    endpoint *link = channel_endpoint(to->channel);
    int64_t block = rdma_block_bytes(what);
    return (block >= BLOCK_MIN || !(what->layout || local_side(what)->layout)) &&
           (size_t)block >= link->transport->ops->direct_threshold(link, what->kind == ACCESS_PUT) &&
           (to->region.owner_checks || (rdma_ask_key(to) == RMA_OK && to->rdma.state == KEY_READY));
}

/* Hands out a side's memory block by block. */
typedef struct block_reader {
    walker walk;
    int64_t left;
    walk_run run;
    int64_t used; /* of the run's first block */
} block_reader;

static int64_t block_available(block_reader *reader)
{
    if (reader->run.count == 0) {
        reader->run = walk_next(&reader->walk, reader->left);
        reader->left -= reader->run.length * reader->run.count;
    }
    return reader->run.length - reader->used;
}

static char *block_take(block_reader *reader, int64_t bytes)
{
    char *address = address_at(reader->run.address, reader->used);
    reader->used += bytes;
    if (reader->used == reader->run.length) {
        reader->run.address = address_at(reader->run.address, reader->run.stride);
        reader->run.count--;
        reader->used = 0;
    }
    return address;
}

static rma_status post(target *to, bool put, const transport_block *blocks, size_t count, bool *done)
{
    endpoint *direct = to->rdma.endpoint;
    waiter wait = target_waiter(to, "room for a transfer with");
    uint64_t number;
    for (;;) {
        TRY(group_status(wait.group)); /* the target may be freeing the memory */
        if (worker_transfer(wait.worker, direct, put, blocks, count, to->rdma.key, &number)) break;
        *done = direct->transport->ops->direct_threshold(direct, put) != SIZE_MAX;
        if (!*done) return RMA_OK;
        TRY(wait_turn(&wait));
    }
    if (direct->transport->copies_at_once) return RMA_OK;
    rdma_note(direct, number);
    direct->unflushed |= put;
    to->work.unflushed |= put;
    target_note(to, (sequence){0, number}, (sequence){0, number});
    return RMA_OK;
}

rma_status rdma_transfer(target *to, const operation *what, bool *done)
{
    block_reader local = {.left = what->bytes}, remote = {.left = what->bytes};
    side part = operation_target(what, NULL);
    side_walk(local_side(what), 0, what->bytes, &local.walk);
    side_walk(&part, 0, what->bytes, &remote.walk);
    *done = true;
    for (int64_t left = what->bytes; left > 0 && *done;) {
        transport_block blocks[BLOCKS_PER_CALL];
        size_t count = 0;
        for (int64_t budget = min64(left, BYTES_PER_CALL); budget > 0 && count < BLOCKS_PER_CALL; count++) {
            int64_t bytes = min64(budget, min64(block_available(&local), block_available(&remote)));
            blocks[count] = (transport_block){block_take(&local, bytes),
                                              (uintptr_t)block_take(&remote, bytes), (size_t)bytes};
            budget -= bytes;
            left -= bytes;
        }
        TRY(post(to, what->kind == ACCESS_PUT, blocks, count, done));
        if (left > 0) worker_poll(channel_worker(to->channel));
    }
    return RMA_OK;
}

bool rdma_try_flush(endpoint *direct, uint64_t *number)
{
    if (!direct->transport->ops->flush(direct, number)) return false;
    rdma_note(direct, *number);
    direct->unflushed = false;
    return true;
}
