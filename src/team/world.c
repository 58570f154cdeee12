/* The team of the whole job, and the short way to start and end. */
#include "base/error.h"
#include "runtime/bootstrap.h"
#include "team/team.h"

rma_status rma_team_world(rma_context *context, rma_team **team)
{
    if (!context || !team) return FAIL(RMA_ERR_ARG, "rma_team_world: a NULL argument");
    int rank, size;
    /* It stays open until the context ends, since a launcher takes its closing for the rank's orderly end. */
    if (!context->job.bootstrap) {
        TRY(bootstrap_open(&context->job.bootstrap, &rank, &size));
        context->job.rank = rank;
        context->job.size = size;
    }
    return rma_team_create(context, context->job.rank, context->job.size, bootstrap_allgather,
                           context->job.bootstrap, team);
}

/* Destroys the context without losing the text of an earlier error. */
static rma_status end_with(rma_context *context, rma_status status)
{
    held_error first = {0};
    error_hold(&first, status);
    rma_context_destroy(context);
    return error_resume(&first);
}

/* A rank without a context still owes the others its part of the first exchange. */
static rma_status decline_world(rma_status status)
{
    held_error first = {0};
    error_hold(&first, status);
    bootstrap *job;
    gathering ranks = {.allgather = bootstrap_allgather};
    if (bootstrap_open(&job, &ranks.rank, &ranks.size) == RMA_OK) {
        ranks.argument = job;
        team_decline(&ranks, error_resume(&first));
        bootstrap_close(job);
    }
    return error_resume(&first);
}

rma_status rma_init(rma_team **world)
{
    if (!world) return FAIL(RMA_ERR_ARG, "rma_init: no place for the team");
    rma_context *context;
    rma_status status = rma_context_create(NULL, &context);
    if (status != RMA_OK) return decline_world(status);
    status = rma_team_world(context, world);
    return status == RMA_OK ? RMA_OK : end_with(context, status);
}

rma_status rma_finalize(rma_team *world)
{
    if (!world) return FAIL(RMA_ERR_ARG, "rma_finalize: the team is NULL");
    if (world->context->forked) return RMA_OK;
    return end_with(world->context, rma_barrier(world));
}
