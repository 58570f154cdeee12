/* Making and ending a context's workers. */
#include "channel/pool.h"

#include "base/error.h"
#include "channel/closing.h"
#include "channel/failure.h"
#include "channel/poll.h"
#include "channel/private.h"
#include "channel/receive.h"

/* Opening may take a long time, and needs no lock but the pool's. */
static rma_status open_transport(worker *self, transport_kind kind)
{
    if (self->transports[kind]) return RMA_OK;
    transport *opened;
    TRY(transport_open(kind, &self->host, &opened));
    worker_lock(self);
    rma_status status = self->index && opened->address_bytes > CHANNEL_BODY_MAX
                            ? FAIL(RMA_ERR_LIMIT, "a worker's address does not fit a message")
                            : progress_watch(&self->thread, opened->descriptor);
    if (status == RMA_OK) {
        self->transports[kind] = opened;
        self->networked = self->networked || kind != TRANSPORT_NODE;
    } else {
        opened->ops->close(opened);
    }
    return worker_leave(self, status);
}

static bool knows(void *argument, uint64_t id)
{
    return peer_find(((worker *)argument)->context, id - id % WORKERS_MAX) != NULL;
}

static rma_status add_worker(rma_context *context, unsigned index)
{
    size_t bytes = (size_t)round_up((int64_t)(sizeof(worker) + context->service->worker_bytes), CACHE_LINE);
    worker *self = aligned_alloc(CACHE_LINE, bytes);
    if (!self) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a worker");
    memset(self, 0, bytes);
    self->context = context;
    self->index = index;
    self->host = transport_host_for(&context->settings, &context->heap, context->id + index, self);
    self->host.deliver = receive_batch;
    self->host.lost = failure_from_transport;
    self->host.knows = knows;
    rma_status status = progress_start(&self->thread, worker_serve, self);
    if (status == RMA_OK && (status = open_transport(self, TRANSPORT_NODE)) != RMA_OK)
        progress_stop(&self->thread);
    if (status == RMA_OK)
        context->workers[index] = self;
    else
        free(self);
    return status;
}

rma_status pool_open(rma_context *context)
{
    return add_worker(context, 0);
}

rma_status pool_open_network(rma_context *context, transport_kind kind, const transport_plan *plan,
                             bool *first)
{
    pthread_mutex_lock(&context->pool_lock);
    if ((*first = !context_main(context)->transports[kind])) context_main(context)->host.plan = *plan;
    rma_status status = open_transport(context_main(context), kind);
    context->networks.users[kind] += status == RMA_OK;
    pthread_mutex_unlock(&context->pool_lock);
    return status;
}

void pool_drop_network(rma_context *context, transport_kind kind)
{
    worker *self = context_main(context);
    pthread_mutex_lock(&context->pool_lock);
    if (!--context->networks.users[kind]) {
        worker_lock(self);
        transport *unused = self->transports[kind];
        self->transports[kind] = NULL;
        worker_unlock(self);
        progress_unwatch(&self->thread, unused->descriptor);
        unused->ops->close(unused);
    }
    pthread_mutex_unlock(&context->pool_lock);
}

worker *pool_worker_for_thread(rma_context *context, unsigned kinds)
{
    static atomic_uint threads;
    static _Thread_local unsigned number; /* from 1, among the threads that have asked */
    if (context->settings.workers < 2) return NULL;
    if (!number) number = ++threads;
    unsigned index = 1 + (number - 1) % (unsigned)(context->settings.workers - 1);
    pthread_mutex_lock(&context->pool_lock);
    bool ready = context->workers[index] || add_worker(context, index) == RMA_OK;
    if (ready) context->workers[index]->host.plan = context_main(context)->host.plan;
    for (; ready && kinds; kinds &= kinds - 1)
        ready = open_transport(context->workers[index], (transport_kind)__builtin_ctz(kinds)) == RMA_OK;
    pthread_mutex_unlock(&context->pool_lock);
    return ready ? context->workers[index] : NULL;
}

/* A peer that has said goodbye first waits for the acknowledgement, and nothing polls after this. */
static void send_the_rest(worker *self)
{
    enum { PATIENCE_NS = 1000000000, POLL_NS = 50000000 }; /* a longer poll means the process did not run */
    int64_t left = PATIENCE_NS;
    worker_lock(self);
    for (transport **open = self->transports; open < self->transports + TRANSPORT_KINDS; open++)
        while (*open && (*open)->ops->has_unsent && (*open)->ops->has_unsent(*open) && left > 0) {
            int64_t began = clock_ns();
            worker_poll(self);
            left -= min64(clock_ns() - began, POLL_NS);
        }
    worker_unlock(self);
}

void pool_stop(rma_context *context)
{
    context->leaving = true;
    /* The main worker's goodbye comes last, since it ends the context for its peers. */
    FOR_EACH_WORKER (context, each) {
        worker_lock(each);
        closing_take_leave(each);
        worker_unlock(each);
    }
    FOR_EACH_WORKER (context, each) progress_stop(&each->thread);
    FOR_EACH_WORKER (context, each) send_the_rest(each);
}

/* All workers together, since a peer's last messages may wait for any of them. */
static bool settle(rma_context *context)
{
    bool settled = true;
    FOR_EACH_WORKER (context, each)
        for (transport **open = each->transports; open < each->transports + TRANSPORT_KINDS; open++)
            if (*open && (*open)->ops->settle) settled &= (*open)->ops->settle(*open);
    return settled;
}

void pool_close(rma_context *context)
{
    while (!settle(context)) continue;
    FOR_EACH_WORKER (context, each) {
        for (int kind = TRANSPORT_KINDS - 1; kind >= 0; kind--)
            if (each->transports[kind]) each->transports[kind]->ops->close(each->transports[kind]);
        channels_destroy(each);
        context->service->worker_ended(each);
        context->workers[each->index] = NULL;
        free(each);
    }
}
