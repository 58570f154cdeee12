/* Large copies to and from a neighbour's private memory, of which that neighbour does a share while it waits
 * anyway. With the worker's lock held. */
#pragma once

#include "protocol/wire.h"

enum { ASSIST_MIN = 32 << 10 };

/* Carries out a contiguous copy of at least that size that rdma_suits(). Clears `done` if it must go by
 * messages after all. */
rma_status assist_transfer(target *to, const operation *what, bool *done);

/* The handler of WIRE_ASSIST. */
bool assist_serve(channel *from, const record *head, const char *body, int64_t *progress);
