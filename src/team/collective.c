/* A team's barrier and allgather, in a logarithmic number of rounds of letters, and agreement on errors. */
#include "team/collective.h"

#include "base/error.h"
#include "team/mail.h"

/* Bruck's algorithm, in place, so that it needs no memory. `blocks` has the caller's at its rank. A rank that
 * finds that the calls differ goes on, so that all hear of it and none waits. */
static rma_status circulate(const group *members, uint64_t step, void *blocks, int64_t bytes)
{
    int64_t rank = members->rank, size = members->size;
    bool differ = false;
    TRY(group_status(members));
    for (int64_t have = 1; have < size; have *= 2) {
        int source = (int)((rank + have) % size);
        arc part = {blocks, size * bytes, rank * bytes, min64(have, size - have) * bytes};
        TRY(group_fail_on_error(members,
                                mail_send(members, step, (int)((rank + size - have) % size), &part, differ)));
        part.start = source * bytes;
        rma_status status = mail_await(members, step, source, &part);
        if (UNLIKELY(status != RMA_OK && status != RMA_ERR_COUNT)) return status;
        differ |= status != RMA_OK;
    }
    return differ ? RMA_ERR_COUNT : RMA_OK;
}

static rma_status allgather_at(const rma_team *team, uint64_t step, void *blocks, int64_t bytes)
{
    worker *main_worker = context_main(team->group.context);
    if (thread_use.unpushed > 1) rma_push(team->group.context); /* no letter carries another worker's batch */
    worker_lock(main_worker);
    return worker_leave_pushing(main_worker, circulate(&team->group, step, blocks, bytes));
}

rma_status team_barrier_at(rma_team *team, uint64_t step)
{
    return allgather_at(team, step, NULL, 0);
}

rma_status rma_barrier(rma_team *team)
{
    if (!team) return FAIL(RMA_ERR_ARG, "rma_barrier: the team is NULL");
    return allgather_at(team, ++team->steps, NULL, 0);
}

rma_status rma_allgather(rma_team *team, const void *mine, void *all, int64_t bytes)
{
    int64_t total;
    if (!team || (bytes && (!mine || !all))) return FAIL(RMA_ERR_ARG, "rma_allgather: a NULL argument");
    if (bytes < 0 || __builtin_mul_overflow(bytes, team->group.size, &total))
        return FAIL(RMA_ERR_COUNT, "cannot gather %" PRId64 " bytes from each rank", bytes);
    if (bytes) memmove((char *)all + team->group.rank * bytes, mine, (size_t)bytes);
    return allgather_at(team, ++team->steps, all, bytes);
}

/* Gathers the last of the team's size plus one blocks into the others. */
static rma_status gather(const gathering *ranks, char *blocks, size_t bytes)
{
    const char *mine = blocks + bytes * (size_t)ranks->size;
    if (ranks->team) return rma_allgather(ranks->team, mine, blocks, (int64_t)bytes);
    error_describe("%s", "it gave no reason");
    if (ranks->allgather(mine, blocks, bytes, ranks->argument) == 0) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "the allgather failed: %s", rma_last_error());
}

/* The exchange, in room for a block or an error's text from each rank and one more. */
static rma_status exchange_in(char *blocks, const gathering *ranks, const held_error *own, const void *mine,
                              size_t bytes)
{
    rma_status status = own->status;
    size_t ranks_count = (size_t)ranks->size, pitch = sizeof status + bytes;
    char *last = memset(blocks + ranks_count * pitch, 0, pitch);
    memcpy(last, &status, sizeof status);
    if (status == RMA_OK && bytes) memcpy(last + sizeof status, mine, bytes);
    TRY(gather(ranks, blocks, pitch));
    for (size_t rank = 0; rank < ranks_count; rank++) {
        memcpy(&status, blocks + rank * pitch, sizeof status);
        if (status != RMA_OK) {
            memcpy(blocks + ranks_count * ERROR_TEXT, own->text, ERROR_TEXT);
            TRY(gather(ranks, blocks, ERROR_TEXT));
            return FAIL(status, "on rank %zu: %.*s", rank, ERROR_TEXT - 1, blocks + rank * ERROR_TEXT);
        }
        memmove(blocks + rank * bytes, blocks + rank * pitch + sizeof status, bytes);
    }
    return RMA_OK;
}

/* A rank that has no memory for an exchange must still take part, or the others would wait for ever. */
static NOINLINE rma_status exchange_on_stack(const gathering *ranks, held_error *own, size_t bytes,
                                             size_t room)
{
    char spare[64 << 10];
    error_hold(own, FAIL(RMA_ERR_NO_MEMORY, "no memory to gather from %d ranks", ranks->size));
    if (room <= sizeof spare) return exchange_in(spare, ranks, own, NULL, bytes);
    return ranks->team ? group_fail_on_error(&ranks->team->group, error_resume(own)) : error_resume(own);
}

rma_status gathering_exchange(const gathering *ranks, rma_status status, const void *mine, size_t bytes,
                              void *all)
{
    held_error own = {0};
    error_hold(&own, status);
    size_t room = ((size_t)ranks->size + 1) * (size_t)max64((int64_t)(sizeof status + bytes), ERROR_TEXT);
    char *blocks = malloc(room);
    if (!blocks) return exchange_on_stack(ranks, &own, bytes, room);
    status = exchange_in(blocks, ranks, &own, mine, bytes);
    if (status == RMA_OK && all)
        memcpy(all, &blocks, sizeof blocks);
    else
        free(blocks);
    return status;
}
