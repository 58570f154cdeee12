/* Strided, scattered and scaled transfers, against lists of their blocks' offsets. */
#include "harness.h"

#include <complex.h>
#include <string.h>

enum { WORDS = 1 << 15, BLOCKS_MAX = 4096, DIMENSIONS = 4 };

/* One transfer, in both forms. Everything is a multiple of a word. */
typedef struct trial {
    bool is_strided;
    rma_strided box;
    rma_vector list;
    int64_t counts[DIMENSIONS], strides[2][DIMENSIONS], starts[2], offsets[2][BLOCKS_MAX];
} trial;

/* Strides of either sign, with or without gaps. Returns them, or NULL for the short form of a dense side. */
static const int64_t *draw_side(trial *t, int end, uint64_t *state)
{
    bool dense = draw_below(state, 4) == 0;
    int64_t span = t->box.length, *strides = t->strides[end];
    t->starts[end] = draw_below(state, 8) * WORD;
    for (int i = 0; i < t->box.dimensions; i++) {
        strides[i] = span + (dense ? 0 : draw_below(state, 3) * WORD);
        span = strides[i] * t->counts[i];
        if (dense || draw_below(state, 4) || !span) continue;
        t->starts[end] += span - strides[i];
        strides[i] = -strides[i];
    }
    for (int64_t block = 0; block < t->list.count; block++) {
        t->offsets[end][block] = 0;
        for (int64_t i = 0, left = block; i < t->box.dimensions; left /= t->counts[i++])
            t->offsets[end][block] += left % t->counts[i] * strides[i];
    }
    return dense ? NULL : strides;
}

static void draw(trial *t, uint64_t *state, bool may_repeat)
{
    t->is_strided = draw_below(state, 2);
    t->box = (rma_strided){.length = (1 + draw_below(state, draw_below(state, 4) ? 3 : 300)) * WORD,
                           .dimensions = (int)draw_below(state, DIMENSIONS + 1),
                           .counts = t->counts};
    t->list = (rma_vector){t->box.length, 1, t->offsets[0], t->offsets[1]};
    for (int i = 0; i < t->box.dimensions; i++) {
        int64_t most = BLOCKS_MAX * WORD / t->box.length / t->list.count;
        t->counts[i] = 1 + draw_below(state, most > 6 && draw_below(state, 4) ? 6 : most);
        t->list.count *= t->counts[i];
    }
    if (t->box.dimensions && !draw_below(state, 30)) t->list.count = t->counts[t->box.dimensions - 1] = 0;
    t->box.local = draw_side(t, 0, state);
    t->box.remote = draw_side(t, 1, state);
    if (t->is_strided) return;
    if (!t->box.local) t->list.local = NULL;
    for (int64_t i = 0, *offsets = t->offsets[1]; i < t->list.count; i++) {
        int64_t other = draw_below(state, i + 1), moved = offsets[other];
        if (!may_repeat) offsets[other] = offsets[i];
        if (!may_repeat || draw_below(state, 2)) offsets[i] = moved;
    }
}

#define START(call, t, w, local, ...)                                                                 \
    ((t)->is_strided ? rma_##call##_strided(AT(w, job.next, (t)->starts[1]),                          \
                                            (char *)(local) + (t)->starts[0], &(t)->box, __VA_ARGS__) \
                     : rma_##call##_vector(AT(w, job.next, (t)->starts[1]),                           \
                                           (char *)(local) + (t)->starts[0], &(t)->list, __VA_ARGS__))

enum { PUT, GET, ADD, ADD_SCALED, REPLACE, KINDS };

static void model(const trial *t, int kind, uint64_t *local, uint64_t *remote, uint64_t scale)
{
    for (int64_t block = 0; block < t->list.count; block++)
        for (int64_t byte = 0; byte < t->list.length; byte += WORD) {
            uint64_t *here = local + (t->starts[0] + t->offsets[0][block] + byte) / WORD,
                     *there = remote + (t->starts[1] + t->offsets[1][block] + byte) / WORD;
            if (kind == GET)
                *here = *there;
            else
                *there = kind == ADD ? *there + *here : kind == ADD_SCALED ? *there + scale * *here : *here;
        }
}

CASE(random_boxes_and_vectors_agree_with_the_model, EACH_FLAVOUR)
{
    window w = window_open(WORDS * WORD);
    trial *t = zeroes(sizeof *t);
    uint64_t state = seeded(job.rank), *remote = zeroes(w.bytes), *got = zeroes(w.bytes),
             *local = pattern(job.rank, w.bytes), *want = copy_of(local, w.bytes);
    for (int round = 0; round < 20 + rounds(200); round++) {
        int kind = round % KINDS;
        uint64_t scale = draw_word(&state);
        rma_request *made = NULL, **request = draw_below(&state, 2) ? &made : NULL;
        draw(t, &state, kind != PUT);
        note("round %d: strided %d, %d blocks of %d bytes", round, t->is_strided, (int)t->list.count,
             (int)t->list.length);
        model(t, kind, want, remote, scale);
        if (kind == PUT) OK(START(put, t, w, local, request));
        if (kind == GET) OK(START(get, t, w, local, request));
        if (kind >= ADD)
            OK(START(accumulate, t, w, local, RMA_UINT64, kind == REPLACE ? RMA_REPLACE : RMA_SUM,
                     kind == ADD_SCALED ? &scale : NULL, request));
        /* The description is free on return. */
        memset(t, 0x7f, sizeof *t);
        memset(&scale, 0, sizeof scale);
        OK(request ? rma_request_wait(request) : rma_flush_local(w.win, job.next));
        SAME(local, want, w.bytes);
        OK(rma_flush(w.win, job.next));
        if (round % 7) continue;
        OK(rma_get(AT(w, job.next, 0), got, w.bytes));
        OK(rma_flush(w.win, job.next));
        SAME(got, remote, w.bytes);
    }
    window_close(&w);
}

