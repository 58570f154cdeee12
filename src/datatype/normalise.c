/* Finds the simplest shape for repetitions and sequences of parts. */
#include "datatype/normalise.h"
#include "base/error.h"
#include <inttypes.h>
#include <stdlib.h>

/* A node with no more entries than this is dissolved into a sequence that holds it once. */
enum { SPLICE_MAX = 8 };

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

rma_status shape_sequence(shape_builder *builder, const shape_part *parts, int64_t count, shape_part *whole)
{
    if (count <= 0) {
        *whole = shape_block(0, 0);
        return RMA_OK;
    }
    if (all_alike(parts, count) && !mostly_adjacent(parts, count))
        return sequence_alike(builder, parts, count, whole);

    int64_t room = count, used = 0;
    for (int64_t i = 0; i < count; i++)
        if (splices(&parts[i])) room += parts[i].node->count;
    shape_part *merged = reallocarray(NULL, (size_t)room, sizeof *merged);
    if (!merged) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout of %" PRId64 " blocks", room);
    for (int64_t i = 0; i < count; i++) {
        if (!splices(&parts[i])) {
            used = append(merged, used, &parts[i]);
            continue;
        }
        for (int64_t entry = 0; entry < parts[i].node->count; entry++) {
            shape_part part = shape_entry(parts[i].node, entry);
            part.offset += parts[i].offset;
            used = append(merged, used, &part);
        }
    }
    rma_status status = all_alike(merged, used) ? sequence_alike(builder, merged, used, whole)
                                                : sequence_unlike(builder, merged, used, whole);
    free(merged);
    return status;
}
