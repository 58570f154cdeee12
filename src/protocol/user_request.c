/* The requests that the API gives its users. */
#include "protocol/user_request.h"

#include "channel/poll.h"
#include "protocol/reply.h"

struct rma_request {
    rma_team *team; /* holds a reference */
    int rank;
    uint64_t id; /* of the target */
    channel *channel;
    const endpoint *direct;
    uint64_t first; /* where its records start on the channel */
    sequence goal;
};

rma_status user_request_allocate(rma_request **request)
{
    *request = malloc(sizeof **request);
    return *request ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a request");
}

void user_request_start(rma_request *request, target *to)
{
    *request = (rma_request){team_retain(to->handle->window->team),
                             to->region.rank,
                             to->id,
                             to->channel,
                             to->rdma.endpoint,
                             to->work.latest_start,
                             to->work.local};
}

static bool is_complete(const rma_request *request)
{
    return sequence_reached(request->goal, request->channel, request->direct);
}

/* Takes the lock of its worker. */
static waiter begin(const rma_request *request)
{
    worker_lock(channel_worker(request->channel));
    waiter wait = waiter_for(channel_worker(request->channel), &request->team->group, request->rank,
                             "a request to complete on");
    wait.connected = true;
    return wait;
}

/* Releases that lock. */
static rma_status finish(rma_request **place, rma_status status)
{
    rma_request *request = *place;
    /* A failure drops the results that were still to come, so completion proves nothing then. */
    if (status == RMA_OK) status = group_status(&request->team->group);
    if (status == RMA_OK)
        status = reply_take_error(request->channel, request->id, request->rank, request->first,
                                  request->goal.message);
    worker_leave_pushing(channel_worker(request->channel), status);
    rma_request_free(request);
    *place = NULL;
    return status;
}

/* For an operation done by loads and stores. Keeps later loads behind; pairs with the writer's flush. */
static rma_status finish_at_once(void)
{
    atomic_thread_fence(memory_order_acquire);
    return RMA_OK;
}

rma_status rma_request_wait(rma_request **request)
{
    if (!request) return FAIL(RMA_ERR_ARG, "rma_request_wait: a NULL argument");
    if (!*request) return finish_at_once();
    TRY(refuse_in_handler());
    waiter wait = begin(*request);
    rma_status status = RMA_OK;
    while (status == RMA_OK && !is_complete(*request)) status = wait_turn(&wait);
    return finish(request, status);
}

rma_status rma_request_test(rma_request **request, bool *done)
{
    if (!request || !done) return FAIL(RMA_ERR_ARG, "rma_request_test: a NULL argument");
    *done = true;
    if (!*request) return finish_at_once();
    TRY(refuse_in_handler());
    waiter wait = begin(*request);
    if (!is_complete(*request)) worker_poll(wait.worker);
    rma_status status = is_complete(*request) ? RMA_OK : wait_check(&wait);
    *done = is_complete(*request) || status != RMA_OK;
    return *done ? finish(request, status) : worker_leave(wait.worker, RMA_OK);
}

bool rma_request_is_ready(const rma_request *request)
{
    if (!request) return finish_at_once() == RMA_OK;
    if (thread_in_handler) return true;
    waiter wait = begin(request);
    bool ready = is_complete(request) || group_has_failed(wait.group);
    worker_unlock(wait.worker);
    return ready;
}

void rma_request_free(rma_request *request)
{
    if (request) rma_team_free(request->team);
    free(request);
}
