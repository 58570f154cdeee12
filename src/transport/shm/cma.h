/* Put and get in a peer's private memory by cross-memory attach: direct_threshold() and transfer(). */
#pragma once

#include "transport/transport.h"

size_t cma_threshold(endpoint *to, bool put);
bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence);
