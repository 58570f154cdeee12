/* A team: a group of peers, with what its collective calls need. */
#pragma once

#include "team/board.h"
#include <rma/team.h>

struct rma_team {
    group group;
    int *nodes;             /* as rma_team_node() gives them */
    transport_kind network; /* that every member has opened; TRANSPORT_NODE if none was needed */
    uint64_t steps;         /* collective ones so far */
    _Atomic int references;

    /* calls.c */
    int calls; /* counted only up to the one that opens the boards */
    bool has_boards;
    board board;
    int *seats,
        *leaders; /* each rank's on its node, and each node's first rank; one allocation with the board's */
    int leader_count;
    int64_t ahead;
};

/* rma_team_free() drops the reference, and takes the main worker's lock for the last. */
static inline rma_team *team_retain(rma_team *team)
{
    atomic_fetch_add_explicit(&team->references, 1, memory_order_relaxed);
    return team;
}

/* A bit for each transport that its windows may use. A peer keeps the route of its first team, which may have
 * chosen another network. */
static inline unsigned team_transports(const rma_team *team)
{
    unsigned kinds = 1U << TRANSPORT_NODE | 1U << team->network;
    for (int rank = 0; rank < team->group.size; rank++) kinds |= 1U << team->group.members[rank]->route;
    return kinds;
}

/* A team whose members are still to be filled in. `made` is NULL after an error. */
rma_status team_allocate(rma_context *context, int rank, int size, rma_team **made);

/* Frees one that group_watch() has not seen. NULL is ignored. */
void team_discard(rma_team *team);

/* Before a context ends, and takes its memory along: waits until no rank reads its boards. */
void teams_close(rma_context *context);

/* Frees all that a context still has. */
void teams_destroy(rma_context *context);
