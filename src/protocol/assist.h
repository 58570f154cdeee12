/* Large copies to and from a neighbour's private memory, of which that neighbour does a share while it waits
 * anyway. With the worker's lock held. */
#pragma once

#include "protocol/wire.h"

enum { ASSIST_MIN = 32 << 10 };

/* Whether an operation of at least that size, on a connected target, is better done so. */
bool assist_suits(target *to, const operation *what);

/* Carries it out. Clears `done` if it must go by messages after all. */
rma_status assist_transfer(target *to, const operation *what, bool *done);

/* The handler of WIRE_ASSIST. */
bool assist_serve(channel *from, const record *head, const char *body, int64_t *progress);

/* Without the lock, after a detach: waits for an origin that copies on the owner's earlier word. */
rma_status assist_await_origin(const rma_win *win);
