/* The public constructors: their argument checks and MPI's rules for the lower and upper bound. */
#include "base/error.h"
#include "datatype/layout.h"
#include "datatype/normalise.h"

static rma_status check_given(const void *pointer, const char *name)
{
    return pointer ? RMA_OK : FAIL(RMA_ERR_ARG, "a layout constructor's `%s` is NULL", name);
}

static rma_status check_count(int64_t count, const char *name)
{
    return count >= 0 ? RMA_OK : FAIL(RMA_ERR_COUNT, "a layout's %s is negative: %" PRId64, name, count);
}

static rma_status check_layouts(const rma_layout *inner, rma_layout **layout)
{
    if (!inner) return FAIL(RMA_ERR_TYPE, "the inner layout is NULL");
    return check_given(layout, "layout");
}

static layout_draft draft_of(const rma_layout *layout)
{
    const rma_bounds *bounds = &layout->bounds;
    return (layout_draft){layout->whole.item, bounds->lb, bounds->lb + bounds->extent, layout->type,
                          layout->resized};
}

/* With neither data nor set bounds, a layout has no place and adds nothing to the bounds of another. */
static bool draft_has_bounds(const layout_draft *draft)
{
    return draft->resized || draft->root.size != 0;
}

static ALWAYS_INLINE rma_status draft_repeat(shape_builder *builder, layout_draft *draft, int64_t count,
                                             int64_t stride)
{
    if (count == 0 || !draft_has_bounds(draft)) {
        *draft = (layout_draft){.root = shape_block(0, 0), .type = draft->type};
        return RMA_OK;
    }
    if (!shape_spread(&draft->lb, &draft->ub, 0, count, stride)) return SHAPE_OVERFLOW();
    return shape_repeat(builder, &draft->root, count, stride);
}

/* Makes the layout unless `status` is an error, and clears the builder either way. */
static ALWAYS_INLINE rma_status finish(rma_status status, shape_builder *builder, const layout_draft *draft,
                                       rma_layout **layout)
{
    if (status == RMA_OK) status = layout_make(draft, layout);
    if (builder->made) shape_builder_clear(builder);
    return status;
}

rma_status rma_layout_vector(int64_t count, int64_t length, int64_t stride, const rma_layout *inner,
                             rma_layout **layout)
{
    TRY(check_layouts(inner, layout));
    TRY(check_count(count, "count"));
    TRY(check_count(length, "block length"));
    shape_builder builder = {0};
    layout_draft draft = draft_of(inner);
    rma_status status = draft_repeat(&builder, &draft, count ? length : 0, inner->bounds.extent);
    if (status == RMA_OK) status = draft_repeat(&builder, &draft, count, stride);
    return finish(status, &builder, &draft, layout);
}

rma_status rma_layout_contiguous(int64_t count, const rma_layout *inner, rma_layout **layout)
{
    return rma_layout_vector(count, 1, inner ? inner->bounds.extent : 0, inner, layout);
}

rma_status rma_layout_resized(const rma_layout *inner, int64_t lb, int64_t extent, rma_layout **layout)
{
    TRY(check_layouts(inner, layout));
    layout_draft draft = {.root = inner->whole.item, .lb = lb, .type = inner->type, .resized = true};
    if (__builtin_add_overflow(lb, extent, &draft.ub)) return SHAPE_OVERFLOW();
    return layout_make(&draft, layout);
}

/* Adds the next slower dimension of an array. `ub` is the extent of the dimensions so far. */
static ALWAYS_INLINE rma_status add_dimension(shape_builder *builder, layout_draft *draft, int64_t size,
                                              int64_t subsize, int64_t start)
{
    int64_t stride = draft->ub;
    if (__builtin_mul_overflow(stride, size, &draft->ub) ||
        __builtin_add_overflow(draft->root.offset, start * stride, &draft->root.offset))
        return SHAPE_OVERFLOW();
    return shape_repeat(builder, &draft->root, subsize, stride);
}

rma_status rma_layout_subarray(int dimensions, const int64_t *sizes, const int64_t *subsizes,
                               const int64_t *starts, rma_array_order order, const rma_layout *inner,
                               rma_layout **layout)
{
    TRY(check_layouts(inner, layout));
    if (dimensions < 1) return FAIL(RMA_ERR_ARG, "a subarray cannot have %d dimensions", dimensions);
    TRY(check_given(sizes, "sizes"));
    TRY(check_given(subsizes, "subsizes"));
    TRY(check_given(starts, "starts"));
    if (order != RMA_ORDER_C && order != RMA_ORDER_FORTRAN)
        return FAIL(RMA_ERR_ARG, "%d is not an array order", (int)order);
    for (int i = 0; i < dimensions; i++)
        if (sizes[i] < 0 || subsizes[i] < 0 || starts[i] < 0 || starts[i] > sizes[i] - subsizes[i])
            return FAIL(RMA_ERR_ARG,
                        "dimension %d of a subarray: %" PRId64 " elements from %" PRId64
                        " do not lie within %" PRId64,
                        i, subsizes[i], starts[i], sizes[i]);

    shape_builder builder = {0};
    layout_draft draft = {inner->whole.item, 0, inner->bounds.extent, inner->type, true};
    rma_status status = RMA_OK;
    for (int i = 0; i < dimensions && status == RMA_OK; i++) {
        int at = order == RMA_ORDER_C ? dimensions - 1 - i : i;
        status = add_dimension(&builder, &draft, sizes[at], subsizes[at], starts[at]);
    }
    return finish(status, &builder, &draft, layout);
}

