/* Put and get in a peer's private memory by cross-memory attach: direct_threshold() and transfer(). */
#pragma once

#include "transport/transport.h"

/* Notes how long some bytes have taken to a polling peer, by cross-memory attach or else by messages. */
void cma_note_cost(endpoint *to, bool attached, size_t bytes, int64_t nanoseconds);

size_t cma_threshold(endpoint *to, bool put);
bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence);
