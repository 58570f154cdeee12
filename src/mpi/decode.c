/* Rebuilds a derived datatype as a layout, from the arguments that the host says it was made with. */
#include "decode.h"

/* Combiners that not every header of a family names. Those of MPI-1 have their successors' arguments. */
#if defined(MPI_ABI_VERSION) && !defined(SHIM_MPICH) && !defined(OPEN_MPI)
enum { COMBINER_VALUE_INDEX = MPI_COMBINER_VALUE_INDEX };
#define MODERN(combiner) (combiner)
#else
enum { COMBINER_VALUE_INDEX = MPI_COMBINER_HINDEXED_BLOCK + 1 };
#define MODERN(combiner)                                                                                \
    ((combiner) + ((combiner) + 1 == MPI_COMBINER_HVECTOR || (combiner) + 1 == MPI_COMBINER_HINDEXED || \
                   (combiner) + 1 == MPI_COMBINER_STRUCT))
#endif

struct envelope {
    MPI_Count integers, addresses, counts, types;
    int combiner;
};

/* A constructor's call: its numbers in the order of its parameters, and its types. */
struct contents {
    int combiner;
    int64_t *numbers;
    int64_t type_count;
    MPI_Datatype *types;
    const rma_layout **layouts; /* of the types */
};

static int read_envelope(MPI_Datatype type, struct envelope *e)
{
    if (host.PMPI_Type_get_envelope_c)
        return host.PMPI_Type_get_envelope_c(type, &e->integers, &e->addresses, &e->counts, &e->types,
                                             &e->combiner);
    int integers = 0;
    int addresses = 0;
    int types = 0;
    int code = host.Type_get_envelope(type, &integers, &addresses, &types, &e->combiner);
    *e = (struct envelope){integers, addresses, 0, types, e->combiner};
    return code;
}

/* `space` has two words for each argument. */
static int read_contents(MPI_Datatype type, const struct envelope *e, int64_t *space,
                         struct contents *contents)
{
    int64_t *numbers = space;
    MPI_Aint *addresses = (MPI_Aint *)(numbers + e->integers + e->addresses + e->counts);
    MPI_Count *counts = (MPI_Count *)(addresses + e->addresses);
    const rma_layout **layouts = (const rma_layout **)(counts + e->counts);
    MPI_Datatype *types = (MPI_Datatype *)(layouts + e->types);
    int *integers = (int *)(types + e->types);
    TRY(host.PMPI_Type_get_contents_c
            ? host.PMPI_Type_get_contents_c(type, e->integers, e->addresses, e->counts, e->types, integers,
                                            addresses, counts, types)
            : host.Type_get_contents(type, (int)e->integers, (int)e->addresses, (int)e->types, integers,
                                     addresses, types));
    *contents = (struct contents){MODERN(e->combiner), numbers, e->types, types, layouts};

    /* Only the array constructors have plain integers before their large counts. */
    MPI_Count leading = e->combiner == MPI_COMBINER_SUBARRAY ? 1 : e->combiner == MPI_COMBINER_DARRAY ? 3 : 0;
    for (MPI_Count i = 0; i < leading; i++) *numbers++ = integers[i];
    for (MPI_Count i = 0; i < e->counts; i++) *numbers++ = counts[i];
    for (MPI_Count i = leading; i < e->integers; i++) *numbers++ = integers[i];
    for (MPI_Count i = 0; i < e->addresses; i++) *numbers++ = addresses[i];
    return MPI_SUCCESS;
}

/* Turns displacements in repetitions of `inner` into bytes. */
static int scale(int64_t *displacements, int64_t count, const rma_layout *inner)
{
    int64_t extent = rma_layout_bounds(inner).extent;
    for (int64_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(displacements[i], extent, &displacements[i]))
            return FAIL(MPI_ERR_TYPE, "a displacement of the datatype overflows 64 bits");
    return MPI_SUCCESS;
}

/* Of `size` repetitions of `inner`, dealt out in blocks to `ranks` ranks in turn, those of `rank`. */
static rma_status distribute(int64_t size, int64_t block, int64_t ranks, int64_t rank,
                             const rma_layout *inner, rma_layout **layout)
{
    int64_t extent = rma_layout_bounds(inner).extent;
    int64_t whole_blocks = size / block;
    int64_t mine = whole_blocks / ranks + (rank < whole_blocks % ranks);
    int64_t rest = rank == whole_blocks % ranks ? size % block : 0;
    rma_layout *blocks = NULL;
    rma_layout *all = NULL;
    rma_status status = rma_layout_vector(mine, block, mine > 1 ? ranks * block * extent : 0, inner, &blocks);
    if (status == RMA_OK)
        status =
            rma_layout_struct(2, (int64_t[]){mine > 0, rest},
                              (int64_t[]){mine ? rank * block * extent : 0, whole_blocks * block * extent},
                              (const rma_layout *[]){blocks, inner}, &all);
    if (status == RMA_OK) status = rma_layout_resized(all, 0, size * extent, layout);
    rma_layout_free(blocks);
    rma_layout_free(all);
    return status;
}

