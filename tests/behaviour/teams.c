/* Teams, their collectives, and contexts. */
#include "harness.h"

/* Makes a window on `team`, and has each rank tell the next which rank of the world it is. */
static int world_rank_of_previous(rma_team *team, flavour kind)
{
    window w = window_open_on(team, kind, WORD, 0);
    word_put(&w, (rma_team_rank(team) + 1) % rma_team_size(team), 0, (uint64_t)job.rank);
    settle(&w);
    int rank = (int)w.words[0];
    window_close(&w);
    return rank;
}

CASE(a_node_is_named_by_its_lowest_rank, ONCE)
{
    int *nodes = zeroes(job.size * WORD), mine = rma_team_node(job.world, job.rank);
    OK(rma_allgather(job.world, &mine, nodes, sizeof mine));
    for (int rank = 0; rank < job.size; rank++) {
        EQUAL(rma_team_node(job.world, rank), nodes[rank]);
        CHECK(nodes[rank] >= 0 && nodes[rank] <= rank && nodes[nodes[rank]] == nodes[rank]);
    }
    EQUAL(rma_team_node(job.world, -1), -1);
    EQUAL(rma_team_node(job.world, job.size), -1);
}

CASE(allgather_takes_any_size, ONCE)
{
    static const int64_t sizes[] = {0, 1, 7, 100, 8 * KIB - 1, 70 * KIB, 700 * KIB};
    for (int i = 0; i < COUNT_OF(sizes) - job.quick; i++) {
        char *all = zeroes(job.size * sizes[i] + 1);
        OK(rma_allgather(job.world, pattern(job.rank, sizes[i]), all, sizes[i]));
        for (int rank = 0; rank < job.size; rank++)
            SAME(all + rank * sizes[i], pattern(rank, sizes[i]), sizes[i]);
        EQUAL(all[job.size * sizes[i]], 0);
    }
}

CASE(nobody_leaves_a_barrier_early, ONCE)
{
    window w = window_open(WORD);
    for (int round = 1; round <= rounds(200); round++) {
        if (round - 1 == job.rank) pause_ms(2);
        word_update(&w, 0, 0, 1, RMA_SUM);
        barrier();
        CHECK(word_update(&w, 0, 0, 0, RMA_NO_OP) >= (uint64_t)round * (uint64_t)job.size);
    }
    window_close(&w);
}

CASE(a_split_ranks_by_key_and_then_by_parent, ONCE)
{
    uint64_t state = seeded(0);
    int *keys = zeroes(job.size * WORD), *colours = zeroes(job.size * WORD),
        *members = zeroes(job.size * WORD);
    for (int round = 0; round < 8; round++) {
        for (int rank = 0; rank < job.size; rank++) {
            colours[rank] = draw_below(&state, 5) ? 1000 * (int)draw_below(&state, 2) : RMA_NO_COLOUR;
            keys[rank] = (int)draw_below(&state, 3) - 1;
        }
        rma_team *team = job.world;
        OK(rma_team_split(job.world, colours[job.rank], keys[job.rank] * INT32_MAX, &team));
        EQUAL(team == NULL, colours[job.rank] == RMA_NO_COLOUR);
        if (team) {
            int size = 0, me = rma_team_rank(team);
            for (int key = -1; key <= 1; key++)
                for (int rank = 0; rank < job.size; rank++)
                    if (keys[rank] == key && colours[rank] == colours[job.rank]) members[size++] = rank;
            EQUAL(rma_team_size(team), size);
            EQUAL(members[me], job.rank);
            CHECK(rma_team_context(team) == job.context);
            EQUAL(world_rank_of_previous(team, round % 2 ? ON_MALLOC : ALLOCATED),
                  members[(me + size - 1) % size]);
        }
        rma_team_free(team);
    }
}

CASE(a_window_outlives_the_handle_on_its_team, EACH_FLAVOUR)
{
    rma_team *reversed;
    OK(rma_team_split(job.world, 0, -job.rank, &reversed));
    window w = window_open_on(reversed, job.flavour, WORD, 0);
    rma_team_free(reversed);
    EQUAL(rma_team_rank(rma_win_team(w.win)), job.size - 1 - job.rank);
    word_put(&w, job.rank, 0, 1 + (uint64_t)job.rank);
    OK(rma_fence(w.win));
    EQUAL(w.words[0], job.size - job.rank);
    window_close(&w);
}

CASE(if_one_rank_s_collective_call_differs_all_get_an_error, ONCE)
{
    NEEDS(job.size > 1);
    uint64_t mine[2] = {0}, *all = zeroes(2 * WORD * job.size);
    for (int odd = 0; odd < job.size; odd++) {
        FAILS(RMA_ERR_COUNT, rma_allgather(job.world, mine, all, job.rank == odd ? 2 * WORD : WORD));
        FAILS(RMA_ERR_COUNT,
              job.rank == odd ? rma_allgather(job.world, mine, all, WORD) : rma_barrier(job.world));
    }
    EQUAL(sum_over_ranks(1), job.size);
}

