/* Ranges of offsets or addresses: lists of them, and trees that find those which overlap another. */
#pragma once

#include "check/support.h"
#include "region/operation.h"

typedef struct block {
    int64_t low, high;
} block;

/* Sorted, and apart from each other. Starts zeroed; free() releases `list`. */
typedef struct blocks {
    block *list;
    int64_t count, room;
} blocks;

/* Appends a block, or lengthens the last one if it ends where this begins. */
void blocks_add(blocks *all, int64_t low, int64_t high);

/* Where the first `bytes` of a side lie; none if those are over a million blocks. `twice`, unless NULL, gets
 * a block that the side names more than once, if there is one. */
blocks blocks_of(const side *memory, int64_t bytes, block *twice);

/* The first of their bytes that lie in a range, as a block that is empty if there are none. */
block blocks_first_in(const blocks *all, block range);

static inline bool block_meets(block left, block right)
{
    return left.low < right.high && right.low < left.high;
}

static inline block block_common(block left, block right)
{
    return (block){max64(left.low, right.low), min64(left.high, right.high)};
}

/* A member of a tree, which is a pointer that starts as NULL. No two have the same range and tag. */
typedef struct span {
    block range;
    uint64_t tag;
    void *owner;
    int64_t highest; /* in its subtree */
    struct span *children[2];
} span;

void spans_add(span **tree, span *item);
void spans_remove(span **tree, const span *item);
span *spans_find(span *tree, block range, uint64_t tag);

/* Calls `visit`, which must not change the tree, for each member that overlaps the range. */
void spans_visit(span *tree, block range, void (*visit)(span *item, void *argument), void *argument);

/* Any one of those, or NULL. */
span *spans_any(span *tree, block range);
