/* A seeded mix of operations and epochs, against a sequential model.
 *
 * Every rank follows the same script and keeps a model of all ranks' memory, but issues only its own
 * operations. In each epoch a target's memory is cut into slices. A slice has one origin, which may do
 * anything to it, or many, whose operations commute; so the result does not depend on timing. */
#include "atomics/op_model.h"
#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { BYTES = 192 * 1024, SLICES = 6, STEPS = 5 };

typedef enum style {
    FLUSH,
    FLUSH_ALL,
    STREAM,
    FENCE,
    LOCK_SHARED,
    LOCK_EXCLUSIVE,
    LOCK_ALL,
    POST_START,
    STYLES
} style;

/* From PUT on they write; from ACCUMULATE on they are updates. */
typedef enum verb { GET, PUT, ACCUMULATE, GET_ACCUMULATE, FETCH_OP, COMPARE_SWAP, VERBS } verb;

typedef struct outcome {
    struct outcome *next;
    char *source, *got, *want; /* each of `bytes` */
    int64_t bytes;
    rma_request *request;
} outcome;

typedef struct script {
    uint64_t state;
    window w;
    rma_win *handle; /* the window, or a stream of it */
    char *models;
    outcome *outcomes;
} script;

typedef struct slice {
    int target;
    int64_t offset, count; /* in bytes; in elements */
    rma_type type;
} slice;

typedef struct operation {
    verb verb;
    rma_op op;
    int64_t offset, count, width, stride;
    bool with_request;
} operation;

