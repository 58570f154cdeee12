/* Memory runs out when a call has done part of its work. That must not pass for all of it, or for none. */
#include "shortage.h"
#include "support.h"

/* A window on private memory, in a context that may fail. Every target has been touched. */
static window open_apart(rma_context **context, rma_team **team, int64_t bytes)
{
    board_open();
    OK(rma_context_create(NULL, context));
    OK(board_team(*context, team));
    window w = window_open_on(*team, ON_MALLOC, bytes, 0);
    for (int rank = 0; rank < job.size && job.rank == 0; rank++) word_put(&w, rank, 0, 0);
    board_barrier();
    return w;
}

static void close_apart(rma_context *context, const window *w)
{
    board_barrier();
    OK(rma_context_destroy(context));
    free(w->base - GUARD);
    board_barrier();
}

CASE(a_fetch_that_may_be_tried_again_has_changed_nothing, BY_NAME_ONLY)
{
    NEEDS(job.size > 1);
    rma_context *context;
    rma_team *team;
    window w = open_apart(&context, &team, MIB);
    char *ones = memset(zeroes(MIB), 1, MIB), *old = zeroes(MIB);
    rma_status status = RMA_OK;
    if (job.rank == 0) {
        shortage_begin(1, false);
        status = rma_get_accumulate(AT(w, 1, 0), ones, old, MIB, RMA_UINT8, RMA_SUM);
        shortage_end();
        if (status != RMA_OK) status = rma_get_accumulate(AT(w, 1, 0), ones, old, MIB, RMA_UINT8, RMA_SUM);
        THEN(status, rma_flush(w.win, 1));
    }
    if (board_count(status != RMA_OK))
        LOST(0, rma_barrier(team));
    else if (job.rank == 1)
        FILLED(w.base, 1, MIB);
    close_apart(context, &w);
}
