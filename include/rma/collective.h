/** @file
 * Collective calls that move and combine data. team.h has the barrier and the plain allgather.
 *
 * Every rank of the team makes the same calls in the same order, with the same root, count, type and op.
 * Where they differ, the ranks that notice get RMA_ERR_COUNT, and any that would wait for those RMA_ERR_PEER.
 * Ranks that name different roots may instead wait for each other, or all send and notice nothing.
 * The buffers are any host memory, and are free on return; after an error a result may be partly written.
 * These calls complete no one-sided operations, and only rma_barrier() promises that every rank has arrived.
 *
 * In the reductions `result` may be `source`, and must not overlap it otherwise. Each rank that gets a whole
 * reduction gets the same bits, and so does each run on the same ranks and nodes. A team's first three calls
 * combine in another order than its later ones, which may round differently.
 */
#ifndef RMA_COLLECTIVE_H
#define RMA_COLLECTIVE_H

#include <rma/team.h>
#include <rma/types.h>

RMA_BEGIN_DECLS

/** Copies the root's `bytes` at `data` to `data` on every other rank. */
RMA_API rma_status rma_broadcast(rma_team *team, void *data, int64_t bytes, int root);

/** Combines the ranks' arrays of `count` elements into the root's `result`, which the others do not use. Any
 * op of the table serves, but for RMA_NO_OP and RMA_REPLACE. */
RMA_API rma_status rma_reduce(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                              rma_op op, int root);

/** The same into every rank's `result`. */
RMA_API rma_status rma_allreduce(rma_team *team, const void *source, void *result, int64_t count,
                                 rma_type type, rma_op op);

/** Combines the arrays of the ranks up to the caller, its own included. */
RMA_API rma_status rma_scan(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                            rma_op op);

/** The same without the caller's own. Rank 0's `result` stays as it is. */
RMA_API rma_status rma_exscan(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                              rma_op op);

/** Gathers `bytes` from every rank into the root's `all`, in rank order. */
RMA_API rma_status rma_gather(rma_team *team, const void *mine, void *all, int64_t bytes, int root);

/** rma_allgather() with a size for each rank. Rank r's block goes from `starts[r]` to `starts[r + 1]` in
 * `all`, and `starts[0]` is 0. */
RMA_API rma_status rma_allgather_ragged(rma_team *team, const void *mine, void *all, const int64_t *starts);

/** Sends block r of `source`, of `bytes`, to rank r, and receives that rank's into block r of `result`. The
 * two must not overlap. */
RMA_API rma_status rma_alltoall(rma_team *team, const void *source, void *result, int64_t bytes);

RMA_END_DECLS

#endif
