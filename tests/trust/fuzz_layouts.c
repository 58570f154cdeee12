/* Fuzzes the decoder of serialised layouts. Whatever it accepts must mean what a naive reading of the same
 * words means, stay inside its own bounds, and survive being written and read again. */
#include "atomics/combine.h"
#include "datatype/random_layout.h"
#include "datatype/wire.h"
#include "require.h"

enum { BYTES_MAX = 2048 /* that the model lists */, SPAN_MAX = 1 << 16, SEEDS = 100, REPEATS_MAX = 9 };

typedef struct model {
    const int64_t **nodes;
    int64_t offsets[BYTES_MAX], count;
} model;

static void list_part(model *list, const int64_t *part, __int128 origin);

static void list_node(model *list, const int64_t *node, __int128 origin)
{
    for (int64_t i = 0; i < node[0] >> 8; i++) {
        switch (node[0] & 0xff) {
        case SHAPE_INDEXED: list_part(list, node + 1, origin + node[5 + i]); break;
        case SHAPE_RAGGED:
            list_part(list, (int64_t[]){node[1 + 2 * i], 1, 0, node[2 + 2 * i]}, origin);
            break;
        default: list_part(list, node + 1 + 4 * i, origin);
        }
    }
}

static void list_part(model *list, const int64_t *part, __int128 origin)
{
    for (int64_t i = 0; i < part[1]; i++) {
        __int128 item = origin + part[0] + (__int128)i * part[2];
        if (part[3] < 0) list_node(list, list->nodes[-1 - part[3]], item);
        for (int64_t byte = 0; byte < part[3]; byte++) {
            REQUIRE(list->count < BYTES_MAX && item + byte == (int64_t)(item + byte));
            list->offsets[list->count++] = (int64_t)(item + byte);
        }
    }
}

/* Lists the offset of each byte of the stream, by the format in wire.h. */
static void list_layout(model *list, const int64_t *words, int64_t repeats)
{
    int64_t nodes = words[0] >> 16;
    const int64_t *next = words + 3;
    list->nodes = calloc((size_t)nodes + 1, sizeof *list->nodes);
    list->count = 0;
    for (int64_t i = 0; i < nodes; i++) {
        int64_t kind = next[0] & 0xff, entries = next[0] >> 8;
        list->nodes[i] = next;
        next += 1 + (kind == SHAPE_INDEXED ? 4 + entries : kind == SHAPE_RAGGED ? 2 * entries : 4 * entries);
    }
    for (int64_t i = 0; i < repeats; i++) list_part(list, next, (__int128)i * words[2]);
    free(list->nodes);
}

/* In memory of exactly the layout's span, so that AddressSanitizer sees any step outside. */
static void check_moves(const rma_layout *layout, int64_t repeats, layout_span span, const model *list,
                        uint64_t *seed)
{
    size_t width = (size_t)(span.high - span.low);
    char *memory = calloc(1, width), *want = calloc(1, width), *packed = malloc((size_t)span.bytes);
    char *base = address_at(memory, (int64_t)(0 - (uint64_t)span.low));
    walker walk, operand;
    for (int64_t i = 0; i < span.bytes; i++)
        want[list->offsets[i] - span.low] = packed[i] = (char)(i % 251 + 1);
    walk_start(&walk, layout, repeats, base);
    while (walk.position < span.bytes)
        walk_unpack(&walk, packed + walk.position, random_between(seed, 1, span.bytes - walk.position));
    REQUIRE(memcmp(memory, want, width) == 0);
    walk_seek(&walk, 0);
    while (walk.position < span.bytes)
        walk_pack(&walk, packed + walk.position, random_between(seed, 1, span.bytes - walk.position));
    for (int64_t i = 0; i < span.bytes; i++) REQUIRE(packed[i] == want[list->offsets[i] - span.low]);

    rma_op op = op_defined(RMA_MAXLOC, layout->type) ? RMA_MAXLOC : RMA_SUM;
    walk_seek(&walk, 0);
    walk_start_bytes(&operand, packed, span.bytes);
    if (op_defined(op, layout->type)) combine_walk(&walk, &operand, NULL, span.bytes, layout->type, op);
    free(memory);
    free(want);
    free(packed);
}

static void check_against_model(const rma_layout *layout, int64_t repeats, layout_span span,
                                const int64_t *words, uint64_t *seed)
{
    static model list;
    list_layout(&list, words, repeats);
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = 0; i < list.count; i++) {
        low = min64(low, list.offsets[i]);
        high = max64(high, list.offsets[i] + 1);
        REQUIRE(!span.contiguous || list.offsets[i] == span.low + i);
    }
    REQUIRE(list.count == span.bytes && low == span.low && high == span.high);
    if (span.high - span.low <= SPAN_MAX) check_moves(layout, repeats, span, &list, seed);
}

/* A layout of any size can be sampled. */
static void check_runs(const rma_layout *layout, int64_t repeats, layout_span span, uint64_t *seed)
{
    walker walk;
    walk_start(&walk, layout, repeats, NULL);
    for (int i = 0; i < 16; i++) {
        if (i % 4 == 0 || walk.position == span.bytes)
            walk_seek(&walk, random_between(seed, 0, span.bytes - 1));
        walk_run run = walk_next(&walk, span.bytes - walk.position);
        __int128 first = (intptr_t)run.address, last = first + (__int128)(run.count - 1) * run.stride;
        REQUIRE(run.length > 0 && run.count > 0 && walk.position <= span.bytes);
        REQUIRE(first >= span.low && first + run.length <= span.high);
        REQUIRE(last >= span.low && last + run.length <= span.high);
    }
}

static void *serialised(const rma_layout *layout)
{
    void *wire = malloc((size_t)layout_wire_size(layout));
    layout_serialise(layout, wire);
    return wire;
}

static void check_round_trip(const rma_layout *layout)
{
    rma_layout *again;
    void *wire = serialised(layout);
    SUCCEEDS(layout_deserialise(wire, layout_wire_size(layout), &again));
    void *second = serialised(again);
    REQUIRE(memcmp(&layout->bounds, &again->bounds, sizeof again->bounds) == 0);
    REQUIRE(layout_wire_size(again) == layout_wire_size(layout) &&
            memcmp(wire, second, (size_t)layout_wire_size(again)) == 0);
    rma_layout_free(again);
    free(wire);
    free(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    rma_layout *layout;
    if (layout_deserialise(data, (int64_t)bytes, &layout) != RMA_OK) return 0;
    REQUIRE(layout_wire_size(layout) <= (int64_t)bytes);
    check_round_trip(layout);
    int64_t *words = memcpy(malloc(bytes), data, bytes);
    uint64_t seed = (uint64_t)words[1];
    for (int64_t repeats = 1; repeats <= REPEATS_MAX; repeats *= 3) {
        layout_span span;
        if (!layout_measure(layout, repeats, &span) || span.bytes == 0) continue;
        check_runs(layout, repeats, span, &seed);
        if (span.bytes <= BYTES_MAX) check_against_model(layout, repeats, span, words, &seed);
    }
    free(words);
    rma_layout_free(layout);
    return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *folder = corpus_of(*argc, *argv);
    for (uint64_t seed = 1, i = 0; folder && i < SEEDS; i++) {
        random_options options = {.depth = 3, .type = (rma_type)(i % TYPE_COUNT), .elements = 24};
        random_layout made = random_layout_make(&seed, &options);
        void *wire = serialised(made.layout);
        corpus_add(folder, wire, (size_t)layout_wire_size(made.layout));
        free(wire);
        random_layout_free(&made);
    }
    return 0;
}
