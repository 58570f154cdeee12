/* Random layouts and ops for the ends of an operation, with their naive type maps. */
#ifndef BEHAVIOUR_SIDES_H
#define BEHAVIOUR_SIDES_H

#include "atomics/op_model.h"
#include "datatype/random_layout.h"
#include "harness.h"

/* Repetitions of a random layout, in some memory. */
typedef struct side {
    random_layout map;
    int64_t repeats, bytes;
    int64_t low, span; /* of the data, from the base */
    int64_t *offsets;  /* of each byte of the stream, from the lowest */
} side;

enum { SPAN_MAX = 1024 * 1024 };

/* Draws until the side holds between `least` and `most` bytes. One that is written names no byte twice. */
static inline side draw_side(uint64_t *state, rma_type type, bool written, int64_t least, int64_t most)
{
    for (int attempt = 0;; attempt++) {
        int depth = attempt < 20 ? (int)draw_below(state, 5) : 0;
        if (depth == 0 && type == RMA_TYPE_MIXED) type = attempt < 20 ? type : RMA_BYTE;
        side s = {.map = random_layout_make(state, &(random_options){depth, type, written, 400})};
        rma_bounds b = s.map.bounds;
        s.repeats = b.size == 0        ? 1
                    : least            ? (least + b.size - 1) / b.size
                    : most < INT64_MAX ? most / b.size
                                       : 1 + draw_below(state, 3);
        s.bytes = s.repeats * b.size;
        int64_t reach = s.bytes ? (s.repeats - 1) * b.extent : 0;
        s.low = b.true_lb + (reach < 0 ? reach : 0);
        s.span = s.bytes ? b.true_extent + llabs(reach) : 0;
        if (s.bytes >= least && (s.bytes > 0 || attempt % 8 == 7 || most == 0) && s.span <= SPAN_MAX &&
            (!written || random_layout_disjoint(&s.map, s.repeats))) {
            s.offsets = random_layout_bytes(&s.map, s.repeats);
            for (int64_t i = 0; i < s.bytes; i++) s.offsets[i] -= s.low;
            return s;
        }
        random_layout_free(&s.map);
    }
}

static inline void side_free(side *s)
{
    random_layout_free(&s->map);
    free(s->offsets);
}

/* The layout's base may lie outside the memory, where C has no pointers. */
static inline rma_local local_in(const side *s, const char *memory)
{
    return (rma_local){pointer_to((intptr_t)memory - s->low), s->repeats, s->map.layout};
}

static inline void copy_stream(const side *to, char *to_memory, const side *from, const char *from_memory,
                               int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i++) to_memory[to->offsets[i]] = from_memory[from->offsets[i]];
}

typedef enum verb { PUT, GET, ACCUMULATE, GET_ACCUMULATE, VERBS } verb;

/* Types whose every bit pattern is a value that the model and the library treat alike. */
static const rma_type update_types[] = {
    RMA_UINT8, RMA_INT16, RMA_INT32, RMA_UINT64, RMA_INT128, RMA_PAIR_INT16_INT32, RMA_PAIR_INT64_INT32};

static inline rma_op draw_op(uint64_t *state, rma_type type)
{
    for (;;) {
        rma_op op = (rma_op)draw_below(state, MODEL_LAST_OP + 1);
        if (model_defined(op, type)) return op;
    }
}

#endif
