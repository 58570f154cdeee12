/* The one resumable walker. It sees a layout as a stream of data bytes, and can stop at any of them. */
#pragma once

#include "datatype/layout.h"

/* A position in the stream. It allocates nothing and holds no reference; it can be copied. */
typedef struct walker {
    const rma_layout *layout; /* NULL on plain memory */
    shape_part top;           /* all the repetitions */
    char *base;
    int64_t position;

    /* The rest only saves finding `position` from the top again. */
    char *row;                    /* the start of the current block */
    int64_t length, stride, done; /* of that block, to the next, and behind us in it */
    int64_t rows;                 /* left in the current part, with this one; 0 if these are not known */
    const shape_node *node;       /* whose entry that part is, or NULL */
    char *origin;                 /* of that node */
    int64_t entry;
    int64_t repeats, period; /* how many more times the node follows itself, and how far on */
} walker;

/* The next part of the stream: `count` blocks of `length` bytes, their starts `stride` bytes apart. */
typedef struct walk_run {
    char *address;
    int64_t length, count, stride;
} walk_run;

/* Goes to a byte of the stream, in time that does not grow with the bytes passed over. */
static inline void walk_seek(walker *walk, int64_t position)
{
    walk->position = position;
    walk->rows = 0;
    walk->node = NULL;
}

/* Starts on plain memory, such as packed data. */
static inline void walk_start_bytes(walker *walk, const void *address, int64_t bytes)
{
    walk->layout = NULL;
    walk->top = shape_block(0, bytes);
    walk->base = address_at(address, 0);
    walk_seek(walk, 0);
}

/* Starts at byte 0 of `count` repetitions, which layout_measure() has accepted. */
static inline void walk_start(walker *walk, const rma_layout *layout, int64_t count, const void *base)
{
    walk->layout = layout;
    walk->top = layout->whole.item;
    if (UNLIKELY(count == 0))
        walk->top = shape_block(0, 0);
    else if (!shape_fold(&walk->top, count, layout->bounds.extent))
        walk->top =
            (shape_part){0, count, layout->bounds.extent, layout->bounds.size, (shape_node *)&layout->whole};
    walk->base = address_at(base, 0);
    walk_seek(walk, 0);
}

/* Each of these advances by `bytes`, which the stream must still hold. */
void walk_pack(walker *from, void *packed, int64_t bytes);
void walk_unpack(walker *to, const void *packed, int64_t bytes);
void walk_copy(walker *to, walker *from, int64_t bytes);

/* All of walk_next() but its shortcut. */
walk_run walk_next_general(walker *walk, int64_t limit);

/* Advances by one run, of 1 to `limit` bytes in all; the stream must still hold `limit` > 0. */
static inline walk_run walk_next(walker *walk, int64_t limit)
{
    /* A list of blocks takes a call for each, so the step to its next block is kept short. */
    const shape_node *node = walk->node;
    if (!node || walk->rows > 0 || walk->entry + 1 == node->count) return walk_next_general(walk, limit);
    int64_t entry = walk->entry + 1, length;
    char *origin = walk->origin;
    if (node->kind == SHAPE_RAGGED) {
        length = node->starts[entry + 1] - node->starts[entry];
    } else if (node->kind == SHAPE_INDEXED && shape_is_block(&node->item)) {
        length = node->item.size;
        origin = address_at(origin, node->item.offset);
    } else {
        return walk_next_general(walk, limit);
    }
    if (length > limit) return walk_next_general(walk, limit);
    walk->entry = entry;
    walk->position += length;
    return (walk_run){address_at(origin, node->offsets[entry]), length, 1, length};
}
