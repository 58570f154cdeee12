/* Proves that a part names no byte twice, from the ranges that its items and their entries lie in. */
#include "datatype/overlap.h"

enum { UNKNOWN, APART, MAY_OVERLAP };
enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* From the lowest byte of a node. */
typedef struct range {
    int64_t low, high;
} range;

static range entry_range(const shape_node *node, int64_t entry)
{
    shape_part part = shape_entry(node, entry);
    shape_measures measures = {0};
    (void)shape_part_measure(&part, &measures); /* it fitted when the node was sealed */
    return (range){measures.low - node->measures.low, measures.high - node->measures.low};
}

static bool entries_are_in_order(const shape_node *node)
{
    bool rising = true, falling = true;
    range last = entry_range(node, 0);
    for (int64_t i = 1; i < node->count && (rising || falling); i++) {
        range next = entry_range(node, i);
        rising &= last.high <= next.low;
        falling &= next.high <= last.low;
        last = next;
    }
    return rising || falling;
}

/* A radix sort by `low`, since qsort() would cost many times the one update that a list may be made for.
 * Returns whichever of the two arrays holds the result. */
static const range *sort(range *from, range *to, int64_t count, int64_t width)
{
    for (int shift = 0; shift < 64 && width >> shift; shift += DIGIT_BITS) {
        int64_t places[DIGITS + 1] = {0};
        for (int64_t i = 0; i < count; i++) places[(from[i].low >> shift & (DIGITS - 1)) + 1]++;
        for (int digit = 1; digit < DIGITS; digit++) places[digit] += places[digit - 1];
        for (int64_t i = 0; i < count; i++) to[places[from[i].low >> shift & (DIGITS - 1)]++] = from[i];
        range *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

static bool entries_are_apart(const shape_node *node)
{
    if (entries_are_in_order(node)) return true;
    range *ranges = calloc(2 * (size_t)node->count, sizeof *ranges);
    if (!ranges) return false;
    for (int64_t i = 0; i < node->count; i++) ranges[i] = entry_range(node, i);
    const range *sorted =
        sort(ranges, ranges + node->count, node->count, node->measures.high - node->measures.low);
    bool apart = true;
    for (int64_t i = 1; i < node->count && apart; i++) apart = sorted[i - 1].high <= sorted[i].low;
    free(ranges);
    return apart;
}

static bool is_wrapper(const shape_node *node)
{
    return node->kind == SHAPE_INDEXED && node->count == 1;
}

/* Threads that ask at the same time store the same answer. */
static bool node_may_overlap(shape_node *node)
{
    unsigned char known = atomic_load_explicit(&node->overlap, memory_order_relaxed);
    if (known != UNKNOWN) return known == MAY_OVERLAP;
    int64_t count;
    const shape_part *branches = shape_branches(node, &count);
    bool may = !entries_are_apart(node);
    for (int64_t i = 0; i < count && !may; i++) may = shape_may_overlap(&branches[i]);
    atomic_store_explicit(&node->overlap, may ? MAY_OVERLAP : APART, memory_order_relaxed);
    return may;
}

/* Between the items of a part that has several; that fits, as the part's width does. */
static int64_t distance(const shape_part *part)
{
    return part->stride < 0 ? -part->stride : part->stride;
}

static int64_t item_width(const shape_part *part)
{
    return part->node ? part->node->measures.high - part->node->measures.low : part->size;
}

/* Whether all repetitions of `inner` fit in its own gaps, as the columns of a matrix do. */
static bool interleaves(const shape_part *outer, const shape_part *inner)
{
    return inner->count > 1 && distance(outer) >= item_width(inner) &&
           (outer->count - 1) * distance(outer) <= distance(inner) - item_width(inner);
}

bool shape_nodes_may_overlap(const shape_part *part)
{
    shape_node *node = part->node;
    bool apart = part->count == 1 || distance(part) >= item_width(part);
    /* A wrapper keeps no answer, since a layout's own is no full node. */
    if (is_wrapper(node)) return !(apart || interleaves(part, &node->item)) || shape_may_overlap(&node->item);
    return !apart || node_may_overlap(node);
}

void shape_node_assume_overlap(shape_node *node)
{
    atomic_store_explicit(&node->overlap, MAY_OVERLAP, memory_order_relaxed);
}
