/* The normalised form of a layout: parts, and the immutable nodes that parts share. It knows bytes only. */
#pragma once

#include "base/base.h"

/* The most nodes on a path down from a layout, which bounds all recursion. Only a peer's description can
 * pass it: the constructors balance their nodes, so that a size of 63 bits takes about half as many. */
enum { SHAPE_DEPTH_MAX = 256 };

typedef struct shape_node shape_node;

/* `count` items of `size` data bytes, the first at `offset` and the rest `stride` bytes apart.
 * Only the root of a layout without data has a size of 0; no count is 0. */
typedef struct shape_part {
    int64_t offset, count, stride, size;
    shape_node *node; /* what an item is; NULL for a block of plain bytes */
} shape_part;

typedef enum shape_kind {
    SHAPE_INDEXED, /* entry i is `item`, moved by offsets[i] */
    SHAPE_RAGGED,  /* entry i is a block at offsets[i], of starts[i + 1] - starts[i] bytes */
    SHAPE_LIST,    /* entry i is parts[i] */
    SHAPE_KINDS
} shape_kind;

/* What follows from the entries of a node or the items of a part. */
typedef struct shape_measures {
    int64_t size;
    int64_t low, high; /* the data lies in [low, high) */
    int64_t blocks;
    int depth;
} shape_measures;

/* A sequence of entries, each of them a part. Its arrays follow it in one allocation. */
struct shape_node {
    shape_kind kind;
    int64_t count;
    shape_part item;
    int64_t *offsets;
    int64_t *starts; /* where each entry starts in the node's stream, then its size; not if indexed */
    shape_part *parts;
    shape_measures measures;
    int64_t wire_bound;            /* no less than the bytes that it and those below it take on the wire */
    _Atomic unsigned char overlap; /* what overlap.c has found out; 0 until it is asked */
    _Atomic int64_t references;    /* 0 for a node that is not allocated */
    shape_node *made_before;       /* belongs to the builder that made the node */
    uint64_t visit;                /* these two belong to shape_visit(), under its lock */
    int64_t number;
};

#define LAYOUT_WIRE_MAX ((int64_t)1 << 31)

/* The bytes of the form in wire.h. The header's figure includes the root. */
enum {
    WIRE_WORD = 8,
    WIRE_BLOCK = 2 * WIRE_WORD,
    WIRE_PART = 4 * WIRE_WORD,
    WIRE_HEADER = 3 * WIRE_WORD + WIRE_PART,
};

static const struct {
    int64_t fixed, entry;
} wire_node_bytes[SHAPE_KINDS] = {
    [SHAPE_INDEXED] = {WIRE_PART, WIRE_WORD},
    [SHAPE_RAGGED] = {0, WIRE_BLOCK},
    [SHAPE_LIST] = {0, WIRE_PART},
};

/* The bytes that a node takes by itself. */
static inline int64_t wire_node_size(const shape_node *node)
{
    return WIRE_WORD + wire_node_bytes[node->kind].fixed + node->count * wire_node_bytes[node->kind].entry;
}

/* Numbers a node and those below it, children first and each once, and passes them to `each` unless that is
 * NULL. Returns the bytes that they take on the wire. It allocates nothing. */
int64_t shape_visit(shape_node *root, void (*each)(const shape_node *, void *), void *argument);

/* Holds the nodes made for one layout until that has its own references. Starts zeroed. */
typedef struct shape_builder {
    shape_node *made;
} shape_builder;

/* A node of `count` > 0 entries for the caller to fill in; a ragged one takes the length of entry i in
 * starts[i + 1]. Then shape_node_seal(), or free(). */
rma_status shape_node_new(shape_kind kind, int64_t count, shape_node **node);

/* Measures a node, takes references to its children and gives it to the builder; or frees it. */
rma_status shape_node_seal(shape_builder *builder, shape_node *node);

