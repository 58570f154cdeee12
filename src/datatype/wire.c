/* Writes layouts for a peer, and reads a peer's without trusting them. */
#include "datatype/wire.h"
#include "base/error.h"
#include "datatype/element.h"

enum { FIELD_BITS = 8, FIELD_MASK = (1 << FIELD_BITS) - 1 };

typedef struct writer {
    char *next;
    int64_t nodes;
} writer;

static void write_word(writer *out, int64_t word)
{
    memcpy(out->next, &word, WIRE_WORD);
    out->next += WIRE_WORD;
}

static void write_part(writer *out, const shape_part *part)
{
    write_word(out, part->offset);
    write_word(out, part->count);
    write_word(out, part->stride);
    write_word(out, part->node ? -1 - part->node->number : part->size);
}

static void write_node(const shape_node *node, void *argument)
{
    writer *out = argument;
    int64_t count;
    const shape_part *branches = shape_branches(node, &count);
    out->nodes++;
    write_word(out, node->count << FIELD_BITS | node->kind);
    for (int64_t i = 0; i < count; i++) write_part(out, &branches[i]);
    if (node->kind == SHAPE_LIST) return;
    for (int64_t i = 0; i < node->count; i++) {
        write_word(out, node->offsets[i]);
        if (node->kind == SHAPE_RAGGED) write_word(out, node->starts[i + 1] - node->starts[i]);
    }
}

void layout_serialise(const rma_layout *layout, void *wire)
{
    shape_part root = layout->whole.item;
    writer header = {.next = wire}, body = {.next = header.next + WIRE_HEADER - WIRE_PART};
    if (root.node) {
        shape_visit(root.node, write_node, &body);
        root.size = -body.nodes; /* it came last, and its number may have changed since */
        root.node = NULL;
    }
    write_part(&body, &root);
    assert(body.next - header.next == layout_wire_size(layout));
    write_word(&header, (body.nodes << FIELD_BITS | layout->resized) << FIELD_BITS | layout->type);
    write_word(&header, layout->bounds.lb);
    write_word(&header, layout->bounds.extent);
}

/* Each word is read once, so the sender cannot change one after its check. */
typedef struct reader {
    const char *next;
    int64_t left; /* of the nodes' bytes */
    shape_node **nodes;
    int64_t count;
    int64_t lengths; /* the bits of all blocks' lengths */
    shape_builder builder;
} reader;

static rma_status malformed(const char *fault)
{
    return FAIL(RMA_ERR_TYPE, "a serialised layout %s", fault);
}

static int64_t read_word(reader *in)
{
    int64_t word;
    memcpy(&word, in->next, WIRE_WORD);
    in->next += WIRE_WORD;
    return word;
}

/* False unless the part has items, and each is an earlier node or a block of at least `least` bytes. */
static bool read_part(reader *in, int64_t least, shape_part *part)
{
    part->offset = read_word(in);
    part->count = read_word(in);
    part->stride = read_word(in);
    part->size = read_word(in);
    part->node = NULL;
    if (part->size >= 0) {
        in->lengths |= part->size;
    } else if (part->size >= -in->count) {
        part->node = in->nodes[-1 - part->size];
        part->size = part->node->measures.size;
    }
    return part->count > 0 && part->size >= least;
}

static bool read_entries(reader *in, shape_node *node)
{
    if (node->kind == SHAPE_INDEXED && !read_part(in, 1, &node->item)) return false;
    for (int64_t i = 0; i < node->count; i++) {
        if (node->kind == SHAPE_LIST) {
            if (!read_part(in, 1, &node->parts[i])) return false;
            continue;
        }
        node->offsets[i] = read_word(in);
        if (node->kind == SHAPE_INDEXED) continue;
        node->starts[i + 1] = read_word(in);
        if (node->starts[i + 1] <= 0) return false;
        in->lengths |= node->starts[i + 1];
    }
    return true;
}

static rma_status read_node(reader *in)
{
    if (in->left == 0) return malformed("is cut short");
    int64_t word = read_word(in), kind = word & FIELD_MASK, count = word >> FIELD_BITS;
    if (kind >= SHAPE_KINDS || count <= 0) return malformed("has a node of no known kind or no entries");
    in->left -= WIRE_WORD + wire_node_bytes[kind].fixed;
    if (count > in->left / wire_node_bytes[kind].entry) return malformed("is cut short");
    in->left -= count * wire_node_bytes[kind].entry;

    shape_node *node;
    TRY(shape_node_new((shape_kind)kind, count, &node));
    if (!read_entries(in, node)) {
        free(node);
        return malformed("has an entry that is empty or names no earlier node");
    }
    TRY(shape_node_seal(&in->builder, node));
    in->nodes[in->count++] = node;
    return RMA_OK;
}

/* Accumulate takes a block for whole elements, unless the type is padded. */
static bool holds_whole_elements(const reader *in, const shape_part *root, rma_type type)
{
    if (type == RMA_TYPE_MIXED) return true;
    int64_t size = elements[type].size;
    if (size == elements[type].extent) return (in->lengths & (size - 1)) == 0;
    return root->size % size == 0;
}

static rma_status read_layout(reader *in, int64_t nodes, layout_draft *draft, rma_layout **layout)
{
    while (in->count < nodes) TRY(read_node(in));
    if (in->left != 0) return malformed("has bytes to spare");
    if (!read_part(in, 0, &draft->root)) return malformed("has a root with no items or no node");
    if (!holds_whole_elements(in, &draft->root, draft->type)) return malformed("splits its elements");
    return layout_make(draft, layout);
}

rma_status layout_deserialise(const void *wire, int64_t bytes, rma_layout **layout)
{
    if (bytes < WIRE_HEADER || bytes > LAYOUT_WIRE_MAX || bytes % WIRE_WORD != 0)
        return FAIL(RMA_ERR_TYPE, "a serialised layout cannot have %" PRId64 " bytes", bytes);
    reader in = {.next = wire, .left = bytes - WIRE_HEADER};
    int64_t word = read_word(&in), type = word & FIELD_MASK, resized = word >> FIELD_BITS & FIELD_MASK;
    int64_t nodes = word >> 2 * FIELD_BITS;
    if (type >= TYPE_COUNT || resized > 1 || nodes < 0 || nodes > in.left / (WIRE_WORD + WIRE_BLOCK))
        return malformed("has a bad header");
    layout_draft draft = {.type = (rma_type)type, .resized = resized, .lb = read_word(&in)};
    if (__builtin_add_overflow(draft.lb, read_word(&in), &draft.ub)) return SHAPE_OVERFLOW();

    shape_node *few[8];
    in.nodes = nodes <= (int64_t)LENGTH(few) ? few : malloc((size_t)nodes * sizeof(shape_node *));
    if (!in.nodes) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout of %" PRId64 " nodes", nodes);
    rma_status status = read_layout(&in, nodes, &draft, layout);
    shape_builder_clear(&in.builder);
    if (in.nodes != few) free(in.nodes);
    return status;
}
