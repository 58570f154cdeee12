/* The collective algorithms within a node, made of meetings at a board. A root is a seat. Without a lock. */
#pragma once

#include "team/board.h"
#include "team/work.h"

enum { EVERY_SEAT = -1 };

rma_status local_broadcast(board *table, uint64_t signature, char *data, int64_t bytes, int root);

/* The root may be EVERY_SEAT, here and in the next. */
rma_status local_reduce(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                        const reduction *how, int root);
rma_status local_gather(board *table, uint64_t signature, const char *mine, char *all, const blocks *sizes,
                        int root);

rma_status local_scan(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                      const reduction *how, bool inclusive);
rma_status local_alltoall(board *table, uint64_t signature, const char *source, char *result, int64_t bytes);