static void issue(const script *s, const slice *sl, const operation *o, const char *expected, outcome *out)
{
    rma_request **request = o->with_request ? &out->request : NULL;
    int64_t offset = at(&s->w, sl->target, o->offset);
#define CALL(name, ...)                                                           \
    OK(request ? rma_r##name(s->handle, sl->target, offset, __VA_ARGS__, request) \
               : rma_##name(s->handle, sl->target, offset, __VA_ARGS__))
    if (o->stride == o->width) {
        if (o->verb == GET) CALL(get, out->got, out->bytes);
        if (o->verb == PUT) CALL(put, out->source, out->bytes);
        if (o->verb == ACCUMULATE) CALL(accumulate, out->source, o->count, sl->type, o->op);
        if (o->verb == GET_ACCUMULATE) CALL(get_accumulate, out->source, out->got, o->count, sl->type, o->op);
        if (o->verb == FETCH_OP) CALL(fetch_op, out->source, out->got, sl->type, o->op);
        if (o->verb == COMPARE_SWAP) CALL(compare_swap, expected, out->source, out->got, sl->type);
        return;
    }
    rma_layout *vector;
    const rma_layout *element = rma_layout_of(sl->type);
    OK(rma_layout_vector(o->count, 1, o->stride, element, &vector));
    rma_remote target = {sl->target, offset, 1, vector};
    rma_local source = {out->source, o->count, element}, result = {out->got, o->count, element};
    if (o->verb == GET) OK(rma_get_layout(s->handle, &target, &result, request));
    if (o->verb == PUT) OK(rma_put_layout(s->handle, &target, &source, request));
    if (o->verb == ACCUMULATE) OK(rma_accumulate_layout(s->handle, &target, &source, o->op, request));
    if (o->verb == GET_ACCUMULATE)
        OK(rma_get_accumulate_layout(s->handle, &target, &source, &result, o->op, request));
    rma_layout_free(vector);
}

static operation draw_operation(script *s, const slice *sl, verb v, rma_op op)
{
    operation o = {v,
                   v == GET   ? RMA_NO_OP
                   : v == PUT ? RMA_REPLACE
                              : op,
                   .width = (int64_t)model_extent(sl->type)};
    int64_t step = v < FETCH_OP && draw_below(&s->state, 3) == 0 ? 2 + draw_below(&s->state, 2) : 1;
    o.count = v < FETCH_OP ? draw_size(&s->state, (sl->count + step - 1) / step) : 1;
    /* Mostly near the start of the slice, so that operations overlap. */
    o.offset = sl->offset + (draw_size(&s->state, sl->count - (o.count - 1) * step) - 1) * o.width;
    o.stride = step * o.width;
    if (draw_below(&s->state, 4) == 0) {
        o.offset += (o.count - 1) * o.stride;
        o.stride = v < FETCH_OP ? -o.stride : o.stride;
    }
    o.with_request = draw_below(&s->state, 4) == 0;
    return o;
}

static void perform(script *s, int origin, const slice *sl, verb v, rma_op op)
{
    operation o = draw_operation(s, sl, v, op);
    int64_t bytes = o.count * o.width;
    outcome *out = calloc(1, sizeof *out + 3 * (size_t)bytes);
    CHECK(out);
    char *buffers = (char *)(out + 1), expected[MODEL_MAX_EXTENT];
    *out = (outcome){s->outcomes, buffers, buffers + bytes, buffers + 2 * bytes, bytes, NULL};
    s->outcomes = out;
    draw_bytes(&s->state, out->source, bytes);

    char *model = s->models + (int64_t)sl->target * BYTES + o.offset;
    if (v == COMPARE_SWAP) {
        o.op = draw_below(&s->state, 2) ? RMA_REPLACE : RMA_NO_OP;
        memcpy(expected, model, (size_t)o.width);
        expected[o.width - 1] = (char)(expected[o.width - 1] ^ (o.op == RMA_NO_OP));
    }
    bool fetches = origin == job.rank && v != PUT && v != ACCUMULATE;
    for (int64_t i = 0; i < o.count; i++) {
        if (fetches) memcpy(out->want + i * o.width, model + i * o.stride, (size_t)o.width);
        model_apply(o.op, sl->type, model + i * o.stride, out->source + i * o.width);
    }
    if (origin == job.rank) issue(s, sl, &o, expected, out);
}

/* Between two operations goes the weakest call that orders them. */
static void use_alone(script *s, const slice *sl)
{
    static const rma_op ops[] = {RMA_NO_OP, RMA_REPLACE, RMA_SUM, RMA_SUM, RMA_PROD,
                                 RMA_MIN,   RMA_MAX,     RMA_BOR, RMA_BXOR};
    int origin = (int)draw_below(&s->state, job.size);
    verb last = VERBS;
    for (int64_t steps = 1 + draw_below(&s->state, STEPS); steps > 0; steps--) {
        verb v = (verb)draw_below(&s->state, VERBS);
        if (origin == job.rank && last != VERBS) {
            if (v == GET)
                OK(rma_flush(s->handle, sl->target));
            else if (last == GET)
                OK(rma_flush_local(s->handle, sl->target));
            else if (v == PUT || last == PUT)
                OK(rma_order(job.context));
        }
        perform(s, origin, sl, v, ops[draw_below(&s->state, COUNT_OF(ops))]);
        last = v;
    }
}

static void use_target(script *s, int target)
{
    static const rma_type types[] = {RMA_UINT8, RMA_INT16,  RMA_INT32,  RMA_UINT32,
                                     RMA_INT64, RMA_UINT64, RMA_UINT128};
    static const rma_op commuting[] = {RMA_SUM, RMA_BXOR, RMA_MAX};
    int64_t offset = 0;
    for (int i = 0; i < SLICES; i++) {
        slice sl = {target, .type = types[draw_below(&s->state, COUNT_OF(types))]};
        int64_t width = (int64_t)model_extent(sl.type);
        sl.offset = draw_below(&s->state, 4) ? (offset + width - 1) / width * width : offset;
        if (sl.offset + width > BYTES) break;
        sl.count = draw_size(&s->state, (BYTES - sl.offset) / width);
        offset = sl.offset + sl.count * width;
        int64_t use = draw_below(&s->state, 4);
        rma_op op = commuting[draw_below(&s->state, COUNT_OF(commuting))];
        if (use < 2) use_alone(s, &sl);
        for (int origin = 0; use >= 2 && origin < job.size; origin++)
            perform(s, origin, &sl, use == 2 ? GET : ACCUMULATE, op);
    }
}

static void run_epoch(script *s, style how, const int *everyone)
{
    rma_win *win = s->handle = s->w.win;
    bool locks = how == LOCK_SHARED || how == LOCK_EXCLUSIVE;
    if (how == STREAM) OK(rma_win_stream(win, &s->handle));
    if (how == LOCK_ALL) OK(rma_lock_all(win));
    if (how == POST_START) OK(rma_post(win, everyone, job.size, 0));
    if (how == POST_START) OK(rma_start(win, everyone, job.size, 0));
    for (int target = 0; target < job.size; target++) {
        if (locks) OK(rma_lock(win, target, how == LOCK_SHARED ? RMA_LOCK_SHARED : RMA_LOCK_EXCLUSIVE));
        use_target(s, target);
        if (locks) OK(rma_unlock(win, target));
        if (how == FLUSH) OK(rma_flush(win, target));
    }
    if (how == FLUSH_ALL) OK(rma_flush_all(win));
    if (how == STREAM) OK(rma_win_free(s->handle));
    if (how == LOCK_ALL) OK(rma_unlock_all(win));
    if (how == POST_START) OK(rma_complete(win));

    if (how == FENCE) OK(rma_fence(win));
    for (outcome *out; (out = s->outcomes); free(out)) {
        s->outcomes = out->next;
        SAME(out->got, out->want, out->bytes);
        OK(rma_request_wait(&out->request));
    }
    if (how != FENCE) OK(how == POST_START ? rma_post_wait(win) : rma_barrier(job.world));
    SAME(s->w.base, s->models + (int64_t)job.rank * BYTES, BYTES);
    barrier();
}

static void run_script(void)
{
    script s = {seeded(job.flavour), window_open(BYTES), .models = zeroes((int64_t)job.size * BYTES)};
    int *everyone = zeroes(job.size * WORD);
    for (int rank = 0; rank < job.size; rank++) everyone[rank] = rank;
    for (int epoch = 0; epoch < (job.quick ? STYLES : 5 * STYLES); epoch++) {
        style how = (style)(epoch < STYLES ? epoch : draw_below(&s.state, STYLES));
        note("epoch %d of style %d", epoch, how);
        run_epoch(&s, how, everyone);
    }
    window_close(&s.w);
}

/* A failure prints the seed of its script, which --seed then repeats without the soak. */
CASE(mixed_operations_and_epochs_agree_with_a_sequential_model, EACH_FLAVOUR)
{
    uint64_t first = job.seed;
    time_t end = time(NULL) + job.soak_seconds;
    do {
        watchdog_reset();
        run_script();
        scratch_release();
        job.seed++;
    } while (sum_over_ranks(time(NULL) < end));
    if (job.soak_seconds && job.rank == 0)
        printf("seeds %" PRIu64 " to %" PRIu64 " agree\n", first, job.seed - 1);
    job.seed = first;
}
