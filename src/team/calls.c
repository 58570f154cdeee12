/* The public collective calls. Each runs at the board if the team has one node. Otherwise the nodes' first
 * ranks run it between their boards, or all ranks do by letters where their order matters. */
#include "atomics/ops.h"
#include "team/circle.h"
#include "team/collective.h"
#include "team/local.h"

#include <rma/collective.h>

enum {
    CALLS_WITHOUT_BOARD = 3, /* so that a team which is hardly used does not pay for one */
    /* In a call with a root, some ranks only send. They may be so many short letters ahead of their readers,
     * with each AHEAD_BYTES counting as one more. */
    AHEAD_MAX = 128,
    AHEAD_BYTES = 64 << 10,
    ROOTED_MAX = AHEAD_MAX / 2 * AHEAD_BYTES, /* a longer broadcast or reduction is several */
};

typedef enum call_kind { BARRIER = 1, BROADCAST, REDUCE, SCAN, GATHER, ALLTOALL } call_kind;

/* One call. */
typedef struct call {
    rma_team *team;
    uint64_t signature;
    const char *source;
    char *result;
    blocks sizes;
    reduction how;
    int root; /* a rank, or EVERY_SEAT */
    bool inclusive;
} call;

/* Finds the seats and the leaders. */
static rma_status seat_ranks(rma_team *team)
{
    int size = team->group.size, own = team->nodes[team->group.rank], *counts;
    board *table = &team->board;
    if (!(team->seats = calloc(3 * (size_t)size + 1, sizeof *team->seats)))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a board");
    team->leaders = team->seats + size;
    counts = team->leaders + size;
    *table = (board){.members = &team->group};
    for (int rank = 0; rank < size; rank++) {
        team->seats[rank] = counts[team->nodes[rank]]++;
        if (!team->seats[rank]) team->leaders[team->leader_count++] = rank;
    }
    table->ranks = counts;
    table->me = team->seats[team->group.rank];
    for (int rank = 0; rank < size; rank++)
        if (team->nodes[rank] == own) table->ranks[table->size++] = rank;
    return RMA_OK;
}

/* Collective. If any rank cannot have a board, as under a limit on its memory, all go on by letters. */
static NOINLINE rma_status open_boards(rma_team *team)
{
    if (team->group.size == 1 || transport_forces_network(team->group.context->settings.transport))
        return RMA_OK;
    gathering ranks = team_gathering(team);
    board *table = &team->board;
    heap_place mine = {0}, *all;
    rma_status status = seat_ranks(team);
    if (status == RMA_OK && table->size > 1 && table->me == 0) status = board_allocate(table, &mine);
    if ((status = gathering_exchange(&ranks, status, &mine, sizeof mine, &all)) == RMA_OK) {
        status = table->me ? board_map(table, &all[*table->ranks]) : RMA_OK;
        free(all);
        status = gathering_agree(&ranks, status);
    }
    team->has_boards = status == RMA_OK;
    if (status != RMA_OK && team->seats) board_release(table);
    return group_status(&team->group);
}

static circle everyone(rma_team *team, uint64_t signature)
{
    return circle_of_all(&team->group, ++team->steps, signature);
}

static int leader_index(const rma_team *team, int rank)
{
    int index = 0;
    for (int left = team->leader_count; left > 1; left -= left / 2)
        if (team->leaders[index + left / 2] <= team->nodes[rank]) index += left / 2;
    return index;
}

/* A barrier, after which every rank has RMA_ERR_COUNT if any two signatures differ. The nodes' first ranks
 * find the largest signature and the smallest. */
static rma_status meet_in_levels(rma_team *team, uint64_t signature)
{
    static const reduction largest = {RMA_UINT64, RMA_MAX, sizeof signature};
    board *table = &team->board;
    circle ring = everyone(team, signature);
    if (!team->has_boards || team->leader_count == team->group.size)
        return BY_LETTERS(&team->group, circle_allgather(&ring, NULL, &(blocks){0}));
    rma_status status = table->size > 1 ? board_meet(table, signature) : RMA_OK;
    if (status == RMA_ERR_COUNT)
        signature = 0;
    else
        TRY(status);
    if (table->me == 0) {
        uint64_t ends[] = {signature, ~signature};
        ring = (circle){ring.call, team->leaders, leader_index(team, ring.me), team->leader_count};
        ring.call.signature = BARRIER; /* so that all go on to the end */
        status = BY_LETTERS(&team->group, circle_allreduce(&ring, (char *)ends, sizeof ends, &largest));
        TRY(group_fail_on_error(&team->group, status)); /* the neighbours would not hear of it */
        if (ends[0] != ~ends[1]) signature = 0;
    }
    if (table->size > 1) TRY(board_meet(table, signature));
    return signature ? RMA_OK : FAIL(RMA_ERR_COUNT, "the ranks' collective calls differ");
}

