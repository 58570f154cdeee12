/* Requests: a point on a target's channel and endpoint, kept apart from the window. */
#include "window/wire.h"

#include <stdlib.h>

struct rma_request {
    rma_team *team; /* holds a reference */
    int rank;
    uint64_t window;
    channel *channel;
    const endpoint *direct;
    uint64_t first; /* where its records start on the channel */
    tickets goal;
};

rma_status request_allocate(rma_request **request)
{
    *request = malloc(sizeof **request);
    return *request ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a request");
}

void request_begin(rma_request *request, target *to)
{
    *request = (rma_request){to->handle->window->team, to->rank, to->id, to->channel, to->direct,
                             to->latest_start,         to->local};
    request->team->references++;
    channel_hasten(to->channel, to->local.message);
}

static bool is_complete(const rma_request *request)
{
    return tickets_reached(request->goal, request->channel, request->direct);
}

/* Called with the lock held, and releases it. */
static rma_status finish(rma_request **place, rma_status status)
{
    rma_request *request = *place;
    rma_context *context = request->team->context;
    /* A failure drops the results that were still to come, so completion proves nothing then. */
    if (status == RMA_OK) status = team_status(request->team);
    if (status == RMA_OK)
        status = reply_take_error(request->channel, request->window, request->rank, request->first,
                                  request->goal.message);
    team_release(request->team);
    free(request);
    *place = NULL;
    return context_leave_pushing(context, status);
}

/* The operation was done by loads and stores. Keeps later loads behind them; pairs with the writer's flush.
 */
static rma_status finish_at_once(void)
{
    atomic_thread_fence(memory_order_acquire);
    return RMA_OK;
}

rma_status rma_request_wait(rma_request **request)
{
    if (!request) return FAIL(RMA_ERR_ARG, "rma_request_wait: a NULL argument");
    if (!*request) return finish_at_once();
    waiter wait = waiter_for((*request)->team, (*request)->rank, "a request to complete on");
    rma_status status = RMA_OK;
    context_lock(wait.context);
    while (status == RMA_OK && !is_complete(*request)) status = wait_turn(&wait);
    return finish(request, status);
}

rma_status rma_request_test(rma_request **request, bool *done)
{
    if (!request || !done) return FAIL(RMA_ERR_ARG, "rma_request_test: a NULL argument");
    *done = true;
    if (!*request) return finish_at_once();
    waiter wait = waiter_for((*request)->team, (*request)->rank, "a request to complete on");
    wait.watching = true; /* the operation itself has got in touch */
    context_lock(wait.context);
    if (!is_complete(*request)) context_poll(wait.context);
    if (is_complete(*request)) return finish(request, RMA_OK);
    rma_status status = wait_check(&wait);
    if (status != RMA_OK) return finish(request, status);
    *done = false;
    return context_leave(wait.context, RMA_OK);
}

bool rma_request_is_ready(const rma_request *request)
{
    if (!request) return finish_at_once() == RMA_OK;
    rma_context *context = request->team->context;
    context_lock(context);
    bool ready = is_complete(request) || request->team->dead_rank >= 0;
    context_unlock(context);
    return ready;
}

void rma_request_free(rma_request *request)
{
    if (!request) return;
    rma_team_free(request->team);
    free(request);
}
