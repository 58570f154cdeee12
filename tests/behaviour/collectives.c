/* The collective calls, against sums that each rank works out alone. */
#include "harness.h"

#include <math.h>
#include <string.h>
#include <sys/prctl.h>

/* Around a cache line, a slot of the board, a letter and the change from trees to rings. */
static int64_t draw_count(uint64_t *state)
{
    static const int64_t limits[] = {1, 3, 9, 600, 5000, 40000};
    int64_t limit = limits[draw_below(state, COUNT_OF(limits))];
    return draw_below(state, (job.quick && limit > 5000 ? 20000 : limit) + 1);
}

static uint64_t value_of(int64_t key, int rank, int64_t index)
{
    return ((uint64_t)key * 1000003 + (uint64_t)rank + 1) * 0x9e3779b97f4a7c15U +
           (uint64_t)index * (2 * (uint64_t)rank + 3);
}

static uint64_t *values_of(int64_t key, int rank, int64_t count)
{
    uint64_t *values = zeroes(count * WORD);
    for (int64_t i = 0; i < count; i++) values[i] = value_of(key, rank, i);
    return values;
}

static uint64_t *combined(int64_t key, int ranks, int64_t count, rma_op op)
{
    uint64_t *want = values_of(key, 0, count);
    for (int rank = 1; rank < ranks; rank++)
        for (int64_t i = 0; i < count; i++) {
            uint64_t value = value_of(key, rank, i);
            want[i] = op == RMA_SUM     ? want[i] + value
                      : op == RMA_BXOR  ? want[i] ^ value
                      : value > want[i] ? value
                                        : want[i];
        }
    return want;
}

static void try_reduction(rma_team *team, uint64_t *state, int64_t key, int64_t count, int root)
{
    static const rma_op ops[] = {RMA_SUM, RMA_BXOR, RMA_MAX};
    int rank = rma_team_rank(team), size = rma_team_size(team), form = (int)draw_below(state, 4);
    rma_op op = ops[draw_below(state, COUNT_OF(ops))];
    uint64_t *source = values_of(key, rank, count),
             *result = draw_below(state, 2) ? source : zeroes(count * WORD);
    const uint64_t *before = copy_of(result, count * WORD);
    if (form == 0) OK(rma_reduce(team, source, rank == root ? result : NULL, count, RMA_UINT64, op, root));
    if (form == 1) OK(rma_allreduce(team, source, result, count, RMA_UINT64, op));
    if (form == 2) OK(rma_scan(team, source, result, count, RMA_UINT64, op));
    if (form == 3) OK(rma_exscan(team, source, result, count, RMA_UINT64, op));
    int ranks = form == 2 ? rank + 1 : form == 3 ? rank : form == 1 || rank == root ? size : 0;
    SAME(result, ranks ? combined(key, ranks, count, op) : before, count * WORD);
    if (result != source) SAME(source, values_of(key, rank, count), count * WORD);
}

static void try_gather(rma_team *team, uint64_t *state, int64_t key, int64_t bytes, int root)
{
    int rank = rma_team_rank(team), size = rma_team_size(team), form = (int)draw_below(state, 3);
    int64_t *starts = zeroes((size + 1) * WORD);
    for (int i = 0; i < size; i++)
        starts[i + 1] = starts[i] + (form == 2 ? draw_below(state, 3) * bytes / 2 : bytes);
    char *all = zeroes(starts[size] + 1), *mine = pattern(key + rank, starts[rank + 1] - starts[rank]);
    if (form == 0) OK(rma_gather(team, mine, rank == root ? all : NULL, bytes, root));
    if (form == 1) OK(rma_allgather(team, mine, all, bytes));
    if (form == 2) OK(rma_allgather_ragged(team, mine, all, starts));
    for (int i = 0; i < size && (form || rank == root); i++)
        SAME(all + starts[i], pattern(key + i, starts[i + 1] - starts[i]), starts[i + 1] - starts[i]);
    EQUAL(all[starts[size]], 0);
}

