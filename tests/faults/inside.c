/* Reaches into the library for the fault cases. */
#include "inside.h"

#include "channel/private.h"
#include "protocol/target.h"

void inside_fail_rank(rma_team *team, int rank)
{
    peer_fail(team->group.context, team->group.members[rank], "the test says so");
}

void inside_fail_strangers(rma_context *context, int count)
{
    peer *stranger;
    for (int i = 1; i <= count; i++)
        if (peer_add(context, (uint64_t)i * WORKERS_MAX, false, &stranger) == RMA_OK)
            peer_fail(context, stranger,
                      "the test says that its node has gone, in as many words as a reason may have");
}

bool inside_is_buffering(rma_team *team, int rank)
{
    worker *self = context_main(team->group.context);
    worker_lock(self);
    bool open = channel_find(self, team->group.members[rank])->front.batch != NULL;
    worker_unlock(self);
    return open;
}

int inside_worker_of(const rma_win *win)
{
    return (int)handle_worker(win)->index;
}

int inside_worker_count(rma_context *context)
{
    int count = 0;
    FOR_EACH_WORKER (context, each) count++;
    return count;
}

void inside_hold_workers(rma_context *context, int except, bool hold)
{
    FOR_EACH_WORKER (context, each)
        if ((int)each->index != except) (hold ? worker_lock : worker_unlock)(each);
}

void inside_try_network(rma_team *team, int rank)
{
    worker *self = context_main(team->group.context);
    endpoint *to;
    worker_lock(self);
    if (channel_endpoint_to_member(self, &team->group, rank, team->network, &to) != RMA_OK) abort();
    transport *network = to->transport;
    while (!network->ops->answers(to)) network->ops->poll(network);
    worker_unlock(self);
}

void inside_choose_ofi(rma_context *context)
{
    context->settings.transport = TRANSPORT_OFI + 1;
}
