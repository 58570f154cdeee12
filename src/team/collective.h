/* The collective steps that the library itself takes. All without a lock. */
#pragma once

#include "team/team.h"

/* The ranks of a collective step and the allgather that joins them. */
typedef struct gathering {
    int rank, size;
    rma_allgather_fn allgather;
    void *argument;
    rma_team *team; /* whose own allgather serves instead, or NULL */
} gathering;

static inline gathering team_gathering(rma_team *team)
{
    return (gathering){.rank = team->group.rank, .size = team->group.size, .team = team};
}

/* Gathers a block from each rank into `*all`, for the caller to free. If any rank's `status` is an error,
 * every rank gets the lowest such rank's, with its text, instead; such a rank needs no block. */
rma_status gathering_exchange(const gathering *ranks, rma_status status, const void *mine, size_t bytes,
                              void *all);

/* The same without a block. */
static inline rma_status gathering_agree(const gathering *ranks, rma_status status)
{
    return gathering_exchange(ranks, status, NULL, 0, NULL);
}

/* A step for team_barrier_at(). It is the same on all ranks, and another after each collective call. */
static inline uint64_t team_spare_step(const rma_team *team)
{
    return team->steps | UINT64_C(1) << 63;
}

/* A barrier outside the order of the team's other collective calls, which other threads may be in. */
rma_status team_barrier_at(rma_team *team, uint64_t step);
