/* The life of a context, its memory, and the short way to start and end. */
#include "base/options.h"
#include "channel/fork.h"
#include "channel/monitor.h"
#include "channel/pool.h"
#include "protocol/service.h"
#include "runtime/bootstrap.h"
#include "team/create.h"
#include "window/handle.h"

#include <sys/random.h>

static rma_status start(rma_context *context, const rma_context_options *options)
{
    TRY(options_read(&context->options, sizeof context->options, options));
    TRY(settings_read(&context->settings));
    TRY(monitor_open(&context->settings, &context->monitor));
    if (context->options.label >= 0) monitor_label(context->monitor, context->options.label);
    context->node = topology_node();
    if (getrandom(&context->id, sizeof context->id, 0) < 0)
        return FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    context->id = (context->id | 1) * WORKERS_MAX;
    TRY(heap_open(&context->heap));
    rma_status status = pool_open(context);
    if (status != RMA_OK) heap_close(&context->heap);
    return status;
}

rma_status rma_context_create(const rma_context_options *options, rma_context **made)
{
    if (!made) return FAIL(RMA_ERR_ARG, "rma_context_create: no place for the context");
    rma_context *context = malloc(sizeof *context);
    if (!context) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a context");
    *context = (rma_context){.service = &protocol_service,
                             .options = RMA_CONTEXT_OPTIONS_INIT,
                             .directory.lock = PTHREAD_MUTEX_INITIALIZER,
                             .pool_lock = PTHREAD_MUTEX_INITIALIZER};
    rma_status status = start(context, options);
    if (status == RMA_OK) {
        fork_watch(context);
        *made = context;
    } else {
        monitor_close(context->monitor);
        free(context);
    }
    return status;
}

rma_status rma_context_close(rma_context *context)
{
    if (!context) return FAIL(RMA_ERR_ARG, "the context to end is NULL");
    TRY(refuse_in_handler());
    if (context->forked || context->leaving) return RMA_OK;
    context->options.wait_hook = NULL; /* its owner may be half gone */
    teams_close(context);
    pool_stop(context);
    monitor_report(context->monitor);
    monitor_close(context->monitor);
    return RMA_OK;
}

rma_status rma_context_destroy(rma_context *context)
{
    TRY(rma_context_close(context));
    if (context->forked) return RMA_OK;
    fork_forget(context);
    while (context->exposures) window_destroy(CONTAINER_OF(context->exposures, window, exposure));
    pool_close(context);
    heap_close(&context->heap);
    teams_destroy(context);
    peers_destroy(context);
    if (context->job.bootstrap) bootstrap_close(context->job.bootstrap);
    free(context);
    return RMA_OK;
}

rma_status rma_mem_alloc(rma_context *context, int64_t bytes, int64_t alignment, void *memory)
{
    if (!context || !memory) return FAIL(RMA_ERR_ARG, "rma_mem_alloc: a NULL argument");
    void *block;
    TRY(heap_lend(&context->heap, bytes, alignment, &block));
    memcpy(memory, &block, sizeof block);
    return RMA_OK;
}

rma_status rma_mem_free(rma_context *context, void *memory)
{
    if (!context) return FAIL(RMA_ERR_ARG, "rma_mem_free: the context is NULL");
    if (!memory || heap_take_back(&context->heap, memory)) return RMA_OK;
    return FAIL(RMA_ERR_ARG, "%p did not come from rma_mem_alloc, or is free already", memory);
}

/* Destroys the context without losing the text of an earlier error. */
static rma_status end_with(rma_context *context, rma_status status)
{
    held_error first = {0};
    error_hold(&first, status);
    rma_context_destroy(context);
    return error_resume(&first);
}

rma_status rma_init(rma_team **world)
{
    if (!world) return FAIL(RMA_ERR_ARG, "rma_init: no place for the team");
    rma_context *context;
    rma_status status = rma_context_create(NULL, &context);
    if (status != RMA_OK) return team_decline_world(status);
    status = rma_team_world(context, world);
    return status == RMA_OK ? RMA_OK : end_with(context, status);
}

rma_status rma_finalize(rma_team *world)
{
    if (!world) return FAIL(RMA_ERR_ARG, "rma_finalize: the team is NULL");
    TRY(refuse_in_handler());
    return world->group.context->forked ? RMA_OK : end_with(world->group.context, rma_barrier(world));
}
