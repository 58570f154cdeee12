/* Applies operations to the host's memory. */
#include "region/operation.h"

void side_pack_layout(side from, int64_t position, void *packed, int64_t bytes)
{
    walker walk;
    side_walk(&from, position, bytes, &walk);
    walk_pack(&walk, packed, bytes);
}

void side_unpack_layout(side to, int64_t position, const void *packed, int64_t bytes)
{
    walker walk;
    side_walk(&to, position, bytes, &walk);
    walk_unpack(&walk, packed, bytes);
}

static NOINLINE void side_copy_layouts(side to, int64_t to_position, side from, int64_t from_position,
                                       int64_t bytes)
{
    walker writer, reader;
    side_walk(&to, to_position, bytes, &writer);
    side_walk(&from, from_position, bytes, &reader);
    walk_copy(&writer, &reader, bytes);
}

static ALWAYS_INLINE void side_copy(const side *to, int64_t to_position, const side *from,
                                    int64_t from_position, int64_t bytes)
{
    if (!from->layout)
        side_unpack(to, to_position, address_at(from->address, from_position), bytes);
    else if (!to->layout)
        side_pack(from, from_position, address_at(to->address, to_position), bytes);
    else
        side_copy_layouts(*to, to_position, *from, from_position, bytes);
}

static NOINLINE rma_status apply_swap(const operation *what, const update_area *area)
{
    char old[ELEMENT_MAX];
    TRY(update_swap(area, what->offset, what->source.address + what->bytes, what->source.address, old,
                    what->type));
    side_unpack(&what->result, 0, old, what->bytes);
    return RMA_OK;
}

static NOINLINE rma_status apply_walking(const operation *what, const update_area *area, int64_t position,
                                         int64_t bytes)
{
    bool supplies = what->op != RMA_NO_OP, fetches = what->kind == ACCESS_FETCH;
    walker memory, source, result;
    side part = operation_target(what, area->base);
    side_walk(&part, position, bytes, &memory);
    side_walk(&what->source, 0, bytes, &source);
    side_walk(&what->result, 0, bytes, &result);
    return update_walk(area, what->low, what->high, &memory, supplies ? &source : NULL,
                       fetches ? &result : NULL, bytes, what->type, what->op);
}

/* The scaled pieces stay in the first cache. */
static NOINLINE rma_status apply_scaled(const operation *what, const update_area *area, int64_t position,
                                        int64_t bytes)
{
    _Alignas(CACHE_LINE) char scaled[8192];
    operation plain = *what;
    plain.scale = NULL;
    plain.source = (side){.address = scaled};
    for (int64_t done = 0, piece; (piece = min64(bytes - done, sizeof scaled)); done += piece) {
        side_pack(&what->source, done, scaled, piece);
        operation_scale(what, scaled, piece);
        TRY(operation_apply(&plain, area, position + done, piece));
    }
    return RMA_OK;
}

rma_status operation_apply(const operation *what, const update_area *area, int64_t position, int64_t bytes)
{
    assert(!operation_is_staged(what) && position >= 0 && bytes > 0);
    side part = operation_target(what, area->base);
    bool supplies = what->op != RMA_NO_OP, fetches = what->kind == ACCESS_FETCH;
    if (what->kind == ACCESS_PUT)
        side_copy(&part, position, &what->source, 0, bytes);
    else if (what->kind == ACCESS_GET)
        side_copy(&what->result, 0, &part, position, bytes);
    else if (what->kind == ACCESS_SWAP)
        return apply_swap(what, area);
    else if (UNLIKELY(what->scale))
        return apply_scaled(what, area, position, bytes);
    else if (what->layout || what->source.layout || what->result.layout ||
             elements[what->type].size != elements[what->type].extent)
        return apply_walking(what, area, position, bytes);
    else
        return update_array(area, what->offset + position, supplies ? what->source.address : NULL,
                            fetches ? what->result.address : NULL, bytes, what->type, what->op);
    return RMA_OK;
}

rma_status operation_out_of_range(const operation *what, int rank, int64_t size)
{
    if (size == INT64_MAX)
        return FAIL(RMA_ERR_RANGE, "the address %" PRId64 " at rank %d is negative", what->low, rank);
    return FAIL(RMA_ERR_RANGE,
                "bytes %" PRId64 " to %" PRId64 " are outside the %" PRId64
                " of rank %d's part of the window",
                what->low, what->high - 1, size, rank);
}