static rma_status build_darray(const int64_t *numbers, const rma_layout *element, rma_layout **layout)
{
    int64_t dimensions = numbers[2];
    const int64_t *sizes = numbers + 3;
    const int64_t *distributions = sizes + dimensions;
    const int64_t *blocks = distributions + dimensions;
    const int64_t *grid = blocks + dimensions;
    bool c_order = grid[dimensions] == MPI_ORDER_C;

    rma_layout *built = NULL;
    rma_status status = rma_layout_contiguous(1, element, &built);
    for (int64_t step = 0; step < dimensions && status == RMA_OK; step++) {
        int64_t d = c_order ? dimensions - 1 - step : step;
        int64_t rank = numbers[1]; /* the grid of ranks is in C order, whatever the array's */
        for (int64_t later = d + 1; later < dimensions; later++) rank /= grid[later];
        int64_t ranks = distributions[d] == MPI_DISTRIBUTE_NONE ? 1 : grid[d];
        int64_t block = distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + ranks - 1) / ranks;
        if (distributions[d] != MPI_DISTRIBUTE_NONE && blocks[d] != MPI_DISTRIBUTE_DFLT_DARG)
            block = blocks[d];
        rma_layout *inner = built;
        status = distribute(sizes[d], block > 0 ? block : 1, ranks, rank % ranks, inner, &built);
        rma_layout_free(inner);
    }
    if (status == RMA_OK) *layout = built;
    return status;
}

/* Members without data, such as MPI_LB and MPI_UB, only move the bounds, which the host supplies. */
static rma_status build_struct(const struct contents *contents, rma_layout **layout)
{
    int64_t *lengths = contents->numbers + 1;
    int64_t *displacements = lengths + contents->type_count;
    int64_t kept = 0;
    for (int64_t i = 0; i < contents->type_count; i++) {
        if (lengths[i] == 0 || rma_layout_bounds(contents->layouts[i]).size == 0) continue;
        lengths[kept] = lengths[i];
        displacements[kept] = displacements[i];
        contents->layouts[kept++] = contents->layouts[i];
    }
    return rma_layout_struct(kept, lengths, displacements, contents->layouts, layout);
}

static int build(const struct contents *contents, rma_layout **layout)
{
    int64_t *n = contents->numbers;
    if (contents->combiner == MPI_COMBINER_STRUCT) return error_from_engine(build_struct(contents, layout));
    if (contents->type_count != 1) return FAIL(MPI_ERR_TYPE, "combiner %d is unknown", contents->combiner);
    const rma_layout *inner = contents->layouts[0];
    switch (contents->combiner) {
    case MPI_COMBINER_DUP: return error_from_engine(rma_layout_contiguous(1, inner, layout));
    case MPI_COMBINER_CONTIGUOUS: return error_from_engine(rma_layout_contiguous(n[0], inner, layout));
    case MPI_COMBINER_VECTOR: TRY(scale(n + 2, 1, inner)); /* fall through */
    case MPI_COMBINER_HVECTOR: return error_from_engine(rma_layout_vector(n[0], n[1], n[2], inner, layout));
    case MPI_COMBINER_INDEXED: TRY(scale(n + 1 + n[0], n[0], inner)); /* fall through */
    case MPI_COMBINER_HINDEXED:
        return error_from_engine(rma_layout_indexed(n[0], n + 1, n + 1 + n[0], inner, layout));
    case MPI_COMBINER_INDEXED_BLOCK: TRY(scale(n + 2, n[0], inner)); /* fall through */
    case MPI_COMBINER_HINDEXED_BLOCK:
        return error_from_engine(rma_layout_indexed_block(n[0], n[1], n + 2, inner, layout));
    case MPI_COMBINER_SUBARRAY:
        return error_from_engine(rma_layout_subarray(
            (int)n[0], n + 1, n + 1 + n[0], n + 1 + 2 * n[0],
            n[1 + 3 * n[0]] == MPI_ORDER_C ? RMA_ORDER_C : RMA_ORDER_FORTRAN, inner, layout));
    case MPI_COMBINER_DARRAY: return error_from_engine(build_darray(n, inner, layout));
    case MPI_COMBINER_RESIZED: return error_from_engine(rma_layout_resized(inner, n[0], n[1], layout));
    default: return FAIL(MPI_ERR_TYPE, "combiner %d is unknown", contents->combiner);
    }
}

