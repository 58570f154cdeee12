/* Finds the simplest shape for repetitions and sequences of parts. */
#include "datatype/normalise.h"
#include "base/error.h"

/* A node with no more entries than this is dissolved into a sequence that holds it once. */
enum { SPLICE_MAX = 8 };

/* A sequence is balanced if it has a part this deep. A node is full with FANOUT entries of its greatest
 * depth. */
enum { BALANCE_DEPTH = 4, FANOUT = 8 };

static bool adjacent(const shape_part *a, const shape_part *b)
{
    return shape_is_block(a) && shape_is_block(b) && a->offset + a->size == b->offset;
}

static shape_part part_of(shape_node *node, int64_t offset)
{
    return (shape_part){offset, 1, 0, node->measures.size, node};
}

/* A node for `item` at the offsets of every `step`th of `count` parts. */
static rma_status make_indexed(shape_builder *builder, shape_part item, const shape_part *parts,
                               int64_t count, int64_t step, shape_part *whole)
{
    shape_node *node;
    TRY(shape_node_new(SHAPE_INDEXED, count / step, &node));
    node->item = item;
    node->item.offset = 0;
    for (int64_t i = 0; i < node->count; i++) node->offsets[i] = parts[i * step].offset - parts[0].offset;
    TRY(shape_node_seal(builder, node));
    *whole = part_of(node, parts[0].offset);
    return RMA_OK;
}

rma_status shape_wrap(shape_builder *builder, shape_part *part)
{
    /* The blocks of an index list all wrap the same part, and must share the node to be seen as alike. */
    shape_node *last = builder->made;
    if (last && last->kind == SHAPE_INDEXED && last->count == 1 && shape_alike(&last->item, part)) {
        *part = part_of(last, part->offset);
        return RMA_OK;
    }
    return make_indexed(builder, *part, part, 1, 1, part);
}

/* Every `step`th part may fall into equal groups with one stride inside them. Returns their size, or 1. */
static int64_t regular_group(const shape_part *parts, int64_t count, int64_t step)
{
    int64_t stride = parts[step].offset - parts[0].offset, span = step;
    while (span < count && parts[span].offset - parts[span - step].offset == stride) span += step;
    if (count % span != 0) return 1;
    for (int64_t group = span; group < count; group += span)
        for (int64_t i = group + step; i < group + span; i += step)
            if (parts[i].offset - parts[i - step].offset != stride) return 1;
    return span / step;
}

/* Parts that differ only in their offsets: strides, level by level, then a list of what is left. */
static rma_status sequence_alike(shape_builder *builder, const shape_part *parts, int64_t count,
                                 shape_part *whole)
{
    *whole = parts[0];
    for (int64_t step = 1; step < count;) {
        int64_t group = regular_group(parts, count, step);
        if (group == 1) return make_indexed(builder, *whole, parts, count, step, whole);
        TRY(shape_repeat(builder, whole, group, parts[step].offset - parts[0].offset));
        step *= group;
    }
    return RMA_OK;
}

static rma_status sequence_unlike(shape_builder *builder, const shape_part *parts, int64_t count,
                                  shape_part *whole)
{
    bool blocks = true;
    for (int64_t i = 0; i < count && blocks; i++) blocks = shape_is_block(&parts[i]);
    shape_node *node;
    TRY(shape_node_new(blocks ? SHAPE_RAGGED : SHAPE_LIST, count, &node));
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = parts[i].offset - parts[0].offset;
        if (blocks) {
            node->offsets[i] = offset;
            node->starts[i + 1] = parts[i].size;
        } else {
            node->parts[i] = parts[i];
            node->parts[i].offset = offset;
        }
    }
    TRY(shape_node_seal(builder, node));
    *whole = part_of(node, parts[0].offset);
    return RMA_OK;
}

static bool all_alike(const shape_part *parts, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (!shape_alike(&parts[0], &parts[i])) return false;
    return true;
}

/* Blocks of one length have the faster loops, so a few chance neighbours among them stay apart. */
static bool mostly_adjacent(const shape_part *parts, int64_t count)
{
    int64_t joins = 0;
    for (int64_t i = 1; i < count; i++) joins += adjacent(&parts[i - 1], &parts[i]);
    return 2 * joins >= count;
}

static bool splices(const shape_part *part)
{
    return part->count == 1 && part->node && part->node->count <= SPLICE_MAX;
}

