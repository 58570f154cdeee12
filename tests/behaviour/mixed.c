/* A seeded mix of operations, types, layouts and epochs, against a sequential model.
 *
 * Every rank follows the same script and keeps a model of all ranks' memory, but issues only its own
 * operations. In each epoch a target's memory is cut into slices. A slice has one origin, which may do
 * anything to it, or many, whose operations commute; so the result does not depend on timing. */
#include "atomics/op_model.h"
#include "datatype/random_layout.h"
#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* A target's memory: integers, which are sliced anew in each epoch, zones that keep one of the other types
 * throughout a script, and two counters. */
enum { INTEGER_BYTES = 192 * 1024, ZONES = 2, ZONE_BYTES = 24 * 1024, SLICES = 4, STEPS = 5 };
enum { BULK_BYTES = 80 * 1024 };
enum { TICKETS = INTEGER_BYTES + ZONES * ZONE_BYTES, SIGNALS = TICKETS + 8, BYTES = SIGNALS + 8 };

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
    char *source, *got, *want;
    int64_t bytes; /* of `got` and of `want` */
    rma_request *request;
} outcome;

typedef struct slice {
    int target;
    int64_t offset, count; /* in bytes; in elements */
    rma_type type;
    bool bulk; /* for plain copies of most of it, since only such go by RDMA or cross-memory attach */
} slice;

typedef struct script {
    uint64_t state;
    window w;
    rma_win *handle; /* the window, or a stream of it */
    char *models;
    rma_type zones[ZONES];
    outcome *outcomes;
    uint64_t *tickets;    /* that this rank has drawn in the epoch, by target */
    uint64_t all_tickets; /* the sum of everyone's */
} script;

/* Where the elements of one side of an operation lie, from the lowest of them. */
typedef struct shape {
    int64_t count, width, stride;
    int64_t origin, span;
    const random_layout *nested; /* if not NULL, it replaces the stride */
} shape;

typedef struct operation {
    verb verb;
    rma_op op;
    int64_t offset;
    shape target, source, result;
    bool with_request, with_signal;
} operation;

static int64_t place_of(const shape *side, int64_t index)
{
    return side->origin + (side->nested ? side->nested->elements[index].offset : index * side->stride);
}

static bool is_array(const shape *side)
{
    return !side->nested && side->stride == side->width;
}

/* The caller frees it. */
static rma_layout *layout_of(const shape *side, rma_type type)
{
    rma_layout *made;
    OK(side->nested ? rma_layout_contiguous(1, side->nested->layout, &made)
                    : rma_layout_vector(side->count, 1, side->stride, rma_layout_of(type), &made));
    return made;
}

static void issue_with_layouts(const script *s, const slice *sl, const operation *o, outcome *out,
                               rma_request **request)
{
    rma_layout *layouts[] = {layout_of(&o->target, sl->type), layout_of(&o->source, sl->type),
                             layout_of(&o->result, sl->type)};
    rma_remote target = {sl->target, at(&s->w, sl->target, o->offset + o->target.origin), 1, layouts[0]};
    rma_local source = {out->source + o->source.origin, 1, layouts[1]};
    rma_local result = {out->got + o->result.origin, 1, layouts[2]};
    if (o->verb == GET) OK(rma_get_layout(s->handle, &target, &result, request));
    if (o->verb == PUT) OK(rma_put_layout(s->handle, &target, &source, request));
    if (o->verb == ACCUMULATE) OK(rma_accumulate_layout(s->handle, &target, &source, o->op, request));
    if (o->verb == GET_ACCUMULATE)
        OK(rma_get_accumulate_layout(s->handle, &target, &source, &result, o->op, request));
    for (int i = 0; i < COUNT_OF(layouts); i++) rma_layout_free(layouts[i]);
}