/* The part of a broadcast or a reduction that goes between the ranks of a circle. */
static rma_status run_in_circle(const call *self, call_kind kind, const circle *ring, int root)
{
    int64_t bytes = self->sizes.bytes;
    if (kind == BROADCAST) return circle_broadcast(ring, self->result, bytes, root);
    return root == EVERY_SEAT ? circle_allreduce(ring, self->result, bytes, &self->how)
                              : circle_reduce(ring, self->source, self->result, bytes, &self->how, root);
}

/* One rank of each node leads: the root on its own node, and else the first. */
static rma_status run_in_levels(call *self, call_kind kind)
{
    rma_team *team = self->team;
    board *table = &team->board;
    int rank = team->group.rank, root = self->root,
        at = root < 0           ? EVERY_SEAT
             : team->has_boards ? leader_index(team, root)
                                : root;
    int lead =
        team->has_boards && root >= 0 && team->nodes[root] == team->nodes[rank] ? team->seats[root] : 0;
    bool has_neighbours = team->has_boards && table->size > 1, leads = !has_neighbours || table->me == lead;
    int64_t bytes = self->sizes.bytes;
    circle ring = everyone(team, self->signature);
    if (kind == REDUCE && has_neighbours) {
        TRY(local_reduce(table, self->signature, self->source, self->result, bytes, &self->how, lead));
        self->source = self->result;
    }
    if (kind == REDUCE && leads && root < 0) work_copy(self->result, self->source, bytes);
    if (leads) {
        if (team->has_boards)
            ring = (circle){ring.call, team->leaders, leader_index(team, rank), team->leader_count};
        if (team->has_boards && root >= 0) team->leaders[at] = root;
        rma_status status = BY_LETTERS(&team->group, run_in_circle(self, kind, &ring, at));
        if (team->has_boards && root >= 0) team->leaders[at] = team->nodes[root];
        TRY(status);
    }
    if (!has_neighbours || (kind == REDUCE && root >= 0)) return RMA_OK;
    return local_broadcast(table, self->signature, self->result, bytes, lead);
}

/* Ranks other than the root have no result, but one that leads a node needs room for a partial one. */
static rma_status reduce_to_root(call self)
{
    rma_team *team = self.team;
    bool needs_room =
        team->group.rank != self.root && team->has_boards && team->board.size > 1 && team->board.me == 0;
    if (needs_room && !(self.result = malloc((size_t)self.sizes.bytes + 1)))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for %" PRId64 " bytes of a reduction", self.sizes.bytes);
    rma_status status = run_in_levels(&self, REDUCE);
    if (needs_room) free(self.result);
    return status;
}

static rma_status keep_pace(rma_team *team, int64_t bytes)
{
    if ((team->ahead += 1 + bytes / AHEAD_BYTES) <= AHEAD_MAX) return RMA_OK;
    team->ahead = 0;
    return meet_in_levels(team, BARRIER);
}

static rma_status run_rooted(const call *whole, call_kind kind)
{
    int64_t done = 0;
    do {
        call part = *whole;
        part.source = address_at(whole->source, done);
        part.result = address_at(whole->result, done);
        done += part.sizes.bytes = min64(whole->sizes.bytes - done, ROOTED_MAX);
        TRY(keep_pace(whole->team, part.sizes.bytes));
        TRY(kind == REDUCE ? reduce_to_root(part) : run_in_levels(&part, kind));
    } while (done < whole->sizes.bytes);
    return RMA_OK;
}