static void try_alltoall(rma_team *team, int64_t key, int64_t bytes)
{
    int64_t rank = rma_team_rank(team), size = rma_team_size(team);
    char *source = zeroes(size * bytes), *result = zeroes(size * bytes + 1);
    for (int i = 0; i < size; i++)
        memcpy(source + i * bytes, pattern(key + rank * size + i, bytes), (size_t)bytes);
    OK(rma_alltoall(team, source, result, bytes));
    for (int i = 0; i < size; i++) SAME(result + i * bytes, pattern(key + i * size + rank, bytes), bytes);
    EQUAL(result[size * bytes], 0);
}

static void try_calls(rma_team *team, int64_t seed, int calls)
{
    uint64_t state = seeded(seed);
    for (int64_t key = 0; key < calls; key++) {
        int64_t count = draw_count(&state), bytes = count * 7;
        int root = (int)draw_below(&state, rma_team_size(team)), kind = (int)draw_below(&state, 8);
        note("call %d, of kind %d with a count of %d and the root %d", (int)key, kind, (int)count, root);
        if (kind < 3) try_reduction(team, &state, key, count, root);
        if (kind == 3 || kind == 4) try_gather(team, &state, key, bytes, root);
        if (kind == 5) try_alltoall(team, key, bytes);
        if (kind == 6) OK(rma_barrier(team));
        if (kind == 7) {
            char *data = pattern(rma_team_rank(team) == root ? key : -1, bytes);
            OK(rma_broadcast(team, data, bytes, root));
            SAME(data, pattern(key, bytes), bytes);
        }
        scratch_release();
    }
}

CASE(random_collective_calls_agree_with_the_model, ONCE)
{
    try_calls(job.world, 0, 100 + rounds(300));
}

/* A team has no board for its first calls, and its ranks need not be in the order of their nodes. */
CASE(so_do_those_of_new_teams_in_any_order, ONCE)
{
    for (int round = 1; round <= 3 + rounds(10); round++) {
        rma_team *team;
        uint64_t state = seeded(round * 1000 + job.rank);
        OK(rma_team_split(job.world, round % 2 ? 0 : job.rank % 3 == 1, (int)draw_below(&state, 100), &team));
        try_calls(team, round, 12);
        rma_team_free(team);
    }
}

/* Large blocks go by cross-memory attach while the kernel lets every rank do so. */
CASE(so_do_those_in_which_one_rank_cannot_be_attached_to, ONCE)
{
    rma_team *team;
    int dumpable = prctl(PR_GET_DUMPABLE);
    OK(rma_team_split(job.world, 0, 0, &team));
    for (int round = 0; round < 8; round++) {
        if (round == 6 && job.rank == job.size - 1) EQUAL(prctl(PR_SET_DUMPABLE, 0), 0);
        try_alltoall(team, round, 40 * KIB + 1);
    }
    try_calls(team, 99, 20);
    rma_team_free(team);
    EQUAL(prctl(PR_SET_DUMPABLE, dumpable), 0);
}

CASE(a_subset_is_made_by_its_members_alone, ONCE)
{
    int *ranks = zeroes(job.size * (int64_t)sizeof *ranks), count = 0;
    rma_team *team, *twin;
    for (int rank = job.size - 1; rank >= 0; rank -= 2) ranks[count++] = rank;
    if ((job.size - 1 - job.rank) % 2) {
        FAILS(RMA_ERR_RANK, rma_team_subset(job.world, ranks, count, 1, &team));
        return;
    }
    OK(rma_team_subset(job.world, ranks, count, 1, &team));
    OK(rma_team_subset(job.world, ranks, count, 2, &twin));
    EQUAL(rma_team_rank(team), (job.size - 1 - job.rank) / 2);
    window w = window_open_on(team, ALLOCATED, WORD, 0);
    word_update(&w, 0, 0, 1, RMA_SUM);
    OK(rma_barrier(twin));
    EQUAL(word_get(&w, 0, 0), count);
    window_close(&w);
    for (int round = 0; round < 4; round++) try_calls(round % 2 ? twin : team, round, 5);
    rma_team_free(team);
    rma_team_free(twin);
}