/* The arguments of the three constructors that take lists. A step of 0 gives all blocks one value. */
typedef struct block_list {
    int64_t count;
    const int64_t *lengths, *displacements;
    const rma_layout *const *members;
    int64_t length_step, member_step;
} block_list;

/* A layout that grows block by block. */
typedef struct gathering {
    layout_draft draft;
    shape_part *parts;
    int64_t count, size;
    int64_t low, high; /* of the data */
} gathering;

/* Set bounds outrank those of mere data, as MPI's lb and ub markers do. */
static void gather_bounds(gathering *all, const layout_draft *block, int64_t lb, int64_t ub)
{
    layout_draft *draft = &all->draft;
    if (draft->resized && !block->resized) return;
    bool first = block->resized ? !draft->resized : all->count == 0;
    draft->lb = first ? lb : min64(draft->lb, lb);
    draft->ub = first ? ub : max64(draft->ub, ub);
    draft->resized = block->resized;
}

/* False on overflow. */
static bool gather_block(gathering *all, const layout_draft *block, const shape_measures *measures,
                         int64_t displacement)
{
    int64_t lb, ub, low, high;
    if (!draft_has_bounds(block)) return true;
    if (__builtin_add_overflow(block->lb, displacement, &lb) ||
        __builtin_add_overflow(block->ub, displacement, &ub))
        return false;
    gather_bounds(all, block, lb, ub);
    if (measures->size == 0) return true;
    if (__builtin_add_overflow(measures->low, displacement, &low) ||
        __builtin_add_overflow(measures->high, displacement, &high) ||
        __builtin_add_overflow(all->size, measures->size, &all->size))
        return false;
    all->low = min64(all->low, low);
    all->high = max64(all->high, high);
    all->draft.type = all->count == 0 || all->draft.type == block->type ? block->type : RMA_TYPE_MIXED;
    const shape_part *root = &block->root;
    all->parts[all->count++] =
        (shape_part){root->offset + displacement, root->count, root->stride, root->size, root->node};
    return true;
}

static ALWAYS_INLINE rma_status gather(shape_builder *builder, const block_list *list, gathering *all)
{
    const rma_layout *known_member = NULL;
    int64_t known_length = 0, width;
    layout_draft block = {0};
    shape_measures measures = {0};
    for (int64_t i = 0; i < list->count; i++) {
        const rma_layout *member = list->members[i * list->member_step];
        int64_t length = list->lengths[i * list->length_step];
        if (!member) return FAIL(RMA_ERR_TYPE, "the layout of block %" PRId64 " is NULL", i);
        if (length < 0)
            return FAIL(RMA_ERR_COUNT, "the length of block %" PRId64 " is negative: %" PRId64, i, length);
        if (member != known_member || length != known_length) {
            block = draft_of(member);
            TRY(draft_repeat(builder, &block, length, member->bounds.extent));
            if (!shape_part_measure(&block.root, &measures)) return SHAPE_OVERFLOW();
            known_member = member;
            known_length = length;
        }
        if (!gather_block(all, &block, &measures, list->displacements[i])) return SHAPE_OVERFLOW();
    }
    if (all->count > 0 && __builtin_sub_overflow(all->high, all->low, &width)) return SHAPE_OVERFLOW();
    shape_part root;
    TRY(shape_sequence(builder, all->parts, all->count, &root));
    all->draft.root = root;
    return RMA_OK;
}

/* `type` is for a result without data. */
static rma_status make_list(const block_list *list, rma_type type, rma_layout **layout)
{
    TRY(check_count(list->count, "count"));
    if (list->count > 0) {
        TRY(check_given(list->lengths, "lengths"));
        TRY(check_given(list->displacements, "displacements"));
        TRY(check_given(list->members, "members"));
    }
    gathering all = {.draft.type = type, .low = INT64_MAX, .high = INT64_MIN};
    all.parts = reallocarray(NULL, (size_t)list->count + 1, sizeof *all.parts);
    if (!all.parts)
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a layout of %" PRId64 " blocks", list->count);
    shape_builder builder = {0};
    rma_status status = gather(&builder, list, &all);
    free(all.parts);
    return finish(status, &builder, &all.draft, layout);
}

rma_status rma_layout_indexed(int64_t count, const int64_t *lengths, const int64_t *displacements,
                              const rma_layout *inner, rma_layout **layout)
{
    TRY(check_layouts(inner, layout));
    return make_list(&(block_list){count, lengths, displacements, &inner, 1, 0}, inner->type, layout);
}

rma_status rma_layout_indexed_block(int64_t count, int64_t length, const int64_t *displacements,
                                    const rma_layout *inner, rma_layout **layout)
{
    TRY(check_layouts(inner, layout));
    TRY(check_count(length, "block length"));
    return make_list(&(block_list){count, &length, displacements, &inner, 0, 0}, inner->type, layout);
}

rma_status rma_layout_struct(int64_t count, const int64_t *lengths, const int64_t *displacements,
                             const rma_layout *const *members, rma_layout **layout)
{
    TRY(check_given(layout, "layout"));
    return make_list(&(block_list){count, lengths, displacements, members, 1, 1}, RMA_TYPE_MIXED, layout);
}
