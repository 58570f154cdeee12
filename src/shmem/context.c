/* Contexts, each a stream of every segment's window, with their order and completion. */
#include "context.h"

#include <pthread.h>
#include <utlist.h>

#include "segment.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct shmem_ctx *contexts;
static atomic_int context_count; /* spares a barrier the lock */

/* The flush is also the memory fence that completes direct stores. */
static inline void flush_variables(const struct shmem_ctx *context)
{
    for (int i = 0; i < job.data_count; i++) must(rma_flush_all(context->data[i]));
}

static inline void quiet(const struct shmem_ctx *context)
{
    if (UNLIKELY(!job.size)) {
        if (job_excused()) return;
        job_require_running();
    }
    if (UNLIKELY(!job.heap.direct)) must(rma_flush_all(context->heap));
    flush_variables(context);
}

/* Other threads may go on using their contexts, since librma lets any thread flush a stream. The lock keeps
 * them from destroying one meanwhile. */
void context_quiet_all(void)
{
    quiet(&job.ctx);
    if (!atomic_load_explicit(&context_count, memory_order_relaxed) || job_excused()) return;
    const struct shmem_ctx *context;
    pthread_mutex_lock(&list_lock);
    DL_FOREACH (contexts, context) quiet(context);
    pthread_mutex_unlock(&list_lock);
}

ROUTINE(void, quiet, void)
{
    quiet(&job.ctx);
}

ROUTINE(void, ctx_quiet, shmem_ctx_t ctx)
{
    if (ctx != SHMEM_CTX_INVALID) quiet(context_of(ctx));
}

ROUTINE(void, ctx_pe_quiet, shmem_ctx_t ctx, const int *target_pes, size_t npes)
{
    if (!npes || ctx == SHMEM_CTX_INVALID || job_excused()) return;
    const struct shmem_ctx *context = context_of(ctx);
    for (size_t i = 0; i < npes; i++) {
        int pe = world_pe(ctx, target_pes[i]);
        must(rma_flush(context->heap, pe));
        for (int each = 0; each < job.data_count; each++) must(rma_flush(context->data[each], pe));
    }
    atomic_thread_fence(memory_order_seq_cst); /* completes the stores that librma has not seen */
}

ROUTINE(void, pe_quiet, const int *target_pes, size_t npes)
{
    pshmem_ctx_pe_quiet(SHMEM_CTX_DEFAULT, target_pes, npes);
}

/* Operations share messages in any case, so a session's hints ask for nothing more. */
ROUTINE(void, ctx_session_start, shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config,
        long config_mask)
{
    (void)ctx, (void)options, (void)config, (void)config_mask;
}

/* The program is about to do something else, so the batch leaves now. */
ROUTINE(void, ctx_session_stop, shmem_ctx_t ctx)
{
    if (ctx != SHMEM_CTX_INVALID && !job_is_over()) rma_push(job.context);
}

ROUTINE(void, ctx_fence, shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID || job_excused()) return;
    job_require_running();
    /* librma cannot hold back a later store that it does not see. */
    if (job.data_lags) flush_variables(context_of(ctx));
    if (job.heap.direct)
        atomic_thread_fence(memory_order_release); /* pairs with the acquiring loads of waits and tests */
    else
        must(rma_order(job.context));
}

ROUTINE(void, fence, void)
{
    pshmem_ctx_fence(SHMEM_CTX_DEFAULT);
}

static void release(struct shmem_ctx *context)
{
    if (context->heap) must(rma_win_free(context->heap));
    for (int i = 0; i < job.data_count && context->data[i]; i++) must(rma_win_free(context->data[i]));
    free(context);
}

shmem_ctx_t context_create(shmem_team_t team, int size, const int *members)
{
    job_require_running();
    struct shmem_ctx *made = calloc(1, sizeof *made + (size_t)job.data_count * sizeof(rma_win *));
    if (!made) return SHMEM_CTX_INVALID;
    *made =
        (struct shmem_ctx){.data = (rma_win **)(made + 1), .size = size, .members = members, .team = team};
    rma_status status = rma_win_stream(job.heap.win, &made->heap);
    for (int i = 0; i < job.data_count && status == RMA_OK; i++)
        status = rma_win_stream(job.data[i].win, &made->data[i]);
    if (status != RMA_OK) {
        job_debug("cannot make a context: %s", rma_last_error());
        release(made);
        return SHMEM_CTX_INVALID;
    }
    pthread_mutex_lock(&list_lock);
    DL_APPEND(contexts, made);
    context_count++;
    pthread_mutex_unlock(&list_lock);
    return made;
}

static void destroy_locked(struct shmem_ctx *context)
{
    DL_DELETE(contexts, context);
    context_count--;
    release(context);
}

ROUTINE(void, ctx_destroy, shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID || job_is_over()) return;
    if (ctx == SHMEM_CTX_DEFAULT) job_fail("SHMEM_CTX_DEFAULT cannot be destroyed");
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
