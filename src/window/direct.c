/* Put and get by the transport itself, without the target's CPU: RDMA or cross-memory attach. */
#include "window/staging.h"
#include "window/wire.h"

enum {
    BLOCK_MIN = 2048, /* shorter blocks of a layout are cheaper to pack than to post one by one */
    BLOCKS_PER_CALL = 16,
    BYTES_PER_CALL = 16 << 20, /* other work gets a turn between calls */
};

rma_status direct_ask_key(target *to, transport_kind kind)
{
    if (to->key_state != KEY_NONE) return RMA_OK;
    TRY(team_endpoint(to->handle->window->team, to->rank, kind, &to->direct));
    to->key_state = KEY_ASKED;
    rma_status status = send_control(to, (record){.kind = WIRE_KEY, .op = (uint8_t)kind}, 0, AWAIT_KEY);
    if (status != RMA_OK) to->key_state = KEY_REFUSED;
    return status;
}

void direct_take_key(target *to, uint64_t address, const void *key, size_t bytes)
{
    to->address = address;
    to->key_state =
        address && to->direct->transport->ops->import_key(to->direct, key, bytes, &to->key) == RMA_OK
            ? KEY_READY
            : KEY_REFUSED;
}

static int64_t mean_block(const rma_layout *layout, int64_t bytes)
{
    return layout ? min64(bytes, layout->bounds.size / layout->blocks) : bytes;
}

static const side *local_side(const operation *what)
{
    return what->kind == ACCESS_PUT ? &what->source : &what->result;
}

static bool pays(endpoint *link, const operation *what)
{
    const rma_layout *local = local_side(what)->layout;
    int64_t block = min64(mean_block(what->layout, what->bytes), mean_block(local, what->bytes));
    if ((what->layout || local) && block < BLOCK_MIN) return false;
    return (size_t)block >= link->transport->ops->direct_threshold(link, what->kind == ACCESS_PUT) &&
           (!link->direct_ceiling || (size_t)what->bytes <= link->direct_ceiling);
}

bool direct_suits(target *to, const operation *what)
{
    endpoint *link = to->channel->endpoint;
    if (operation_updates(what) || what->by_message || operation_is_staged(what) ||
        !(link->transport->capabilities & CAP_DIRECT) || to->handle->window->flavour == FLAVOUR_DYNAMIC ||
        !pays(link, what))
        return false;
    /* A target has one direct endpoint, and in the NIC domain that is the adapter's even on this node. */
    const window *shared = to->handle->window;
    transport_kind kind =
        shared->flags & RMA_WIN_NIC_ATOMICS ? shared->team->network : to->channel->peer->route;
    /* Messages serve until the key has come, so the first access costs no extra round trip. */
    return direct_ask_key(to, kind) == RMA_OK && to->key_state == KEY_READY;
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

static rma_status post(target *to, const operation *what, const transport_block *blocks, size_t count,
                       bool *done)
{
    const transport_ops *ops = to->direct->transport->ops;
    bool put = what->kind == ACCESS_PUT;
    waiter wait = target_waiter(to, "room for a transfer with");
    uint64_t ticket;
    for (;;) {
        TRY(team_status(wait.team)); /* the target may be freeing the memory */
        if ((put ? ops->put : ops->get)(to->direct, blocks, count, to->key, &ticket)) break;
        *done = ops->direct_threshold(to->direct, put) != SIZE_MAX;
        if (!*done) return RMA_OK;
        TRY(wait_turn(&wait));
    }
    to->unflushed |= put;
    target_note(to, (tickets){0, ticket}, (tickets){0, ticket});
    return RMA_OK;
}

rma_status direct_transfer(target *to, const operation *what, bool *done)
{
    block_reader local = {.left = what->bytes}, remote = {.left = what->bytes};
    side part = operation_target(what, address_at(NULL, (int64_t)to->address));
    side_walk(local_side(what), 0, what->bytes, &local.walk);
    side_walk(&part, 0, what->bytes, &remote.walk);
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
        TRY(post(to, what, blocks, count, done));
        if (left > 0) context_poll(to->handle->context);
    }
    return RMA_OK;
}
