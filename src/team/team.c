/* The life of a team, and what it tells about itself. */
#include "team/team.h"

#include "base/error.h"
#include "channel/wait.h"
#include "team/mail.h"

rma_status team_allocate(rma_context *context, int rank, int size, rma_team **made)
{
    rma_team *team = *made = malloc(sizeof *team);
    if (team) {
        *team = (rma_team){.group = {.dead_rank = -1, .rank = rank, .size = size, .context = context},
                           .references = 1};
        team->group.members = calloc((size_t)size, sizeof(peer *));
        team->nodes = calloc((size_t)size, sizeof *team->nodes);
        if (team->group.members && team->nodes) return RMA_OK;
    }
    team_discard(team);
    *made = NULL;
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", size);
}

void team_discard(rma_team *team)
{
    if (!team) return;
    free(team->group.members);
    free(team->nodes);
    free(team->seats);
    free(team);
}

void rma_team_free(rma_team *team)
{
    if (!team || thread_in_handler || --team->references) return;
    if (team->seats && !team->group.context->forked) board_release(&team->board);
    worker_lock(context_main(team->group.context));
    mail_discard(&team->group);
    worker_unlock(context_main(team->group.context));
    group_forget(&team->group);
    team_discard(team);
}

void teams_close(rma_context *context)
{
    for (group *each = context->directory.groups; each; each = each->next) {
        rma_team *team = CONTAINER_OF(each, rma_team, group);
        if (team->seats) board_release(&team->board);
    }
}

void teams_destroy(rma_context *context)
{
    group *each, *next;
    mail_discard_all(context);
    DL_FOREACH_SAFE (context->directory.groups, each, next) team_discard(CONTAINER_OF(each, rma_team, group));
}

int rma_team_rank(const rma_team *team)
{
    return team ? team->group.rank : -1;
}

int rma_team_size(const rma_team *team)
{
    return team ? team->group.size : 0;
}

int rma_team_node(const rma_team *team, int rank)
{
    return team && rank >= 0 && rank < team->group.size ? team->nodes[rank] : -1;
}

static rma_status await_word(waiter *wait, const peer *other, _Atomic uint64_t **word)
{
    for (;;) {
        TRY(node_word(wait->worker->transports[TRANSPORT_NODE], other->id,
                      other->addresses[TRANSPORT_NODE].bytes, word));
        if (*word) return RMA_OK;
        TRY(wait_turn(wait));
    }
}

rma_status rma_team_word(rma_team *team, int rank, void *word)
{
    if (!team || !word) return FAIL(RMA_ERR_ARG, "rma_team_word: a NULL argument");
    const group *members = &team->group;
    if (rank < 0 || rank >= members->size)
        return FAIL(RMA_ERR_RANK, "rank %d is not in a team of %d ranks", rank, members->size);
    TRY(refuse_in_handler());
    TRY(group_status(members));
    if (team->nodes[rank] != team->nodes[members->rank])
        return FAIL(RMA_ERR_NOT_MAPPED, "rank %d is on another node", rank);
    waiter wait = waiter_for(context_main(members->context), members, rank, "the shared memory of");
    _Atomic uint64_t *found;
    worker_lock(wait.worker);
    TRY(worker_leave(wait.worker, await_word(&wait, members->members[rank], &found)));
    memcpy(word, &found, sizeof found);
    return RMA_OK;
}

rma_context *rma_team_context(const rma_team *team)
{
    return team ? team->group.context : NULL;
}
