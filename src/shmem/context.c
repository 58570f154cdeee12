/* Contexts, each a stream of both windows, with their order and completion. */
#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

#include "job.h"
#include "team.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct shmem_ctx *contexts;

/* The flush is also the memory fence that completes direct stores. */
static inline void quiet(const struct shmem_ctx *context)
{
    if (UNLIKELY(!job.heap.direct)) {
        job_require_running();
        must(rma_flush_all(context->heap));
    }
    must(rma_flush_all(context->data));
}

ROUTINE(void, quiet, void)
{
    quiet(&job.ctx);
}

ROUTINE(void, ctx_quiet, shmem_ctx_t ctx)
{
    if (ctx != SHMEM_CTX_INVALID) quiet(context_of(ctx));
}

ROUTINE(void, ctx_fence, shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID) return;
    job_require_running();
    /* librma cannot hold back a later store that it does not see. */
    if (job.data_lags) must(rma_flush_all(context_of(ctx)->data));
    if (job.heap.direct)
        atomic_thread_fence(memory_order_release); /* pairs with the acquiring loads of waits and tests */
    else
        must(rma_order(job.context));
}

ROUTINE(void, fence, void)
{
    pshmem_ctx_fence(SHMEM_CTX_DEFAULT);
}

/* The options promise less use than a context always allows. */
ROUTINE(int, team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    *ctx = SHMEM_CTX_INVALID;
    if (team == SHMEM_TEAM_INVALID ||
        options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE))
        return -1;
    const group *members = &team_of(team)->group;
    struct shmem_ctx *made = malloc(sizeof *made);
    if (!made) return -1;
    *made = (struct shmem_ctx){.size = members->size, .members = members->members, .team = team};
    if (rma_win_stream(job.heap.win, &made->heap) != RMA_OK ||
        rma_win_stream(job.data.win, &made->data) != RMA_OK) {
        job_debug("cannot make a context: %s", rma_last_error());
        if (made->heap) must(rma_win_free(made->heap));
        free(made);
        return -1;
    }
    pthread_mutex_lock(&list_lock);
    DL_APPEND(contexts, made);
    pthread_mutex_unlock(&list_lock);
    *ctx = made;
    return 0;
}

ROUTINE(int, ctx_create, long options, shmem_ctx_t *ctx)
{
    return pshmem_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx);
}

static void destroy_locked(struct shmem_ctx *context)
{
    DL_DELETE(contexts, context);
    must(rma_win_free(context->heap));
    must(rma_win_free(context->data));
    free(context);
}

ROUTINE(void, ctx_destroy, shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID) return;
    if (ctx == SHMEM_CTX_DEFAULT) job_fail("SHMEM_CTX_DEFAULT cannot be destroyed");
    job_require_running();
    quiet(ctx);
    pthread_mutex_lock(&list_lock);
    destroy_locked(ctx);
    pthread_mutex_unlock(&list_lock);
}

void context_destroy_all(shmem_team_t team)
{
    struct shmem_ctx *context, *later;
    pthread_mutex_lock(&list_lock);
    DL_FOREACH_SAFE (contexts, context, later)
        if (team == SHMEM_TEAM_INVALID || context->team == team) destroy_locked(context);
    pthread_mutex_unlock(&list_lock);
}

ROUTINE(int, ctx_get_team, shmem_ctx_t ctx, shmem_team_t *team)
{
    *team = ctx == SHMEM_CTX_INVALID ? SHMEM_TEAM_INVALID : context_of(ctx)->team;
    return *team == SHMEM_TEAM_INVALID ? -1 : 0;
}