/* A count of 0 marks a static object, which threads share without writing to it. */
static inline void shape_reference_take(_Atomic int64_t *references)
{
    if (atomic_load_explicit(references, memory_order_relaxed) != 0)
        atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/* Whether that was the last. The acquires pair with the other holders' releases here; a sole holder
 * has nobody to race with, and saves the locked instruction. */
static inline bool shape_reference_drop(_Atomic int64_t *references)
{
    int64_t held = atomic_load_explicit(references, memory_order_acquire);
    return held == 1 || (held != 0 && atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1);
}

/* Both accept NULL. */
void shape_node_retain(shape_node *node);
void shape_node_release(shape_node *node);

void shape_builder_clear(shape_builder *builder);

/* The error for any measure that overflows. */
__attribute__((cold)) void shape_describe_overflow(void);
#define SHAPE_OVERFLOW() (shape_describe_overflow(), (rma_status)RMA_ERR_COUNT)

/* Widens [*low, *high] to cover `count` > 0 copies, `stride` apart from `offset` on. False on overflow. */
static inline bool shape_spread(int64_t *low, int64_t *high, int64_t offset, int64_t count, int64_t stride)
{
    int64_t last;
    return !(__builtin_mul_overflow(count - 1, stride, &last) ||
             __builtin_add_overflow(last, offset, &last) ||
             __builtin_add_overflow(*low, min64(offset, last), low) ||
             __builtin_add_overflow(*high, max64(offset, last), high));
}

/* False if a measure overflows, the distance from low to high included. */
static ALWAYS_INLINE bool shape_part_measure(const shape_part *part, shape_measures *measures)
{
    int64_t width;
    *measures = part->node ? part->node->measures : (shape_measures){part->size, 0, part->size, 1, 0};
    return !__builtin_mul_overflow(measures->size, part->count, &measures->size) &&
           !__builtin_mul_overflow(measures->blocks, part->count, &measures->blocks) &&
           shape_spread(&measures->low, &measures->high, part->offset, part->count, part->stride) &&
           !__builtin_sub_overflow(measures->high, measures->low, &width);
}

static inline int shape_depth(const shape_part *part)
{
    return part->node ? part->node->measures.depth : 0;
}

static inline shape_part shape_block(int64_t offset, int64_t size)
{
    return (shape_part){offset, 1, 0, size, NULL};
}

static inline bool shape_is_block(const shape_part *part)
{
    return part->count == 1 && !part->node;
}

/* Whether two parts differ in their offsets at most. */
static inline bool shape_alike(const shape_part *a, const shape_part *b)
{
    return a->size == b->size && a->count == b->count && a->stride == b->stride && a->node == b->node;
}

/* Turns a part into `count` > 0 of itself, `stride` apart, if that takes no new node. The caller knows
 * that the size of the result fits. */
static inline bool shape_fold(shape_part *part, int64_t count, int64_t stride)
{
    int64_t period;
    if (count == 1) return true;
    if (part->count > 1) {
        if (__builtin_mul_overflow(part->count, part->stride, &period) || period != stride) return false;
        part->count *= count;
    } else if (!part->node && stride == part->size) {
        part->size *= count;
    } else {
        part->count = count;
        part->stride = stride;
    }
    return true;
}

static inline shape_part shape_entry(const shape_node *node, int64_t entry)
{
    if (node->kind == SHAPE_LIST) return node->parts[entry];
    if (node->kind == SHAPE_RAGGED)
        return shape_block(node->offsets[entry], node->starts[entry + 1] - node->starts[entry]);
    shape_part part = node->item;
    part.offset += node->offsets[entry];
    return part;
}

/* The byte of a node's stream at which an entry starts. */
static inline int64_t shape_entry_start(const shape_node *node, int64_t entry)
{
    return node->kind == SHAPE_INDEXED ? entry * node->item.count * node->item.size : node->starts[entry];
}

/* The entry that holds a byte of a node's stream; the count of entries for the stream's end. */
static inline int64_t shape_entry_at(const shape_node *node, int64_t position)
{
    if (position == 0) return 0;
    if (position == node->measures.size) return node->count;
    if (node->kind == SHAPE_INDEXED) return position / (node->item.count * node->item.size);
    int64_t entry = 0;
    for (int64_t left = node->count; left > 1; left -= left / 2)
        if (node->starts[entry + left / 2] <= position) entry += left / 2;
    return entry;
}

/* The parts through which a node can have children. */
static inline const shape_part *shape_branches(const shape_node *node, int64_t *count)
{
    *count = node->kind == SHAPE_LIST ? node->count : node->kind == SHAPE_INDEXED;
    return node->kind == SHAPE_LIST ? node->parts : &node->item;
}

/* The address `steps` strides on. It wraps, since a loop may step once past its last item. */
static inline char *shape_step(const void *address, int64_t steps, int64_t stride)
{
    return address_at(address, (int64_t)((uint64_t)steps * (uint64_t)stride));
}
