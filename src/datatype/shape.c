/* The life of a shape's nodes: allocation, measuring, numbering and reference counts. */
#include "datatype/shape.h"
#include "base/error.h"
#include <pthread.h>

void shape_describe_overflow(void)
{
    error_describe("the layout's size or bounds do not fit in 64 bits");
}

rma_status shape_node_new(shape_kind kind, int64_t count, shape_node **node)
{
    assert(count > 0);
    size_t entries = (size_t)count;
    size_t starts = kind == SHAPE_INDEXED ? 0 : entries + 1;
    size_t entry_size = kind == SHAPE_LIST ? sizeof(shape_part) : sizeof(int64_t);
    shape_node *made = malloc(sizeof *made + starts * sizeof(int64_t) + entries * entry_size);
    if (!made) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout of %" PRId64 " blocks", count);
    int64_t *arrays = (int64_t *)(made + 1);
    *made = (shape_node){.kind = kind, .count = count, .starts = starts ? arrays : NULL, .references = 1};
    if (kind == SHAPE_LIST)
        made->parts = (shape_part *)(arrays + starts);
    else
        made->offsets = arrays + starts;
    *node = made;
    return RMA_OK;
}

static bool measure_indexed(shape_node *node)
{
    shape_measures *all = &node->measures;
    int64_t least = INT64_MAX, most = INT64_MIN, moved;
    for (int64_t i = 0; i < node->count; i++) {
        least = min64(least, node->offsets[i]);
        most = max64(most, node->offsets[i]);
    }
    return shape_part_measure(&node->item, all) && !__builtin_add_overflow(all->low, least, &all->low) &&
           !__builtin_add_overflow(all->high, most, &all->high) &&
           !__builtin_add_overflow(node->item.offset, least, &moved) &&
           !__builtin_add_overflow(node->item.offset, most, &moved) &&
           !__builtin_mul_overflow(all->size, node->count, &all->size) &&
           !__builtin_mul_overflow(all->blocks, node->count, &all->blocks);
}

static bool measure_entries(shape_node *node)
{
    shape_measures all = {.low = INT64_MAX, .high = INT64_MIN}, one;
    node->starts[0] = 0;
    for (int64_t i = 0; i < node->count; i++) {
        shape_part part =
            node->kind == SHAPE_LIST ? node->parts[i] : shape_block(node->offsets[i], node->starts[i + 1]);
        if (!shape_part_measure(&part, &one) || __builtin_add_overflow(all.size, one.size, &all.size))
            return false;
        node->starts[i + 1] = all.size;
        all.low = min64(all.low, one.low);
        all.high = max64(all.high, one.high);
        all.blocks += one.blocks; /* no more than the size */
        if (one.depth > all.depth) all.depth = one.depth;
    }
    node->measures = all;
    return true;
}

static rma_status measure(shape_node *node)
{
    int64_t width;
    if (!(node->kind == SHAPE_INDEXED ? measure_indexed(node) : measure_entries(node)) ||
        __builtin_sub_overflow(node->measures.high, node->measures.low, &width))
        return SHAPE_OVERFLOW();
    if (++node->measures.depth > SHAPE_DEPTH_MAX)
        return FAIL(RMA_ERR_LIMIT, "the layout is nested more than %d deep after normalisation",
                    SHAPE_DEPTH_MAX);
    return RMA_OK;
}

rma_status shape_node_seal(shape_builder *builder, shape_node *node)
{
    rma_status status = measure(node);
    if (status != RMA_OK) {
        free(node);
        return status;
    }
    int64_t count;
    const shape_part *branches = shape_branches(node, &count);
    node->wire_bound = wire_node_size(node);
    for (int64_t i = 0; i < count; i++) {
        if (!branches[i].node) continue;
        shape_node_retain(branches[i].node);
        node->wire_bound = min64(node->wire_bound + branches[i].node->wire_bound, LAYOUT_WIRE_MAX);
    }
    node->made_before = builder->made;
    builder->made = node;
    return RMA_OK;
}

/* Marks tell which nodes have been seen. Without them a shared node could double the size at each level. */
static uint64_t current_visit;

static int64_t visit(shape_node *node, int64_t *numbered, void (*each)(const shape_node *, void *),
                     void *argument)
{
    if (!node || node->visit == current_visit) return 0;
    int64_t count, bytes = wire_node_size(node);
    const shape_part *branches = shape_branches(node, &count);
    for (int64_t i = 0; i < count; i++) bytes += visit(branches[i].node, numbered, each, argument);
    node->visit = current_visit;
    node->number = (*numbered)++;
    if (each) each(node, argument);
    return bytes;
}

int64_t shape_visit(shape_node *root, void (*each)(const shape_node *, void *), void *argument)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    current_visit++;
    int64_t numbered = 0, bytes = visit(root, &numbered, each, argument);
    pthread_mutex_unlock(&lock);
    return bytes;
}

void shape_node_retain(shape_node *node)
{
    if (node) shape_reference_take(&node->references);
}

void shape_node_release(shape_node *node)
{
    if (!node || !shape_reference_drop(&node->references)) return;
    int64_t count;
    const shape_part *branches = shape_branches(node, &count);
    for (int64_t i = 0; i < count; i++) shape_node_release(branches[i].node);
    free(node);
}

void shape_builder_clear(shape_builder *builder)
{
    while (builder->made) {
        shape_node *node = builder->made;
        builder->made = node->made_before;
        shape_node_release(node);
    }
}
