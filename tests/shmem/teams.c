/* Splitting teams, numbering their PEs, and contexts on them. */
#include "suite.h"

static void a_reversed_team_numbers_its_contexts(int *word)
{
    shmem_team_t reversed, evens, found;
    shmem_team_config_t config = {3};
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, &config, SHMEM_TEAM_NUM_CONTEXTS,
                                   &reversed) == 0);
    config.num_contexts = 0;
    CHECK(shmem_team_get_config(reversed, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 3);
    CHECK(shmem_team_my_pe(reversed) == pes - 1 - me && shmem_team_n_pes(reversed) == pes);
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(reversed, 0, &ctx) == 0 && shmem_ctx_get_team(ctx, &found) == 0 &&
          found == reversed);
    shmem_p(ctx, word, me + 1, me);
    CHECK(shmem_team_split_strided(reversed, 0, 2, (pes + 1) / 2, NULL, 0, &evens) == 0);
    shmem_team_destroy(reversed); /* which completes and destroys its context */
    shmem_barrier_all();
    CHECK(*word == pes - me);

    CHECK((evens != SHMEM_TEAM_INVALID) == ((pes - 1 - me) % 2 == 0));
    for (int pe = 0; evens && pe < pes; pe++) {
        int back = pes - 1 - pe;
        CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, evens) == (back % 2 ? -1 : back / 2));
        CHECK(shmem_team_translate_pe(evens, pe, SHMEM_TEAM_WORLD) == (2 * pe < pes ? back - pe : -1));
    }
    shmem_team_destroy(evens);
}

static void a_grid_has_rows_and_columns(int *words)
{
    for (int width = 1; width <= pes + 1; width++) {
        shmem_team_t row, column;
        CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, width, NULL, 0, &row, NULL, 0, &column) == 0);
        CHECK(shmem_team_my_pe(row) == me % width && shmem_team_my_pe(column) == me / width);
        *words = me;
        shmem_sum_reduce(row, words + 1, words, 1);
        shmem_sum_reduce(column, words + 2, words, 1);
        for (int pe = 0; pe < pes; pe++) {
            if (pe / width == me / width) words[1] -= pe;
            if (pe % width == me % width) words[2] -= pe;
        }
        CHECK(words[1] == 0 && words[2] == 0);
        shmem_team_destroy(row);
        shmem_team_destroy(column);
    }
}

static void the_shared_team_maps_its_heaps(void)
{
    int *word = shmem_malloc(sizeof *word);
    for (int pe = 0; pe < pes; pe++) {
        int member = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
        CHECK((member >= 0) == (shmem_ptr(word, pe) != NULL));
        CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, word, member) == shmem_ptr(word, pe));
    }
    *word = 1;
    shmem_sum_reduce(SHMEM_TEAM_SHARED, word, word, 1);
    CHECK(*word == shmem_team_n_pes(SHMEM_TEAM_SHARED));
    shmem_free(word);
}

static void bad_splits_fail_everywhere(void)
{
    const int triplets[][3] = {{0, 1, 0}, {-1, 1, 1}, {pes, 1, 1},    {0, 1, pes + 1},
                               {0, 0, 2}, {0, -1, 2}, {0, 1 << 30, 5}};
    shmem_team_t team, other;
    for (size_t i = 0; i < sizeof triplets / sizeof *triplets; i++) {
        const int *bad = triplets[i];
        CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, bad[0], bad[1], bad[2], NULL, 0, &team) != 0 &&
              !team);
    }
    long mask = me == 0 ? SHMEM_TEAM_NUM_CONTEXTS : 0; /* without a configuration, on one PE only */
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &team, NULL, mask, &other) != 0 && !team &&
          !other);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 0, NULL, 0, &team, NULL, 0, &other) != 0);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_INVALID, 0, 1, 1, NULL, 0, &team) != 0);
    CHECK(shmem_team_my_pe(SHMEM_TEAM_INVALID) == -1 && shmem_team_n_pes(SHMEM_TEAM_INVALID) == -1);
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
    CHECK(shmem_ctx_get_team(ctx, &team) != 0 && team == SHMEM_TEAM_INVALID);
}

void test_teams(void *area)
{
    a_reversed_team_numbers_its_contexts(area);
    a_grid_has_rows_and_columns(area);
    the_shared_team_maps_its_heaps();
    bad_splits_fail_everywhere();
}