/* Returns the new count. */
static int64_t append(shape_part *parts, int64_t count, const shape_part *part)
{
    if (count > 0 && adjacent(&parts[count - 1], part)) {
        parts[count - 1].size += part->size;
        return count;
    }
    parts[count] = *part;
    return count + 1;
}

/* Appends the entries of a part that holds its node once. */
static int64_t append_entries(shape_part *parts, int64_t count, const shape_part *holder)
{
    for (int64_t entry = 0; entry < holder->node->count; entry++) {
        shape_part part = shape_entry(holder->node, entry);
        part.offset += holder->offset;
        count = append(parts, count, &part);
    }
    return count;
}

static rma_status parts_new(int64_t count, shape_part **parts)
{
    *parts = reallocarray(NULL, (size_t)count, sizeof **parts);
    return *parts ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout of %" PRId64 " blocks", count);
}

static rma_status sequence_flat(shape_builder *builder, const shape_part *parts, int64_t count,
                                shape_part *whole)
{
    return all_alike(parts, count) ? sequence_alike(builder, parts, count, whole)
                                   : sequence_unlike(builder, parts, count, whole);
}

static int greatest_depth(const shape_part *parts, int64_t count)
{
    int depth = 0;
    for (int64_t i = 0; i < count; i++)
        if (shape_depth(&parts[i]) > depth) depth = shape_depth(&parts[i]);
    return depth;
}

/* Whether a part is a list, held once, that can take in its neighbours without getting deeper. */
static bool has_room(const shape_part *part)
{
    const shape_node *node = part->node;
    if (part->count != 1 || !node || node->kind == SHAPE_INDEXED) return false;
    int deepest = 0;
    for (int64_t i = 0; i < node->count && deepest < FANOUT; i++) {
        shape_part entry = shape_entry(node, i);
        deepest += shape_depth(&entry) + 1 == node->measures.depth;
    }
    return deepest < FANOUT;
}

/* The part that is deeper than all others, if it has room; else NULL. */
static const shape_part *part_to_open(const shape_part *parts, int64_t count)
{
    int depth = greatest_depth(parts, count);
    const shape_part *deepest = NULL;
    for (int64_t i = 0; i < count; i++) {
        if (shape_depth(&parts[i]) < depth) continue;
        if (deepest) return NULL;
        deepest = &parts[i];
    }
    return deepest && has_room(deepest) ? deepest : NULL;
}

/* Joins parts as a B-tree does: the deepest is opened, and each run of shallower parts becomes one, a level
 * down. So a level is added only above two equally deep parts, a repeated one or a full one, and the size at
 * least doubles with every two levels. Appending to a layout makes a few small nodes for each level. */
static rma_status sequence_balanced(shape_builder *builder, const shape_part *parts, int64_t count,
                                    shape_part *whole)
{
    const shape_part *opened = part_to_open(parts, count);
    shape_part *list;
    TRY(parts_new(count + (opened ? opened->node->count : 0), &list));
    int64_t used = 0, grouped = 0;
    for (const shape_part *part = parts; part < parts + count; part++)
        used = part == opened ? append_entries(list, used, part) : append(list, used, part);

    int depth = greatest_depth(list, used);
    rma_status status = RMA_OK;
    for (int64_t first = 0, end; first < used && status == RMA_OK; first = end) {
        shape_part group = list[first];
        for (end = first + 1; end < used && shape_depth(&group) < depth && shape_depth(&list[end]) < depth;)
            end++;
        if (end - first > 1) status = sequence_balanced(builder, list + first, end - first, &group);
        list[grouped++] = group;
    }
    if (status == RMA_OK) status = sequence_flat(builder, list, grouped, whole);
    free(list);
    return status;
}

rma_status shape_sequence(shape_builder *builder, const shape_part *parts, int64_t count, shape_part *whole)
{
    if (count <= 0) {
        *whole = shape_block(0, 0);
        return RMA_OK;
    }
    if (all_alike(parts, count) && !mostly_adjacent(parts, count))
        return sequence_alike(builder, parts, count, whole);
    if (greatest_depth(parts, count) >= BALANCE_DEPTH) return sequence_balanced(builder, parts, count, whole);

    int64_t room = count, used = 0;
    for (int64_t i = 0; i < count; i++)
        if (splices(&parts[i])) room += parts[i].node->count;
    shape_part *merged;
    TRY(parts_new(room, &merged));
    for (int64_t i = 0; i < count; i++)
        used = splices(&parts[i]) ? append_entries(merged, used, &parts[i]) : append(merged, used, &parts[i]);
    rma_status status = sequence_flat(builder, merged, used, whole);
    free(merged);
    return status;
}
