/* A team: its members, its collective steps and its failure. */
#ifndef TEAM_TEAM_H
#define TEAM_TEAM_H

#include "team/peer.h"
#include "team/wait.h"
#include <rma/team.h>

/* Of the messages, and of what the processes of a node share. */
enum { PROTOCOL_VERSION = 2 };

struct rma_team {
    rma_context *context;
    uint64_t id; /* the same on every rank */
    int rank, size;
    peer **members;
    int *nodes;             /* as rma_team_node() gives them */
    transport_kind network; /* that every member has opened; TRANSPORT_SHM if none was needed */
    uint64_t steps;         /* collective ones so far */
    _Atomic int dead_rank;  /* -1 while all live */
    int references;
    rma_team *prev, *next;
};

/* The ranks of a collective step and the allgather that joins them. */
typedef struct gathering {
    int rank, size;
    rma_allgather_fn allgather;
    void *argument;
    rma_team *team; /* whose own allgather serves instead, or NULL */
} gathering;

static inline waiter waiter_for(rma_team *team, int rank, const char *what)
{
    return (waiter){
        .context = team->context, .what = what, .team = team, .peer = team->members[rank], .rank = rank};
}

static inline gathering team_gathering(rma_team *team)
{
    return (gathering){.rank = team->rank, .size = team->size, .team = team};
}

rma_status team_describe_failure(const rma_team *team);

/* RMA_ERR_PEER once a member has died. */
static inline rma_status team_status(const rma_team *team)
{
    return LIKELY(atomic_load(&team->dead_rank) < 0) ? RMA_OK : team_describe_failure(team);
}

/* Collective, without the lock. Gathers a block from each rank into `*all`, for the caller to free. If
 * any rank's `status` is an error, every rank gets the lowest such rank's, with its text, instead;
 * such a rank needs no block. */
rma_status gathering_exchange(const gathering *ranks, rma_status status, const void *mine, size_t bytes,
                              void *all);

/* The same without a block. */
static inline rma_status gathering_agree(const gathering *ranks, rma_status status)
{
    return gathering_exchange(ranks, status, NULL, 0, NULL);
}

/* Takes part in the others' rma_team_create() only to give them the error `status`. */
void team_decline(const gathering *ranks, rma_status status);

/* team_desert() for a caller that does not hold the lock. */
rma_status team_desert_unlocked(rma_team *team, rma_status status);

/* The rest needs the lock. */

/* A step for team_barrier_at(). It is the same on all ranks, and another after each collective call. */
static inline uint64_t team_spare_step(const rma_team *team)
{
    return team->steps | UINT64_C(1) << 63;
}

/* A barrier outside the order of the team's other collective calls, which other threads may be in. */
rma_status team_barrier_at(rma_team *team, uint64_t step);

/* Passes on the status of a step that other ranks wait for. An error of this rank's own cannot reach them
 * in that step, so the rank then declares itself failed. */
rma_status team_desert(rma_team *team, rma_status status);

/* For a team that has failed: waits until each survivor knows it, and no transfer that was begun on its
 * windows still touches this process's memory. */
void team_settle(rma_team *team);

/* Connect on first use. A member that cannot be reached because it has ended fails the team. */
rma_status team_endpoint(rma_team *team, int rank, transport_kind kind, endpoint **found);
rma_status team_channel(rma_team *team, int rank, channel **opened);

bool team_has(const rma_team *team, const peer *other);

void team_release(rma_team *team);
void teams_fail(rma_context *context, const peer *dead);

/* The error of any team that has failed. */
rma_status teams_status(const rma_context *context);
void teams_destroy(rma_context *context);

/* Of one sender's letters; a team accounts for two at most, and a window that is being freed for one. */
enum { MAIL_UNREAD_MAX = 1024 };

/* Keeps a part of a collective's message until its rank asks for it. */
void mail_receive(channel *from, const record *head, const char *body);

/* Drops what is kept for a team, or for all teams if it is NULL. */
void mail_discard(rma_context *context, const rma_team *team);

#endif