static NOINLINE rma_status run_between_nodes(call *self, call_kind kind)
{
    rma_team *team = self->team;
    int64_t bytes = self->sizes.bytes;
    if (kind == BARRIER) return meet_in_levels(team, self->signature);
    if (kind <= REDUCE) return self->root == EVERY_SEAT ? run_in_levels(self, kind) : run_rooted(self, kind);
    if (kind == SCAN || self->root >= 0)
        TRY(keep_pace(team, bytes));
    else if (kind == GATHER && team->has_boards && team->leader_count < team->group.size)
        TRY(meet_in_levels(team, self->signature));
    circle ring = everyone(team, self->signature);
    if (kind == SCAN)
        return BY_LETTERS(&team->group,
                          circle_scan(&ring, self->source, self->result, bytes, &self->how, self->inclusive));
    if (!bytes && !self->sizes.starts)
        return BY_LETTERS(&team->group, circle_allgather(&ring, NULL, &self->sizes));
    if (kind == ALLTOALL)
        return BY_LETTERS(&team->group, circle_alltoall(&ring, self->source, self->result, bytes));
    if (self->root >= 0)
        return BY_LETTERS(&team->group, circle_gather(&ring, self->source, self->result, bytes, self->root));
    work_copy(address_at(self->result, block_start(&self->sizes, ring.me)), self->source,
              block_bytes(&self->sizes, ring.me));
    return BY_LETTERS(&team->group, circle_allgather(&ring, self->result, &self->sizes));
}

static ALWAYS_INLINE rma_status run_on_node(const call *self, call_kind kind)
{
    board *table = &self->team->board;
    int64_t bytes = self->sizes.bytes;
    switch (kind) {
    case BARRIER: return board_meet(table, self->signature);
    case BROADCAST: return local_broadcast(table, self->signature, self->result, bytes, self->root);
    case REDUCE:
        return local_reduce(table, self->signature, self->source, self->result, bytes, &self->how,
                            self->root);
    case SCAN:
        return local_scan(table, self->signature, self->source, self->result, bytes, &self->how,
                          self->inclusive);
    case GATHER:
        return local_gather(table, self->signature, self->source, self->result, &self->sizes, self->root);
    default: return local_alltoall(table, self->signature, self->source, self->result, bytes);
    }
}

/* All ranks learn that their calls differ at a board, and in a barrier or allgather. After any other
 * error some would wait for this rank, so it fails itself. */
static ALWAYS_INLINE rma_status run(call *self, call_kind kind)
{
    rma_team *team = self->team;
    TRY(refuse_in_handler());
    TRY(group_status(&team->group));
    if (UNLIKELY(team->calls <= CALLS_WITHOUT_BOARD) && team->calls++ == CALLS_WITHOUT_BOARD)
        TRY(open_boards(team));
    uint64_t total = (uint64_t)block_start(&self->sizes, team->group.size);
    self->signature = (total * 0x9e3779b97f4a7c15U + (uint64_t)self->root) << 20 |
                      (uint64_t)self->how.type << 12 | (uint64_t)self->how.op << 4 |
                      (uint64_t)self->inclusive << 3 | kind;
    bool on_node = team->has_boards && team->leader_count == 1;
    if (team->has_boards && team->board.size > 1) channels_push(team->group.context);
    context_show_order(team->group.context);
    rma_status status = LIKELY(on_node) ? run_on_node(self, kind) : run_between_nodes(self, kind);
    if (team->board.memory) board_leave(&team->board);
    context_show_order(team->group.context);
    if (LIKELY(status == RMA_OK)) return RMA_OK;
    bool all_know = on_node || (kind == GATHER && self->root < 0) || kind == BARRIER;
    return status == RMA_ERR_COUNT && all_know ? status : group_fail_on_error(&team->group, status);
}

/* `count` elements of `extent` bytes for each rank must fit in memory. */
static rma_status check(const char *name, const rma_team *team, int64_t count, int64_t extent,
                        bool has_buffers, int64_t *bytes)
{
    int64_t total;
    if (!team || (count && !has_buffers)) return FAIL(RMA_ERR_ARG, "%s: a NULL argument", name);
    if (count < 0 || __builtin_mul_overflow(count, extent, bytes) ||
        __builtin_mul_overflow(*bytes, team->group.size + INT64_C(1), &total))
        return FAIL(RMA_ERR_COUNT, "%s: the count or size %" PRId64 " is negative or too large", name, count);
    return RMA_OK;
}

static rma_status check_root(const rma_team *team, int root)
{
    return root >= 0 && root < team->group.size
               ? RMA_OK
               : FAIL(RMA_ERR_RANK, "the root %d is not in a team of %d ranks", root, team->group.size);
}

