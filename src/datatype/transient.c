/* Builds layouts without allocating. */
#include "datatype/transient.h"

#include "base/error.h"
#include "datatype/overlap.h"
#include "datatype/wire.h"

static int64_t no_offset;

/* Gives `item` one entry for each offset. False on overflow. */
static bool index_part(shape_node *node, shape_part *item, const int64_t *offsets, int64_t count)
{
    int64_t low = *offsets, high = *offsets;
    for (int64_t i = 1; i < count; i++) low = min64(low, offsets[i]), high = max64(high, offsets[i]);
    *node = (shape_node){.kind = SHAPE_INDEXED, .count = count, .item = *item, .offsets = (int64_t *)offsets};
    shape_measures *all = &node->measures;
    if (count > 1) shape_node_assume_overlap(node); /* finding out would take memory */
    bool fits = shape_part_measure(item, all) && !__builtin_mul_overflow(all->size, count, &all->size) &&
                !__builtin_add_overflow(all->low, low, &all->low) &&
                !__builtin_add_overflow(all->high, high, &all->high);
    all->blocks *= fits ? count : 0;
    all->depth++;
    *item = (shape_part){0, 1, 0, all->size, node};
    return fits;
}

static rma_status finish(transient *made, rma_type type, shape_part root)
{
    shape_measures all;
    if (!shape_part_measure(&root, &all)) return SHAPE_OVERFLOW();
    made->layout = (rma_layout){
        .bounds = {all.size, all.low, all.high - all.low, all.low, all.high - all.low},
        .type = type,
        .id = LAYOUT_TRANSIENT,
        .wire_size = root.node ? 0 : WIRE_HEADER,
        .blocks = all.blocks,
        .whole = {.kind = SHAPE_INDEXED, .count = 1, .item = root, .offsets = &no_offset, .measures = all}};
    return RMA_OK;
}

rma_status transient_strided(transient *made, rma_type type, const rma_strided *shape, const int64_t *strides)
{
    shape_part root = shape_block(0, shape->length);
    int64_t size = shape->length;
    for (int i = 0; i < shape->dimensions; i++)
        if (!shape->counts[i] || !size) return finish(made, type, shape_block(0, 0));
    for (int i = 0; i < shape->dimensions; i++) {
        int64_t count = shape->counts[i], stride = strides ? strides[i] : size;
        if (__builtin_mul_overflow(size, count, &size)) return SHAPE_OVERFLOW();
        if (shape_fold(&root, count, stride)) continue;
        if (!index_part(&made->nodes[i], &root, &no_offset, 1)) return SHAPE_OVERFLOW();
        root.count = count;
        root.stride = stride;
    }
    return finish(made, type, root);
}

rma_status transient_vector(transient *made, rma_type type, const rma_vector *shape, const int64_t *offsets)
{
    shape_part root = shape_block(0, shape->length);
    if (!offsets || !shape->count || !shape->length)
        return __builtin_mul_overflow(shape->length, shape->count, &root.size) ? SHAPE_OVERFLOW()
                                                                               : finish(made, type, root);
    if (shape->count > (LAYOUT_WIRE_MAX - 2 * WIRE_HEADER) / WIRE_WORD)
        return FAIL(RMA_ERR_LIMIT, "a vector of %" PRId64 " blocks is too long to describe", shape->count);
    if (shape->count == 1) return finish(made, type, shape_block(*offsets, shape->length));
    return index_part(made->nodes, &root, offsets, shape->count) ? finish(made, type, root)
                                                                 : SHAPE_OVERFLOW();
}

rma_status transient_keep(const rma_layout *layout, const rma_layout **kept)
{
    if (LIKELY(layout->id != LAYOUT_TRANSIENT)) {
        *kept = layout_retain(layout);
        return RMA_OK;
    }
    int64_t bytes = layout_wire_size(layout);
    char *wire = malloc((size_t)bytes);
    if (!wire) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout");
    layout_serialise(layout, wire);
    rma_status status = layout_deserialise(wire, bytes, (rma_layout **)kept);
    free(wire);
    return status;
}