CASE(every_rank_gets_the_same_bits_of_an_inexact_sum, ONCE)
{
    for (int64_t count = 1; count < 50000; count *= 30) {
        double *values = zeroes(count * WORD), *first = zeroes(count * WORD);
        for (int64_t i = 0; i < count; i++)
            values[i] = ldexp((double)value_of(0, job.rank, i), job.rank * 7 % 40);
        OK(rma_allreduce(job.world, values, values, count, RMA_DOUBLE, RMA_SUM));
        OK(rma_broadcast(job.world, memcpy(first, values, (size_t)(count * WORD)), count * WORD, 0));
        SAME(values, first, count * WORD);
    }
}

CASE(pairs_reduce_to_the_place_of_the_extreme, ONCE)
{
    struct {
        double value;
        int32_t index;
    } pairs[] = {{job.rank % 2, job.rank}, {job.rank, job.rank}};
    OK(rma_allreduce(job.world, pairs, pairs, 2, RMA_PAIR_FLOAT64_INT32, RMA_MAXLOC));
    EQUAL(pairs[0].index, job.size > 1);
    EQUAL(pairs[1].index, job.size - 1);
}

/* The root of a broadcast waits for nobody, so only pacing bounds what its readers must keep. */
CASE(a_root_that_runs_ahead_loses_nothing, ONCE)
{
    if (job.rank == job.size - 1) pause_ms(20);
    for (uint64_t i = 0; i < 700; i++) {
        uint64_t word = job.rank ? 0 : i;
        OK(rma_broadcast(job.world, &word, WORD, 0));
        EQUAL(word, i);
    }
}

CASE(nor_does_one_that_runs_ahead_in_many_teams, ONCE)
{
    enum { TEAMS = 12, CALLS = 100 };
    NEEDS(job.size <= 3);
    rma_team *teams[TEAMS];
    for (int i = 0; i < TEAMS; i++) OK(rma_team_split(job.world, 0, job.rank, &teams[i]));
    if (job.rank) pause_ms(300);
    for (int step = 0; step < TEAMS * CALLS; step++) {
        int value = job.rank ? -1 : step;
        OK(rma_broadcast(teams[step / CALLS], &value, sizeof value, 0));
        EQUAL(value, step);
    }
    for (int i = 0; i < TEAMS; i++) rma_team_free(teams[i]);
}

CASE(bad_collective_calls_are_refused_before_they_begin, ONCE)
{
    uint64_t word = 0;
    FAILS(RMA_ERR_RANK, rma_broadcast(job.world, &word, WORD, job.size));
    FAILS(RMA_ERR_COUNT, rma_broadcast(job.world, &word, -1, 0));
    FAILS(RMA_ERR_ARG, rma_allreduce(job.world, &word, NULL, 1, RMA_UINT64, RMA_SUM));
    FAILS(RMA_ERR_OP, rma_allreduce(job.world, &word, &word, 1, RMA_DOUBLE, RMA_BXOR));
    FAILS(RMA_ERR_OP, rma_scan(job.world, &word, &word, 1, RMA_UINT64, RMA_REPLACE));
    FAILS(RMA_ERR_COUNT, rma_allreduce(job.world, &word, &word, INT64_MAX / 4, RMA_UINT64, RMA_SUM));
    FAILS(RMA_ERR_ARG, rma_alltoall(job.world, &word, &word, 1));
    FAILS(RMA_ERR_COUNT,
          rma_allgather_ragged(job.world, &word, &word, memset(zeroes((job.size + 1) * WORD), 1, WORD)));
    EQUAL(sum_over_ranks(1), job.size);
}
