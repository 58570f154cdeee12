/* The collective calls that only copy, for large blocks within a node: each byte goes straight from one
 * rank's buffer to another's, by cross-memory attach. Without a lock.
 *
 * All ranks get the same `done`. If it is false, the call must still be made through the slots. */
#pragma once

#include "team/board.h"
#include "team/work.h"

enum { ATTACH_MIN = 32 << 10 };

rma_status attach_broadcast(board *table, uint64_t signature, char *data, int64_t bytes, int root,
                            bool *done);

/* The root may be negative for all. Their own blocks are in place already, here and in the next. */
rma_status attach_gather(board *table, uint64_t signature, const char *mine, char *all, const blocks *sizes,
                         int root, bool *done);
rma_status attach_alltoall(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                           bool *done);
