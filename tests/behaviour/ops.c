/* Every op on every type, through every form of update, against the scalar model. */
#include "atomics/op_model.h"
#include "harness.h"

/* A trial's elements, in order, go through a bulk update, a bulk fetch, single updates and single fetches. */
enum { BULK = 37, SINGLES = 4, FETCHED = BULK + SINGLES, ELEMENTS = 2 * FETCHED };
enum { OPS = MODEL_LAST_OP + 1, TRIALS = (MODEL_LAST_TYPE + 1) * OPS * 2, UNTOUCHED = 0x5a };

typedef struct trial {
    rma_type type;
    rma_op op;
    int64_t offset, extent;
} trial;

/* One trial with aligned elements and one without, for each defined pair. Returns the bytes in all. */
static int64_t plan_trials(trial *trials, int *count)
{
    int64_t end = 0;
    for (int i = MODEL_FIRST_TYPE * OPS * 2; i < TRIALS; i++) {
        trial t = {(rma_type)(i / 2 / OPS), (rma_op)(i / 2 % OPS), end + (i % 2 ? 1 + i % 7 : 0), 0};
        EQUAL(rma_op_defined(t.op, t.type), model_defined(t.op, t.type));
        if (!model_defined(t.op, t.type)) continue;
        t.extent = (int64_t)model_extent(t.type);
        end = (t.offset + ELEMENTS * t.extent + 64) / 64 * 64;
        trials[(*count)++] = t;
    }
    return end;
}

static char *draw_elements(const trial *trials, int count, int64_t bytes, int64_t key, int padding)
{
    char *memory = memset(zeroes(bytes), padding, (size_t)bytes);
    uint64_t state = seeded(key);
    for (const trial *t = trials; t < trials + count; t++)
        for (int i = 0; i < ELEMENTS; i++) model_value(&state, t->type, memory + t->offset + i * t->extent);
    return memory;
}

static void check_element(rma_type type, const char *got, const char *want)
{
    if (!model_equal(type, got, want)) SAME(got, want, (int64_t)model_extent(type));
    for (size_t byte = 0; byte < model_extent(type); byte++)
        if (model_is_padding(type, byte)) EQUAL(got[byte], UNTOUCHED);
}

static void issue(const window *w, const trial *t, const char *operands, char *fetched)
{
    int64_t o = t->offset;
    OK(rma_get_accumulate(AT(*w, job.next, o), operands + o, fetched + o, BULK, t->type, t->op));
    o += BULK * t->extent;
    for (int i = 0; i < SINGLES; i++, o += t->extent)
        OK(rma_fetch_op(AT(*w, job.next, o), operands + o, fetched + o, t->type, t->op));
    for (int i = 0; i < SINGLES; i++, o += t->extent)
        OK(rma_accumulate(AT(*w, job.next, o), operands + o, 1, t->type, t->op));
    OK(rma_accumulate(AT(*w, job.next, o), operands + o, BULK, t->type, t->op));
}

/* All ranks use the same numbers, so each knows what to expect as an origin and as a target. */
CASE(every_op_on_every_type_agrees_with_the_model, EACH_FLAVOUR)
{
    trial *trials = zeroes(TRIALS * (int64_t)sizeof *trials);
    int count = 0;
    window w = window_open(plan_trials(trials, &count));
    char *before = draw_elements(trials, count, w.bytes, job.flavour, UNTOUCHED);
    char *operands = draw_elements(trials, count, w.bytes, FLAVOURS + job.flavour, 0);
    char *fetched = memset(zeroes(w.bytes), UNTOUCHED, (size_t)w.bytes);
    memcpy(w.base, before, (size_t)w.bytes);
    settle(&w);
    for (const trial *t = trials; t < trials + count; t++) issue(&w, t, operands, fetched);
    settle(&w);
    int64_t end = 0;
    for (const trial *t = trials; t < trials + count; t++) {
        note("%s on %s at %ld", rma_op_name(t->op), rma_type_name(t->type), t->offset);
        FILLED(w.base + end, UNTOUCHED, t->offset - end);
        end = t->offset;
        for (int i = 0; i < ELEMENTS; i++, end += t->extent) {
            if (i < FETCHED) check_element(t->type, fetched + end, before + end);
            model_apply(t->op, t->type, before + end, operands + end);
            check_element(t->type, w.base + end, before + end);
        }
        FILLED(fetched + t->offset + FETCHED * t->extent, UNTOUCHED, FETCHED * t->extent);
    }
    window_close(&w);
}

CASE(a_local_reduction_agrees_with_the_model, ONCE)
{
    trial *trials = zeroes(TRIALS * (int64_t)sizeof *trials);
    int count = 0;
    int64_t bytes = plan_trials(trials, &count);
    char *want = draw_elements(trials, count, bytes, 0, UNTOUCHED), *got = copy_of(want, bytes);
    const char *operands = draw_elements(trials, count, bytes, 1, 0);
    for (const trial *t = trials; t < trials + count; t++) {
        note("%s on %s", rma_op_name(t->op), rma_type_name(t->type));
        OK(rma_reduce_local(got + t->offset, operands + t->offset, ELEMENTS, t->type, t->op));
        for (int64_t o = t->offset; o < t->offset + ELEMENTS * t->extent; o += t->extent) {
            model_apply(t->op, t->type, want + o, operands + o);
            check_element(t->type, got + o, want + o);
        }
    }
}