static void issue(const script *s, const slice *sl, const operation *o, const char *expected, outcome *out)
{
    rma_request **request = o->with_request ? &out->request : NULL;
    int64_t offset = at(&s->w, sl->target, o->offset), count = o->target.count;
#define CALL(name, ...)                                                           \
    OK(request ? rma_r##name(s->handle, sl->target, offset, __VA_ARGS__, request) \
               : rma_##name(s->handle, sl->target, offset, __VA_ARGS__))
    if (!is_array(&o->target) || !is_array(&o->source) || !is_array(&o->result)) {
        issue_with_layouts(s, sl, o, out, request);
    } else if (o->with_signal) {
        OK(rma_put_notify(s->handle, sl->target, offset, out->source, o->source.span, s->handle,
                          at(&s->w, sl->target, SIGNALS), 1, RMA_SUM));
    } else {
        if (o->verb == GET) CALL(get, out->got, o->result.span);
        if (o->verb == PUT) CALL(put, out->source, o->source.span);
        if (o->verb == ACCUMULATE) CALL(accumulate, out->source, count, sl->type, o->op);
        if (o->verb == GET_ACCUMULATE) CALL(get_accumulate, out->source, out->got, count, sl->type, o->op);
        if (o->verb == FETCH_OP) CALL(fetch_op, out->source, out->got, sl->type, o->op);
        if (o->verb == COMPARE_SWAP) CALL(compare_swap, expected, out->source, out->got, sl->type);
    }
}

static bool one_in(script *s, int64_t chances)
{
    return draw_below(&s->state, chances) == 0;
}

/* Every `step`th element, forwards or, if it may, backwards. */
static shape draw_strided(script *s, int64_t count, int64_t width, int64_t step, bool may_reverse)
{
    int64_t last = (count - 1) * step * width;
    bool reversed = may_reverse && one_in(s, 6);
    return (shape){count,        width, reversed ? -step * width : step * width, reversed ? last : 0,
                   last + width, NULL};
}

/* Does nothing unless the layout has elements, and they can coincide with the slice's. */
static void take_nested(const random_layout *nested, const slice *sl, shape *side)
{
    int64_t width = side->width, span = (nested->bounds.true_extent + width - 1) / width * width;
    for (int64_t i = 0; i < nested->count; i++)
        if ((nested->elements[i].offset - nested->bounds.true_lb) % width) return;
    if (nested->count > 0 && span <= sl->count * width)
        *side = (shape){nested->count, width, 0, -nested->bounds.true_lb, span, nested};
}

static shape draw_local(script *s, const shape *target, bool single)
{
    if (target->nested && one_in(s, 3)) return *target;
    return draw_strided(s, target->count, target->width, !single && one_in(s, 6) ? 2 : 1, !single);
}

static operation draw_operation(script *s, const slice *sl, verb v, const random_layout *nested)
{
    bool single = v >= FETCH_OP;
    int64_t width = (int64_t)model_extent(sl->type);
    if (sl->bulk && v <= PUT) {
        int64_t skipped = draw_below(&s->state, sl->count / 2);
        shape array = draw_strided(s, sl->count - skipped, width, 1, false);
        return (operation){v, .offset = sl->offset + skipped * width, array, array, array, one_in(s, 4)};
    }
    int64_t step = !single && one_in(s, 4) ? 2 + draw_below(&s->state, 2) : 1;
    int64_t count = single ? 1 : draw_size(&s->state, (sl->count + step - 1) / step);
    operation o = {.verb = v, .target = draw_strided(s, count, width, step, !single)};
    if (nested->layout) take_nested(nested, sl, &o.target);
    /* Mostly near the start of the slice, so that operations overlap. */
    o.offset = sl->offset + (draw_size(&s->state, sl->count - o.target.span / width + 1) - 1) * width;
    o.source = draw_local(s, &o.target, single);
    o.result = draw_local(s, &o.target, single);
    o.with_request = one_in(s, 4);
    o.with_signal =
        v == PUT && is_array(&o.target) && is_array(&o.source) && is_array(&o.result) && one_in(s, 3);
    return o;
}

static bool is_integer(rma_type type)
{
    return model_defined(RMA_BXOR, type);
}

/* Integers get any bits. Other types get numbers so small that no sum is rounded, in any order. */
static void draw_operands(script *s, const operation *o, rma_type type, char *source)
{
    if (is_integer(type)) draw_bytes(&s->state, source, o->source.span);
    for (int64_t i = 0; !is_integer(type) && i < o->source.count; i++)
        model_set(type, source + place_of(&o->source, i),
                  o->op == RMA_PROD ? 2 * draw_below(&s->state, 2) - 1 : draw_below(&s->state, 5) - 2);
}

static uint64_t *model_word(const script *s, int target, int64_t offset)
{
    return (uint64_t *)(s->models + (int64_t)target * BYTES + offset);
}

static void perform(script *s, int origin, const slice *sl, verb v, rma_op op)
{
    random_layout nested = {0};
    if (v < FETCH_OP && one_in(s, 3))
        nested = random_layout_make(&s->state, &(random_options){3, sl->type, true, 200});
    operation o = draw_operation(s, sl, v, &nested);
    o.op = v == GET ? RMA_NO_OP : v == PUT ? RMA_REPLACE : op;
    int64_t bytes = o.result.span;
    size_t width = model_extent(sl->type);
    outcome *out = calloc(1, sizeof *out + (size_t)(2 * bytes + o.source.span));
    CHECK(out);
    char *buffers = (char *)(out + 1), expected[MODEL_MAX_EXTENT];
    *out = (outcome){s->outcomes, buffers + 2 * bytes, buffers, buffers + bytes, bytes, NULL};
    s->outcomes = out;
    draw_operands(s, &o, sl->type, out->source);

    char *model = s->models + (int64_t)sl->target * BYTES + o.offset;
    if (v == COMPARE_SWAP) {
        o.op = one_in(s, 2) ? RMA_REPLACE : RMA_NO_OP;
        size_t differing = is_integer(sl->type) ? (size_t)draw_below(&s->state, (int64_t)width) : 0;
        memcpy(expected, model, width);
        expected[differing] = (char)(expected[differing] ^ (o.op == RMA_NO_OP));
    }
    bool fetches = origin == job.rank && v != PUT && v != ACCUMULATE;
    for (int64_t i = 0; i < o.target.count; i++) {
        char *element = model + place_of(&o.target, i);
        if (fetches) memcpy(out->want + place_of(&o.result, i), element, width);
        model_apply(o.op, sl->type, element, out->source + place_of(&o.source, i));
    }
    *model_word(s, sl->target, SIGNALS) += o.with_signal;
    if (origin == job.rank) issue(s, sl, &o, expected, out);
    random_layout_free(&nested);
}

/* Complex products would outgrow what is exact. */
static rma_op draw_op(script *s, rma_type type, bool commuting)
{
    for (;;) {
        rma_op op = one_in(s, 4) ? RMA_SUM : (rma_op)draw_below(&s->state, RMA_MAXLOC + 1);
        if (model_defined(op, type) && !(commuting && op == RMA_REPLACE) &&
            !(op == RMA_PROD && model_shape_of(type).kind == MODEL_COMPLEX))
            return op;
    }
}

/* Between two operations goes the weakest call that orders them. */
static void use_alone(script *s, const slice *sl)
{
    int origin = (int)draw_below(&s->state, job.size);
    verb last = VERBS;
    for (int64_t steps = 1 + draw_below(&s->state, STEPS); steps > 0; steps--) {
        verb v = (verb)draw_below(&s->state, sl->bulk && one_in(s, 2) ? ACCUMULATE : VERBS);
        if (origin == job.rank && last != VERBS) {
            if (v == GET)
                OK(rma_flush(s->handle, sl->target));
            else if (last == GET)
                OK(rma_flush_local(s->handle, sl->target));
            else if (v == PUT || last == PUT)
                OK(rma_order(job.context));
        }
        perform(s, origin, sl, v, draw_op(s, sl->type, false));
        last = v;
    }
}

static void use_slice(script *s, const slice *sl)
{
    int64_t use = draw_below(&s->state, 4);
    rma_op op = draw_op(s, sl->type, true);
    if (use < 2) use_alone(s, sl);
    for (int origin = 0; use >= 2 && origin < job.size; origin++)
        perform(s, origin, sl, use == 2 ? GET : ACCUMULATE, op);
}

/* The order is open, but not which tickets are drawn. */
static void draw_tickets(script *s, int target)
{
    OK(rma_fetch_op(s->handle, target, at(&s->w, target, TICKETS), &(uint64_t){1}, &s->tickets[target],
                    RMA_UINT64, RMA_SUM));
    for (int origin = 0; origin < job.size; origin++) s->all_tickets += (*model_word(s, target, TICKETS))++;
}

static void use_target(script *s, int target)
{
    static const rma_type types[] = {RMA_BYTE,   RMA_UINT8, RMA_INT16,  RMA_INT32,
                                     RMA_UINT32, RMA_INT64, RMA_UINT64, RMA_UINT128};
    int64_t offset = one_in(s, 2) ? BULK_BYTES : 0;
    if (offset) use_slice(s, &(slice){target, 0, BULK_BYTES / 16, RMA_UINT128, true});
    for (int i = 0; i < SLICES; i++) {
        slice sl = {target, .type = types[draw_below(&s->state, COUNT_OF(types))]};
        int64_t width = (int64_t)model_extent(sl.type);
        sl.offset = one_in(s, 4) ? offset : (offset + width - 1) / width * width;
        if (sl.offset + width > INTEGER_BYTES) break;
        sl.count = draw_size(&s->state, (INTEGER_BYTES - sl.offset) / width);
        offset = sl.offset + sl.count * width;
        use_slice(s, &sl);
    }
    for (int zone = 0; zone < ZONES; zone++) {
        rma_type type = s->zones[zone];
        use_slice(s, &(slice){target, INTEGER_BYTES + zone * ZONE_BYTES,
                              ZONE_BYTES / (int64_t)model_extent(type), type, false});
    }
    if (one_in(s, 2)) draw_tickets(s, target);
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
    uint64_t drawn = 0;
    for (int target = 0; target < job.size; target++) {
        drawn += s->tickets[target];
        s->tickets[target] = 0;
    }
    EQUAL(sum_over_ranks(drawn), s->all_tickets); /* also the barrier before the next epoch */
    s->all_tickets = 0;
}

/* x87 numbers are left out, since their unused bytes may hold anything. */
static rma_type draw_zone(script *s)
{
    for (;;) {
        rma_type type = (rma_type)(1 + draw_below(&s->state, RMA_PAIR_FLOAT64_FLOAT64));
        if (!is_integer(type) && model_defined(RMA_REPLACE, type) &&
            model_shape_of(type).first != RMA_FLOAT80)
            return type;
    }
}

/* Accesses to a dynamic window then span regions. */
static void split_region(script *s)
{
    int64_t cut = draw_size(&s->state, BYTES - 1);
    OK(rma_win_detach(s->w.win, s->w.base));
    OK(rma_win_attach(s->w.win, s->w.base, cut));
    OK(rma_win_attach(s->w.win, s->w.base + cut, BYTES - cut));
    barrier();
}

static void run_script(void)
{
    script s = {seeded(job.flavour), window_open(BYTES), .models = zeroes((int64_t)job.size * BYTES)};
    s.tickets = zeroes(job.size * WORD);
    for (int zone = 0; zone < ZONES; zone++) s.zones[zone] = draw_zone(&s);
    if (job.flavour >= DYNAMIC && one_in(&s, 2)) split_region(&s);
    int *everyone = zeroes(job.size * WORD);
    for (int rank = 0; rank < job.size; rank++) everyone[rank] = rank;
    for (int epoch = 0; epoch < (job.quick ? STYLES : 3 * STYLES); epoch++) {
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
