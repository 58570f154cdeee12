/* Reaches into the library for the fault cases. */
#include "inside.h"

#include "channel/private.h"
#include "protocol/target.h"

void inside_fail_rank(rma_team *team, int rank)
{
    peer_fail(team->group.context, team->group.members[rank], "the test says so");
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
