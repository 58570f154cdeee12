/* Any layout against any layout, compared with naive type maps. */
#include "sides.h"

/* One operation on the next rank, whose memory `model` follows. */
static void one_transfer(const window *w, char *model, uint64_t *state, verb v)
{
    rma_type type = v <= GET && draw_below(state, 2)
                        ? RMA_TYPE_MIXED
                        : update_types[draw_below(state, COUNT_OF(update_types))];
    rma_op op = v <= GET ? RMA_REPLACE : draw_op(state, type);
    side target = draw_side(state, type, v != GET, 0, INT64_MAX);
    side source = draw_side(state, type, false, 0, target.bytes);
    int64_t moved = v == GET || (v == GET_ACCUMULATE && op == RMA_NO_OP) ? target.bytes : source.bytes;
    side result = draw_side(state, type, true, moved, INT64_MAX);

    /* Often hard against an end of the window, where only the true bounds are inside. */
    int64_t room = w->bytes - target.span, edge = draw_below(state, 4);
    int64_t place = edge < 2 ? edge * room : draw_below(state, room + 1) & -(edge == 2 ? 16 : 1);
    char *from = pattern(draw_below(state, INT32_MAX), source.span), *to = zeroes(result.span);
    char *want = zeroes(result.span), *image = zeroes(target.span);
    rma_remote remote = {job.next, at(w, job.next, place - target.low), target.repeats, target.map.layout};
    rma_local in = local_in(&source, from), out = local_in(&result, to);
    rma_request *request = NULL, **maybe = draw_below(state, 2) ? &request : NULL;
    if (v == PUT) OK(rma_put_layout(w->win, &remote, &in, maybe));
    if (v == GET) OK(rma_get_layout(w->win, &remote, &out, maybe));
    if (v == ACCUMULATE) OK(rma_accumulate_layout(w->win, &remote, &in, op, maybe));
    if (v == GET_ACCUMULATE) OK(rma_get_accumulate_layout(w->win, &remote, &in, &out, op, maybe));

    if (v == GET || v == GET_ACCUMULATE) copy_stream(&result, want, &target, model + place, moved);
    if (v == PUT) copy_stream(&target, model + place, &source, from, moved);
    int64_t size = v <= GET ? 0 : rma_layout_bounds(rma_layout_of(type)).size;
    for (int64_t i = 0; size && i < source.bytes; i += size)
        model_apply(op, type, model + place + target.offsets[i], from + source.offsets[i]);
    /* The operation may still be using these layouts. */
    side_free(&target);
    side_free(&source);
    side_free(&result);

    OK(maybe ? rma_request_wait(maybe) : rma_flush_local(w->win, job.next));
    SAME(to, want, result.span);
    memset(from, 0, (size_t)source.span);
    OK(rma_flush(w->win, job.next));
    OK(rma_get(AT(*w, job.next, place), image, target.span));
    OK(rma_flush(w->win, job.next));
    SAME(image, model + place, target.span);
}

CASE(random_nested_layouts_agree_with_their_type_maps, EACH_FLAVOUR)
{
    window w = window_open(SPAN_MAX);
    char *model = pattern(0, w.bytes), *image = zeroes(w.bytes);
    memcpy(w.base, model, (size_t)w.bytes);
    settle(&w);
    uint64_t state = seeded(job.rank * FLAVOURS + (int)job.flavour);
    for (int round = 0; round < rounds(120); round++) {
        note("round %d", round);
        one_transfer(&w, model, &state, (verb)(round % VERBS));
    }
    OK(rma_get(AT(w, job.next, 0), image, w.bytes));
    settle(&w);
    SAME(image, model, w.bytes);
    window_close(&w);
}

/* A layout of `count` elements among the first `cells`, and in `named` the cell of each. */
static rma_layout *draw_repeating(uint64_t *state, rma_type type, int64_t cells, int64_t count,
                                  int64_t *named)
{
    const rma_layout *one = rma_layout_of(type);
    int64_t extent = rma_layout_bounds(one).extent, length = INT64_C(1) << draw_below(state, 3);
    int64_t *places = zeroes(count * WORD), stride = draw_below(state, length);
    bool strided = draw_below(state, 3) == 0 && count / length * stride + length <= cells;
    for (int64_t block = 0; block < count / length; block++) {
        int64_t first = strided ? block * stride : draw_below(state, cells - length + 1);
        places[block] = first * extent;
        for (int64_t i = 0; i < length; i++) named[block * length + i] = first + i;
    }
    rma_layout *layout;
    OK(rma_layout_indexed_block(count / length, length, places, one, &layout));
    return layout;
}

