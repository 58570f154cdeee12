/* The library's own collective steps, which go by letters whatever the team's calls do, and agreement on
 * errors. */
#include "team/collective.h"

#include "team/circle.h"

/* `all` has the caller's block at its rank. */
static rma_status allgather_at(const rma_team *team, uint64_t step, void *all, int64_t bytes)
{
    circle ring = circle_of_all(&team->group, step, 0);
    TRY(group_status(&team->group));
    return BY_LETTERS(&team->group, circle_allgather(&ring, all, &(blocks){bytes, NULL}));
}

rma_status team_barrier_at(rma_team *team, uint64_t step)
{
    return allgather_at(team, step, NULL, 0);
}

/* Gathers the last of the team's size plus one blocks into the others. */
static rma_status gather(const gathering *ranks, char *table, size_t bytes)
{
    const char *mine = table + bytes * (size_t)ranks->size;
    if (ranks->team) {
        memcpy(table + bytes * (size_t)ranks->rank, mine, bytes);
        return allgather_at(ranks->team, ++ranks->team->steps, table, (int64_t)bytes);
    }
    error_describe("%s", "it gave no reason");
    if (ranks->allgather(mine, table, bytes, ranks->argument) == 0) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "the allgather failed: %s", rma_last_error());
}

/* The exchange, in room for a block or an error's text from each rank and one more. */
static rma_status exchange_in(char *table, const gathering *ranks, const held_error *own, const void *mine,
                              size_t bytes)
{
    rma_status status = own->status;
    size_t ranks_count = (size_t)ranks->size, pitch = sizeof status + bytes;
    char *last = memset(table + ranks_count * pitch, 0, pitch);
    memcpy(last, &status, sizeof status);
    if (status == RMA_OK && bytes) memcpy(last + sizeof status, mine, bytes);
    TRY(gather(ranks, table, pitch));
    for (size_t rank = 0; rank < ranks_count; rank++) {
        memcpy(&status, table + rank * pitch, sizeof status);
        if (status != RMA_OK) {
            memcpy(table + ranks_count * ERROR_TEXT, own->text, ERROR_TEXT);
            TRY(gather(ranks, table, ERROR_TEXT));
            return FAIL(status, "on rank %zu: %.*s", rank, ERROR_TEXT - 1, table + rank * ERROR_TEXT);
        }
        memmove(table + rank * bytes, table + rank * pitch + sizeof status, bytes);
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
    char *table = malloc(room);
    if (!table) return exchange_on_stack(ranks, &own, bytes, room);
    status = exchange_in(table, ranks, &own, mine, bytes);
    if (status == RMA_OK && all)
        memcpy(all, &table, sizeof table);
    else
        free(table);
    return status;
}
