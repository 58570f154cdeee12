/* Put and get by the transport itself, without the target's CPU: RDMA, or cross-memory attach on a node. All
 * with the worker's lock held. */
#pragma once

#include "protocol/wire.h"

/* The mean length of the blocks that a put or get would post. */
int64_t rdma_block_bytes(const operation *what);

/* Whether an operation on a connected target with ROUTE_RDMA, or with private regions in reach, may be better
 * done so. The first that would be asks for the key, and messages serve until that has come. */
bool rdma_suits(target *to, const operation *what);

/* Starts it. Clears `done` if the transport turns it down, so that it must go by messages. */
rma_status rdma_transfer(target *to, const operation *what, bool *done);

/* Asks for the key, without waiting, unless that has been done. */
rma_status rdma_ask_key(target *to);
void rdma_forget_key(target *to);

/* Notes an operation that an endpoint has taken, for those who need all of them complete. */
static inline void rdma_note(endpoint *direct, uint64_t number)
{
    if (number > direct->issued) direct->issued = number;
}

/* Starts a flush of an endpoint's puts; false if it has no room. It ends at the endpoint's `issued` or
 * earlier, at `number`. */
bool rdma_try_flush(endpoint *direct, uint64_t *number);

/* The handler of WIRE_KEY. */
bool rdma_serve_key(channel *from, const record *head, const char *body, int64_t *progress);