/* Hosts pad extents for alignment, each in its own way, so the host has the last word on the bounds. */
static int describe_derived(MPI_Datatype type, const struct contents *contents,
                            struct description *description)
{
    rma_layout *layout = NULL;
    TRY(build(contents, &layout));
    description->layout = layout;
    rma_bounds bounds = rma_layout_bounds(layout);
    description->empty = bounds.size == 0;
    MPI_Aint lb = 0;
    MPI_Aint extent = 0;
    TRY(error_from_host(host.Type_get_extent(type, &lb, &extent)));
    if (lb == bounds.lb && extent == bounds.extent) return MPI_SUCCESS;
    rma_layout *resized = NULL;
    TRY(error_from_engine(rma_layout_resized(layout, lb, extent, &resized)));
    rma_layout_free(layout);
    description->layout = resized;
    return MPI_SUCCESS;
}

static int describe(MPI_Datatype type, const struct contents *contents, struct description *description)
{
    switch (contents->combiner) {
    case MPI_COMBINER_NAMED: return predefined_describe(type, predefined_named(type), description);
    case MPI_COMBINER_F90_INTEGER:
    case MPI_COMBINER_F90_REAL:
    case MPI_COMBINER_F90_COMPLEX:
        return predefined_describe(type, predefined_f90(type, contents->combiner, contents->numbers),
                                   description);
    case COMBINER_VALUE_INDEX:
        return predefined_describe(
            type,
            predefined_pair(rma_layout_type(contents->layouts[0]), rma_layout_type(contents->layouts[1])),
            description);
    default: return describe_derived(type, contents, description);
    }
}

/* A type whose members are being decoded. Types nest too deeply for the call stack. */
struct frame {
    struct frame *outer;
    MPI_Datatype type;
    struct contents contents;
    int64_t known; /* members whose layouts the contents have */
    int64_t space[];
};

static int frame_push(MPI_Datatype type, struct frame **top)
{
    struct envelope envelope = {0};
    if (!type || type == MPI_DATATYPE_NULL) return FAIL(MPI_ERR_TYPE, "a datatype is MPI_DATATYPE_NULL");
    if (read_envelope(type, &envelope) != MPI_SUCCESS) return FAIL(MPI_ERR_TYPE, "a datatype is invalid");
    MPI_Count arguments = envelope.integers + envelope.addresses + envelope.counts + envelope.types;
    struct frame *frame = malloc(sizeof *frame + 2 * (size_t)arguments * sizeof(int64_t));
    TRY(error_unless_allocated(frame));
    *frame = (struct frame){.outer = *top, .type = type, .contents.combiner = envelope.combiner};
    *top = frame;
    if (envelope.combiner == MPI_COMBINER_NAMED) return MPI_SUCCESS;
    return error_from_host(read_contents(type, &envelope, frame->space, &frame->contents));
}

/* The host handed out a reference to each derived member. One that was never described, after an error,
 * is left alone, since freeing a predefined type would be a second error. */
static void frame_pop(struct frame **top)
{
    struct frame *frame = *top;
    *top = frame->outer;
    for (int64_t i = 0; i < frame->contents.type_count; i++) {
        const struct description *member = datatype_cached(frame->contents.types[i]);
        if (member && !member->predefined) datatype_free(&frame->contents.types[i]);
    }
    free(frame);
}

/* Goes down to the next member that is not cached or, if there is none, caches the type and goes up. */
static int step(struct frame **top, const struct description **cached)
{
    struct frame *frame = *top;
    for (; frame->known < frame->contents.type_count; frame->known++) {
        const struct description *member = datatype_cached(frame->contents.types[frame->known]);
        if (!member) return frame_push(frame->contents.types[frame->known], top);
        frame->contents.layouts[frame->known] = member->layout;
    }
    struct description description = {0};
    int code = describe(frame->type, &frame->contents, &description);
    if (code == MPI_SUCCESS) code = datatype_remember(frame->type, &description, cached);
    if (code != MPI_SUCCESS && description.element == RMA_TYPE_MIXED)
        rma_layout_free((rma_layout *)description.layout);
    frame_pop(top);
    return code;
}

int decode_type(MPI_Datatype type, const struct description **description)
{
    struct frame *top = NULL;
    int code = frame_push(type, &top);
    while (top && code == MPI_SUCCESS) code = step(&top, description);
    while (top) frame_pop(&top);
    return code;
}

/* Predefined types are known by their names, so one is looked up before the program renames it. */
EXPORT(int, Type_set_name, (MPI_Datatype type, const char *name))
{
    host_bind();
    struct envelope envelope = {0};
    if (type && type != MPI_DATATYPE_NULL && read_envelope(type, &envelope) == MPI_SUCCESS &&
        envelope.combiner == MPI_COMBINER_NAMED)
        (void)decode_unless_cached(type, &(const struct description *){NULL});
    return host.Type_set_name(type, name);
}