CASE(an_update_applies_each_repeat_of_an_element_in_order, EACH_FLAVOUR)
{
    enum { CELLS = 200, COUNT_MAX = 3000 };
    window w = window_open((int64_t)CELLS * 16);
    char *model = pattern(0, w.bytes), *image = zeroes(w.bytes);
    int64_t *named = zeroes((int64_t)COUNT_MAX * WORD);
    memcpy(w.base, model, (size_t)w.bytes);
    settle(&w);
    uint64_t state = seeded(job.rank * FLAVOURS + (int)job.flavour);
    for (int round = 0; round < rounds(60); round++) {
        note("round %d", round);
        rma_type type = update_types[draw_below(&state, COUNT_OF(update_types))];
        rma_op op = round % 3 || !model_defined(RMA_SUM, type) ? draw_op(&state, type) : RMA_SUM;
        int64_t count = 4 * (1 + draw_below(&state, round % 4 ? 40 : COUNT_MAX / 4));
        int64_t extent = rma_layout_bounds(rma_layout_of(type)).extent;
        rma_layout *layout = draw_repeating(&state, type, CELLS, count, named);
        char *from = pattern(round, count * extent), *got = zeroes(count * extent),
             *want = zeroes(count * extent);
        rma_remote remote = {job.next, at(&w, job.next, 0), 1, layout};
        rma_local in = {from, count, rma_layout_of(type)}, out = {got, count, rma_layout_of(type)};
        bool fetches = op == RMA_NO_OP || draw_below(&state, 2);
        OK(fetches ? rma_get_accumulate_layout(w.win, &remote, &in, &out, op, NULL)
                   : rma_accumulate_layout(w.win, &remote, &in, op, NULL));
        rma_layout_free(layout);
        for (int64_t i = 0; i < count; i++) {
            if (fetches) model_apply(RMA_REPLACE, type, want + i * extent, model + named[i] * extent);
            model_apply(op, type, model + named[i] * extent, from + i * extent);
        }
        OK(rma_flush(w.win, job.next));
        OK(rma_get(AT(w, job.next, 0), image, w.bytes));
        OK(rma_flush(w.win, job.next));
        SAME(got, want, count * extent);
        SAME(image, model, w.bytes);
    }
    window_close(&w);
}

/* Puts, adds, adds and fetches, then gets, with `cells` as the type map of a layout of doubles. */
static void move_cells(const window *w, rma_layout *layout, const int64_t *cells, int64_t count)
{
    const rma_layout *real = rma_layout_of(RMA_DOUBLE);
    double *dense = zeroes(count * WORD), *fetched = zeroes(count * WORD), *twice = zeroes(count * WORD);
    double *want = zeroes(w->bytes), *spread = zeroes(w->bytes), *got = zeroes(w->bytes);
    for (int64_t i = 0; i < count; i++) {
        spread[cells[i]] = dense[i] = (double)i + 0.5;
        twice[i] = 2 * dense[i];
        want[cells[i]] = 3 * dense[i];
    }
    memset(w->base, 0, (size_t)w->bytes);
    settle(w);
    rma_remote remote = {job.next, at(w, job.next, 0), 1, layout};
    rma_local packed = {dense, count, real}, laid_out = {spread, 1, layout};
    OK(rma_put_layout(w->win, &remote, &packed, NULL));
    OK(rma_flush(w->win, job.next));
    OK(rma_accumulate_layout(w->win, &remote, &laid_out, RMA_SUM, NULL));
    OK(rma_get_accumulate_layout(w->win, &remote, &packed, &(rma_local){fetched, count, real}, RMA_SUM,
                                 NULL));
    OK(rma_flush(w->win, job.next));
    OK(rma_get_layout(w->win, &remote, &(rma_local){got, 1, layout}, NULL));
    rma_layout_free(layout);
    settle(w);
    SAME(fetched, twice, count * WORD);
    SAME(got, want, w->bytes);
    SAME(w->base, want, w->bytes);
}