static rma_status check_reduction(const char *name, call *self, int64_t count, rma_type type, rma_op op,
                                  bool needs_result)
{
    TRY(op_check(op, type));
    if (op == RMA_NO_OP || op == RMA_REPLACE)
        return FAIL(RMA_ERR_OP, "%s: %s is no reduction", name, rma_op_name(op));
    self->how = (reduction){type, op, elements[type].extent};
    return check(name, self->team, count, self->how.extent, self->source && (self->result || !needs_result),
                 &self->sizes.bytes);
}

rma_status rma_barrier(rma_team *team)
{
    if (!team) return FAIL(RMA_ERR_ARG, "rma_barrier: the team is NULL");
    return run(&(call){.team = team, .root = EVERY_SEAT}, BARRIER);
}

rma_status rma_broadcast(rma_team *team, void *data, int64_t bytes, int root)
{
    call self = {.team = team, .result = data, .root = root};
    TRY(check(__func__, team, bytes, 1, data, &self.sizes.bytes));
    TRY(check_root(team, root));
    return run(&self, BROADCAST);
}

rma_status rma_reduce(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                      rma_op op, int root)
{
    call self = {.team = team, .source = source, .result = result, .root = root};
    TRY(check_reduction(__func__, &self, count, type, op, rma_team_rank(team) == root));
    TRY(check_root(team, root));
    return run(&self, REDUCE);
}

rma_status rma_allreduce(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                         rma_op op)
{
    call self = {.team = team, .source = source, .result = result, .root = EVERY_SEAT};
    TRY(check_reduction(__func__, &self, count, type, op, true));
    return run(&self, REDUCE);
}

static rma_status scan(const char *name, call self, int64_t count, rma_type type, rma_op op)
{
    TRY(check_reduction(name, &self, count, type, op, true));
    return run(&self, SCAN);
}

rma_status rma_scan(rma_team *team, const void *source, void *result, int64_t count, rma_type type, rma_op op)
{
    return scan(
        __func__,
        (call){.team = team, .source = source, .result = result, .root = EVERY_SEAT, .inclusive = true},
        count, type, op);
}

rma_status rma_exscan(rma_team *team, const void *source, void *result, int64_t count, rma_type type,
                      rma_op op)
{
    return scan(__func__, (call){.team = team, .source = source, .result = result, .root = EVERY_SEAT}, count,
                type, op);
}

rma_status rma_gather(rma_team *team, const void *mine, void *all, int64_t bytes, int root)
{
    call self = {.team = team, .source = mine, .result = all, .root = root};
    TRY(check(__func__, team, bytes, 1, mine && (all || rma_team_rank(team) != root), &self.sizes.bytes));
    TRY(check_root(team, root));
    return run(&self, GATHER);
}

rma_status rma_allgather(rma_team *team, const void *mine, void *all, int64_t bytes)
{
    call self = {.team = team, .source = mine, .result = all, .root = EVERY_SEAT};
    TRY(check(__func__, team, bytes, 1, mine && all, &self.sizes.bytes));
    return run(&self, GATHER);
}

rma_status rma_allgather_ragged(rma_team *team, const void *mine, void *all, const int64_t *starts)
{
    if (!team || !starts) return FAIL(RMA_ERR_ARG, "rma_allgather_ragged: a NULL argument");
    for (int rank = 0; rank < team->group.size; rank++)
        if (*starts || starts[rank + 1] < starts[rank] || starts[rank + 1] > INT64_MAX / 2)
            return FAIL(RMA_ERR_COUNT,
                        "rma_allgather_ragged: the starts must ascend from 0, and do not at rank %d", rank);
    call self = {.team = team, .source = mine, .result = all, .sizes.starts = starts, .root = EVERY_SEAT};
    if ((!mine && block_bytes(&self.sizes, team->group.rank)) || (!all && starts[team->group.size]))
        return FAIL(RMA_ERR_ARG, "rma_allgather_ragged: a NULL argument");
    return run(&self, GATHER);
}

rma_status rma_alltoall(rma_team *team, const void *source, void *result, int64_t bytes)
{
    call self = {.team = team, .source = source, .result = result, .root = EVERY_SEAT};
    TRY(check(__func__, team, bytes, 1, source && result, &self.sizes.bytes));
    if (bytes && source == result) return FAIL(RMA_ERR_ARG, "rma_alltoall: the source is the result");
    return run(&self, ALLTOALL);
}