CASE(scaled_updates_from_all_ranks_add_up, EACH_FLAVOUR)
{
    enum { COUNT = 3001, ROUNDS = 5 };
    window w = window_open(COUNT * (int64_t)sizeof(double complex) + WORD);
    double complex *x = zeroes(w.bytes), a = 2 - 3 * I;
    int64_t last = w.bytes - WORD;
    for (int i = 0; i < COUNT; i++) x[i] = i + 0.5 * I;
    for (int round = 0; round < ROUNDS; round++) {
        OK(rma_accumulate_scaled(AT(w, 0, 0), x, COUNT, RMA_COMPLEX_FLOAT64, &a));
        OK(rma_accumulate_scaled(AT(w, 0, last), &(int64_t){7}, 1, RMA_INT64, &(int64_t){-3}));
        OK(rma_flush_local(w.win, 0));
        word_update(&w, 0, last / WORD, 1, RMA_SUM);
    }
    settle(&w);
    for (int i = 0; i < COUNT && job.rank == 0; i++) {
        CHECK(((double complex *)(void *)w.base)[i] == ROUNDS * job.size * a * (i + 0.5 * I));
        CHECK(x[i] == i + 0.5 * I);
    }
    EQUAL(word_get(&w, 0, last / WORD), -20 * ROUNDS * job.size);
    window_close(&w);
}

CASE(a_vector_s_local_offsets_may_be_addresses, EACH_FLAVOUR)
{
    window w = window_open(2 * WORD);
    static uint64_t first = 11;
    uint64_t second = 22;
    int64_t addresses[] = {(intptr_t)&second, (intptr_t)&first};
    OK(rma_put_vector(AT(w, job.next, 0), NULL, &(rma_vector){WORD, 2, addresses, NULL}, NULL));
    settle(&w);
    SAME(w.words, ((uint64_t[]){22, 11}), 2 * WORD);
    window_close(&w);
}

CASE(bad_boxes_and_vectors_are_refused_and_write_nothing, ONCE)
{
    window w = window_open_on(job.world, ON_MALLOC, 8 * WORD, 0);
    const void *data = pattern(1, w.bytes);
    int64_t two = 2, many = INT64_MAX / 2, far[] = {0, w.bytes}, back = -WORD;
    FAILS(RMA_ERR_RANGE, rma_put_vector(AT(w, job.next, 0), data, &(rma_vector){WORD, 2, NULL, far}, NULL));
    FAILS(RMA_ERR_RANGE,
          rma_put_strided(AT(w, job.next, 0), data, &(rma_strided){WORD, 1, &two, NULL, &back}, NULL));
    FAILS(RMA_ERR_COUNT,
          rma_put_strided(AT(w, job.next, 0), data, &(rma_strided){WORD, 1, &many, NULL, NULL}, NULL));
    FAILS(RMA_ERR_COUNT,
          rma_put_strided(AT(w, job.next, 0), data, &(rma_strided){WORD, 1, &back, NULL, NULL}, NULL));
    FAILS(RMA_ERR_LIMIT,
          rma_put_strided(AT(w, job.next, 0), data,
                          &(rma_strided){WORD, RMA_DIMENSIONS_MAX + 1, &two, NULL, NULL}, NULL));
    FAILS(RMA_ERR_ARG, rma_put_vector(AT(w, job.next, 0), data, NULL, NULL));
    FAILS(RMA_ERR_COUNT, rma_accumulate_vector(AT(w, job.next, 0), data, &(rma_vector){12, 1, NULL, NULL},
                                               RMA_DOUBLE, RMA_SUM, NULL, NULL));
    FAILS(RMA_ERR_OP, rma_accumulate_vector(AT(w, job.next, 0), data, &(rma_vector){1, 1, NULL, NULL},
                                            RMA_BYTE, RMA_BOR, data, NULL));
    FAILS(RMA_ERR_TYPE, rma_accumulate_vector(AT(w, job.next, 0), data, &(rma_vector){16, 1, NULL, NULL},
                                              RMA_PAIR_FLOAT64_INT32, RMA_MAXLOC, NULL, NULL));
    settle(&w);
    FILLED(w.base, 0, w.bytes);
    window_close(&w);
}