/* Three swaps in a row: one that expects a value a bit away, one that succeeds, and one that is late. */
static void swap_thrice(const window *w, rma_type type, int64_t offset, uint64_t *state)
{
    char first[MODEL_MAX_EXTENT] = {0}, second[MODEL_MAX_EXTENT] = {0}, operand[MODEL_MAX_EXTENT];
    char old[4][MODEL_MAX_EXTENT];
    memset(old, UNTOUCHED, sizeof old);
    model_value(state, type, first);
    do model_value(state, type, second);
    while (model_equal(type, first, second));
    OK(rma_accumulate(AT(*w, job.next, offset), first, 1, type, RMA_REPLACE));

    memcpy(operand, first, sizeof operand);
    operand[draw_below(state, 2) ? model_shape_of(type).offset : 0] ^= 1;
    OK(rma_compare_swap(AT(*w, job.next, offset), operand, second, old[0], type));
    for (size_t byte = 0; byte < model_extent(type); byte++)
        operand[byte] = (char)(model_is_padding(type, byte) ? -1 : first[byte]);
    OK(rma_compare_swap(AT(*w, job.next, offset), operand, second, old[1], type));
    memset(operand, 0, sizeof operand); /* it was copied at once */
    OK(rma_compare_swap(AT(*w, job.next, offset), first, first, old[2], type));
    OK(rma_fetch_op(AT(*w, job.next, offset), NULL, old[3], type, RMA_NO_OP));
    OK(rma_flush_local(w->win, job.next));
    for (int i = 0; i < 4; i++) check_element(type, old[i], i < 2 ? first : second);
}

CASE(compare_and_swap_works_on_every_type, EACH_FLAVOUR)
{
    window w = window_open(4 * (int64_t)MODEL_MAX_EXTENT);
    uint64_t state = seeded(job.rank);
    for (int type = MODEL_FIRST_TYPE; type <= MODEL_LAST_TYPE; type++) {
        for (int i = 0; i < (job.quick ? 2 : 4) && model_defined(RMA_REPLACE, (rma_type)type); i++) {
            note("%s, trial %d", rma_type_name((rma_type)type), i);
            swap_thrice(&w, (rma_type)type, i % 2 ? 2 * MODEL_MAX_EXTENT - 1 : 0, &state);
        }
    }
    window_close(&w);
}

CASE(a_fetch_may_overwrite_its_own_operand, EACH_FLAVOUR)
{
    enum { PITCH = 2 * MODEL_MAX_EXTENT, PLACES = 2 * (MODEL_LAST_TYPE + 1) };
    window w = window_open(PLACES * (int64_t)PITCH);
    char *first = zeroes(w.bytes), *second = zeroes(w.bytes), *buffers = zeroes(w.bytes);
    uint64_t state = seeded(0);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 2 * (int64_t)MODEL_FIRST_TYPE; i < PLACES; i++) {
            rma_type type = (rma_type)(i / 2);
            int64_t o = i * PITCH + i % 2;
            if (!model_defined(RMA_REPLACE, type)) continue;
            note("%s at %ld", rma_type_name(type), o);
            if (pass == 0) {
                model_value(&state, type, first + o);
                model_value(&state, type, second + o);
                memcpy(buffers + o, second + o, model_extent(type));
                OK(rma_accumulate(AT(w, job.next, o), first + o, 1, type, RMA_REPLACE));
                OK(rma_fetch_op(AT(w, job.next, o), buffers + o, buffers + o, type, RMA_REPLACE));
            } else {
                CHECK(model_equal(type, buffers + o, first + o));
                CHECK(model_equal(type, w.base + o, second + o));
            }
        }
        settle(&w);
    }
    window_close(&w);
}

CASE(compare_and_swap_compares_bits_not_values, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    double zero = 0, minus_zero = -0.0, nan = NAN, one = 1, old[4];
    OK(rma_compare_swap(AT(w, job.next, 0), &minus_zero, &one, &old[0], RMA_DOUBLE));
    OK(rma_compare_swap(AT(w, job.next, 0), &zero, &nan, &old[1], RMA_DOUBLE));
    OK(rma_compare_swap(AT(w, job.next, 0), &nan, &one, &old[2], RMA_DOUBLE));
    settle(&w);
    CHECK(old[0] == 0 && old[1] == 0 && isnan(old[2]));
    SAME(w.base, &one, WORD);
    window_close(&w);
}

CASE(an_op_that_a_type_lacks_is_refused, EACH_FLAVOUR)
{
    window w = window_open(2 * (int64_t)MODEL_MAX_EXTENT);
    char *operands = pattern(0, w.bytes), *result = zeroes(w.bytes);
    for (int i = MODEL_FIRST_TYPE * OPS; i < (MODEL_LAST_TYPE + 1) * OPS; i++) {
        rma_type type = (rma_type)(i / OPS);
        rma_op op = (rma_op)(i % OPS);
        if (model_defined(op, type)) continue;
        note("%s on %s", rma_op_name(op), rma_type_name(type));
        FAILS(RMA_ERR_OP, rma_accumulate(AT(w, job.next, 0), operands, 2, type, op));
        FAILS(RMA_ERR_OP, rma_get_accumulate(AT(w, job.next, 0), operands, result, 2, type, op));
        FAILS(RMA_ERR_OP, rma_fetch_op(AT(w, job.next, 0), operands, result, type, op));
        FAILS(RMA_ERR_OP, rma_reduce_local(result, operands, 2, type, op));
    }
    settle(&w);
    FILLED(w.base, 0, w.bytes);
    FILLED(result, 0, w.bytes);
    window_close(&w);
}
