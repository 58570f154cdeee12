/* Stands in for collective calls. The ranks exchange their clocks first, and each takes in the clocks of
 * those whose data its result depends on. */
#include "check/collectives.h"

#include "check/order.h"

#include <rma/collective.h>

/* Takes in the clocks of the ranks from `first` up to, and not including, `end`. */
static void exchange(rma_team *team, int first, int end)
{
    if (!team || session_passes() || team->group.size == 1) return;
    session_enter();
    vclock *mine = vclock_retain(order_publish()), *heard = NULL;
    session_leave();
    int64_t room = 0;
    if (rma_allreduce(team, &mine->count, &room, 1, RMA_INT64, RMA_MAX) == RMA_OK) {
        size_t bytes = (size_t)room * sizeof(stamp);
        stamp *own = check_allocate(bytes), *all = check_allocate(bytes * (size_t)team->group.size);
        memcpy(own, mine->stamps, (size_t)mine->count * sizeof *own);
        if (rma_allgather(team, own, all, (int64_t)bytes) != RMA_OK) end = 0;
        for (int64_t rank = max64(first, 0); rank < min64(end, team->group.size); rank++) {
            int64_t count = room;
            while (!all[rank * room + count - 1].time) count--;
            vclock_join(&heard, all + rank * room, count);
        }
        free(own);
        free(all);
    }
    vclock_drop(mine);
    IN_SESSION;
    order_learn(heard);
}

void collectives_meet(rma_team *team)
{
    exchange(team, 0, INT32_MAX);
}

#define COLLECTIVE(name, first, end, parameters, ...) \
    static rma_status checked_##name parameters       \
    {                                                 \
        exchange(team, first, end);                   \
        return rma_##name(__VA_ARGS__);               \
    }
#define FROM_ALL(name, ...) COLLECTIVE(name, 0, INT32_MAX, __VA_ARGS__)
#define TO_ROOT(name, ...) COLLECTIVE(name, 0, rma_team_rank(team) == root ? INT32_MAX : 0, __VA_ARGS__)
#define OPERANDS rma_team *team, const void *source, void *result, int64_t count, rma_type type, rma_op op
#define BLOCKS rma_team *team, const void *source, void *result

// clang-format off
FROM_ALL(barrier, (rma_team *team), team)
FROM_ALL(allreduce, (OPERANDS), team, source, result, count, type, op)
FROM_ALL(allgather, (BLOCKS, int64_t bytes), team, source, result, bytes)
FROM_ALL(allgather_ragged, (BLOCKS, const int64_t *starts), team, source, result, starts)
FROM_ALL(alltoall, (BLOCKS, int64_t bytes), team, source, result, bytes)
FROM_ALL(team_split, (rma_team *team, int colour, int key, rma_team **made), team, colour, key, made)
TO_ROOT(reduce, (OPERANDS, int root), team, source, result, count, type, op, root)
TO_ROOT(gather, (BLOCKS, int64_t bytes, int root), team, source, result, bytes, root)
COLLECTIVE(scan, 0, rma_team_rank(team), (OPERANDS), team, source, result, count, type, op)
COLLECTIVE(exscan, 0, rma_team_rank(team), (OPERANDS), team, source, result, count, type, op)
COLLECTIVE(broadcast, root, root < INT32_MAX ? root + 1 : 0, (rma_team *team, void *data, int64_t bytes, int root),
           team, data, bytes, root)
// clang-format on

const substitute collectives_substitutes[] = {
    SUBSTITUTE(barrier),  SUBSTITUTE(allreduce),  SUBSTITUTE(allgather), SUBSTITUTE(allgather_ragged),
    SUBSTITUTE(alltoall), SUBSTITUTE(team_split), SUBSTITUTE(reduce),    SUBSTITUTE(gather),
    SUBSTITUTE(scan),     SUBSTITUTE(exscan),     SUBSTITUTE(broadcast), {0}};