/* Its description alone is larger than a message, and than the smallest window of flow control. */
CASE(a_long_irregular_layout_travels_whole, EACH_FLAVOUR)
{
    int64_t blocks = rounds(40000), count = 0, cell = 0;
    int64_t *lengths = zeroes(blocks * WORD), *displacements = zeroes(blocks * WORD),
            *cells = zeroes(2 * blocks * WORD);
    uint64_t state = seeded(0);
    for (int64_t i = 0; i < blocks; i++) {
        cell += 1 + draw_below(&state, 2);
        displacements[i] = cell * WORD;
        lengths[i] = 1 + draw_below(&state, 2);
        for (int64_t j = 0; j < lengths[i]; j++) cells[count++] = cell++;
    }
    rma_layout *layout;
    OK(rma_layout_indexed(blocks, lengths, displacements, rma_layout_of(RMA_DOUBLE), &layout));
    window w = window_open(cell * WORD);
    move_cells(&w, layout, cells, count);
    window_close(&w);
}

CASE(a_layout_grown_by_appending_travels_whole, EACH_FLAVOUR)
{
    int64_t blocks = rounds(10000), count = 0, *cells = zeroes(3 * blocks * WORD);
    const rma_layout *real = rma_layout_of(RMA_DOUBLE);
    rma_layout *layout;
    OK(rma_layout_contiguous(0, real, &layout));
    for (int64_t i = 0; i < blocks; i++) {
        rma_layout *shorter = layout;
        OK(rma_layout_struct(2, (int64_t[]){1, 1 + i % 3}, (int64_t[]){0, 4 * i * WORD},
                             (const rma_layout *[]){shorter, real}, &layout));
        rma_layout_free(shorter);
        for (int64_t j = 0; j <= i % 3; j++) cells[count++] = 4 * i + j;
    }
    window w = window_open(4 * blocks * WORD);
    move_cells(&w, layout, cells, count);
    window_close(&w);
}

/* From single elements to rows large enough to be sent directly, one by one. */
CASE(patches_of_a_matrix_move_with_rows_of_any_length, EACH_FLAVOUR)
{
    static const int64_t widths[] = {1, 30, 1000, 9000};
    window w = window_open(job.quick ? 400 * KIB : MIB);
    int64_t *cells = zeroes(w.bytes);
    for (int i = 0; i < COUNT_OF(widths); i++) {
        int64_t sizes[] = {w.bytes / WORD / (widths[i] + 3), widths[i] + 3};
        int64_t subsizes[] = {sizes[0] - 2, widths[i]}, starts[] = {1, 2}, count = 0;
        for (int64_t y = 0; y < subsizes[0]; y++)
            for (int64_t x = 0; x < subsizes[1]; x++)
                cells[count++] = (starts[0] + y) * sizes[1] + starts[1] + x;
        rma_layout *layout;
        OK(rma_layout_subarray(2, sizes, subsizes, starts, RMA_ORDER_C, rma_layout_of(RMA_DOUBLE), &layout));
        note("rows of %ld", widths[i]);
        move_cells(&w, layout, cells, count);
    }
    window_close(&w);
}

/* One row of a matrix is contiguous, but starts at its true lower bound, not at its lower bound of 0. */
CASE(a_contiguous_subarray_lands_at_its_true_lower_bound, EACH_FLAVOUR)
{
    static const int64_t sizes[] = {4, 4}, subsizes[] = {4, 1}, starts[] = {0, 2}, cells[] = {8, 9, 10, 11};
    rma_layout *layout;
    OK(rma_layout_subarray(2, sizes, subsizes, starts, RMA_ORDER_FORTRAN, rma_layout_of(RMA_DOUBLE),
                           &layout));
    rma_bounds bounds = rma_layout_bounds(layout);
    CHECK(bounds.lb == 0 && bounds.extent == 16 * WORD && bounds.true_lb == 8 * WORD &&
          bounds.true_extent == 4 * WORD);
    EQUAL(rma_layout_type(layout), RMA_DOUBLE);
    window w = window_open(12 * WORD);
    move_cells(&w, layout, cells, COUNT_OF(cells));
    window_close(&w);
}