/* A rank that notices fails itself, so each trial has a context of its own. The last rank is the odd one. */
CASE(a_collective_call_with_another_op_type_or_length_never_passes, ONCE)
{
    enum { OP, TYPE, LONGER, EMPTY, FAULTS, BYTES = 256 * KIB };
    NEEDS(job.size > 1);
    bool odd = job.rank == job.size - 1;
    char *data = zeroes(2 * BYTES);
    for (int trial = 0; trial < 2 * FAULTS; trial++) {
        rma_context *context;
        rma_team *team;
        int fault = trial % FAULTS;
        note("trial %d", trial);
        OK(rma_context_create(NULL, &context));
        OK(team_like(job.world, context, &team));
        for (int call = 0; trial >= FAULTS && call < 4; call++)
            OK(rma_barrier(team)); /* it has boards then */
        barrier();
        rma_status status = fault >= LONGER ? rma_broadcast(team, data,
                                                            !odd              ? BYTES
                                                            : fault == LONGER ? 2 * BYTES
                                                                              : 0,
                                                            job.size - 1)
                                            : rma_allreduce(team, data, data, 1,
                                                            odd && fault == TYPE ? RMA_INT64 : RMA_UINT64,
                                                            odd && fault == OP ? RMA_MAX : RMA_SUM);
        if (!odd || fault < LONGER) CHECK(status == RMA_ERR_COUNT || status == RMA_ERR_PEER);
        CHECK(sum_over_ranks(status == RMA_ERR_COUNT) > 0);
        rma_team_free(team);
        OK(rma_context_destroy(context));
    }
}

/* The embedder's first team is not the world, and its ranks have made different numbers of windows. */
CASE(an_embedder_makes_teams_in_a_second_context, ONCE)
{
    rma_context *context;
    rma_team *half, *own_half, *all;
    OK(rma_context_create(NULL, &context));
    OK(rma_team_split(job.world, job.rank % 2, 0, &half));
    OK(team_like(half, context, &own_half));
    CHECK(rma_team_context(own_half) == context);
    for (int i = 0; i <= job.rank % 2; i++) window_open_on(own_half, ALLOCATED, WORD, 0);

    OK(team_like(job.world, context, &all));
    window theirs = window_open_on(all, ON_MALLOC, WORD, 0),
           ours = window_open_on(job.world, ON_MALLOC, WORD, 0);
    word_put(&theirs, job.next, 0, 1);
    word_put(&ours, job.next, 0, 2);
    barrier();
    CHECK(theirs.words[0] == 1 && ours.words[0] == 2);
    window_close(&theirs);
    EQUAL(world_rank_of_previous(all, ALLOCATED), job.previous);

    /* The context takes its teams, windows and memory along, and leaves the other one working. */
    void *memory;
    OK(rma_mem_alloc(context, KIB, 0, &memory));
    barrier();
    OK(rma_context_destroy(context));
    barrier();
    EQUAL(word_get(&ours, job.next, 0), 2);
    window_close(&ours);
    rma_team_free(half);
}

CASE(a_second_context_has_a_world_too, ONCE)
{
    rma_context *context;
    rma_team *world;
    OK(rma_context_create(NULL, &context));
    OK(rma_team_world(context, &world));
    CHECK(rma_team_rank(world) == job.rank && rma_team_size(world) == job.size);
    EQUAL(world_rank_of_previous(world, ON_MEM_ALLOC), job.previous);
    rma_team_free(world);
    barrier();
    OK(rma_context_destroy(context));
}

CASE(destroying_a_context_delivers_what_is_buffered, ONCE)
{
    rma_context *context;
    rma_team *team;
    rma_win *win;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    uint64_t counter = 0, one = 1;
    OK(rma_win_create(team, &counter, WORD, &job.options, &win));
    barrier();
    OK(rma_accumulate(win, 0, 0, &one, 1, RMA_UINT64, RMA_SUM));
    if (job.rank == 0) OK(rma_wait_signal(win, 0, RMA_EQ, (uint64_t)job.size, NULL));
    OK(rma_context_destroy(context));
}

static int refuse_to_gather(const void *mine, void *all, size_t bytes, void *argument)
{
    (void)mine, (void)all, (void)bytes, (void)argument;
    return 1;
}

CASE(a_failed_allgather_fails_the_team, ONCE)
{
    NEEDS(job.size > 1);
    rma_team *team = NULL;
    FAILS(RMA_ERR_BOOTSTRAP, rma_team_create(job.context, job.rank, job.size, refuse_to_gather, NULL, &team));
    CHECK(team == NULL);
}

CASE(shared_memory_alone_cannot_span_nodes, ONCE)
{
    NEEDS(!job.one_node);
    rma_context *context;
    rma_team *team = NULL;
    OK(context_with("RMA_TRANSPORT", "shm", &context));
    FAILS(RMA_ERR_TRANSPORT, team_like(job.world, context, &team));
    CHECK(team == NULL && strstr(rma_last_error(), "RMA_TRANSPORT"));
    barrier();
    OK(rma_context_destroy(context));
}

CASE(a_bad_setting_is_named, ONCE)
{
    rma_context *context = NULL;
    FAILS(RMA_ERR_SETTING, context_with("RMA_TRANSPORT", "pigeon", &context));
    CHECK(context == NULL && strstr(rma_last_error(), "RMA_TRANSPORT") && strstr(rma_last_error(), "pigeon"));
}

CASE(the_ranks_of_a_node_see_each_others_words, ONCE)
{
    _Atomic uint64_t *word = NULL;
    OK(rma_team_word(job.world, job.rank, (void *)&word));
    *word = 100 + (uint64_t)job.rank;
    barrier();
    for (int rank = 0; rank < job.size; rank++) {
        bool near = rma_team_node(job.world, rank) == rma_team_node(job.world, job.rank);
        FAILS(near ? RMA_OK : RMA_ERR_NOT_MAPPED, rma_team_word(job.world, rank, (void *)&word));
        if (near) EQUAL(*word, 100 + rank);
    }
    FAILS(RMA_ERR_RANK, rma_team_word(job.world, job.size, (void *)&word));
}
