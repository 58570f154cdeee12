/* Carries out operations on a device's memory, a piece at a time, in the pinned buffers of a lane. */
#include "region/staging.h"

#include "atomics/combine.h"
#include "datatype/overlap.h"

/* One end of a copy. */
typedef struct cursor {
    walker walk;
    memory_kind kind;
} cursor;

static cursor cursor_on(const side *memory, memory_kind kind, int64_t position, int64_t bytes)
{
    cursor made = {.kind = kind};
    side_walk(memory, position, bytes, &made.walk);
    return made;
}

/* On the host's memory these are done when they return; on a device's, after memory_lane_wait(). */
static rma_status load(memory_lane *lane, cursor *from, char *packed, int64_t bytes)
{
    if (from->kind) return memory_lane_load(lane, &from->walk, packed, bytes);
    if (bytes) walk_pack(&from->walk, packed, bytes);
    return RMA_OK;
}

static rma_status store(memory_lane *lane, cursor *to, char *packed, int64_t bytes)
{
    if (to->kind) return memory_lane_store(lane, &to->walk, packed, bytes);
    if (bytes) walk_unpack(&to->walk, packed, bytes);
    return RMA_OK;
}

/* One buffer fills while the other drains. The device's end starts first, so the CPU works beside it. */
static rma_status pump(memory_lane *lane, cursor *to, cursor *from, int64_t bytes)
{
    for (int64_t held = 0, turn = 0; bytes > 0 || held > 0; turn ^= 1) {
        int64_t piece = min64(bytes, LANE_BYTES);
        if (from->kind) TRY(load(lane, from, lane->buffers[turn], piece));
        TRY(store(lane, to, lane->buffers[turn ^ 1], held));
        if (!from->kind) TRY(load(lane, from, lane->buffers[turn], piece));
        TRY(memory_lane_wait(lane));
        held = piece;
        bytes -= piece;
    }
    return RMA_OK;
}

static rma_status copy(cursor to, cursor from, int64_t bytes)
{
    memory_lane *lane;
    TRY(memory_lane_take(to.kind ? to.kind : from.kind, &lane));
    return memory_lane_give(lane, pump(lane, &to, &from, bytes));
}

static cursor cursor_on_packed(const void *packed, int64_t bytes)
{
    return cursor_on(&(side){.address = address_at(packed, 0)}, MEMORY_HOST, 0, bytes);
}

rma_status staging_pack(const side *from, memory_kind kind, int64_t position, void *packed, int64_t bytes)
{
    if (UNLIKELY(kind))
        return copy(cursor_on_packed(packed, bytes), cursor_on(from, kind, position, bytes), bytes);
    side_pack(from, position, packed, bytes);
    return RMA_OK;
}

rma_status staging_unpack(const side *to, memory_kind kind, int64_t position, const void *packed,
                          int64_t bytes)
{
    if (UNLIKELY(kind))
        return copy(cursor_on(to, kind, position, bytes), cursor_on_packed(packed, bytes), bytes);
    side_unpack(to, position, packed, bytes);
    return RMA_OK;
}

rma_status staging_borrow(const side *from, memory_kind kind, int64_t position, int64_t bytes,
                          memory_lane **lane)
{
    cursor source = cursor_on(from, kind, position, bytes);
    TRY(memory_lane_take(kind, lane));
    rma_status status = load(*lane, &source, (*lane)->buffers[0], bytes);
    if (status == RMA_OK) status = memory_lane_wait(*lane);
    return status == RMA_OK ? RMA_OK : memory_lane_give(*lane, status);
}

enum { OPERANDS, OLD, NEW }; /* an update's use of the lane's buffers */

/* Updates the next `bytes` of a device's memory. The caller holds the stripes until this has returned. */
static rma_status modify(memory_lane *lane, const operation *what, cursor *memory, int64_t bytes)
{
    char *operands = lane->buffers[OPERANDS], *old = lane->buffers[OLD], *updated = operands;
    cursor back = *memory;
    if (operation_reads(what) || what->op != RMA_REPLACE) {
        TRY(load(lane, memory, old, bytes));
        TRY(memory_lane_wait(lane));
    }
    if (what->op == RMA_NO_OP) return RMA_OK;
    if (what->kind == ACCESS_SWAP) {
        if (!op_same_bits(what->type, old, operands + bytes)) return RMA_OK;
    } else if (what->op != RMA_REPLACE) {
        updated = operation_reads(what) ? memcpy(lane->buffers[NEW], old, (size_t)bytes) : old;
        op_combine(what->op, what->type, updated, operands, bytes / operation_unit(what));
    }
    TRY(store(lane, &back, updated, bytes));
    *memory = back;
    return memory_lane_wait(lane);
}

static rma_status modify_locked(memory_lane *lane, const operation *what, const update_area *area,
                                cursor *memory, int64_t bytes)
{
    unsigned stripes;
    TRY(acc_lock_stripes(area, what->low, what->high, &stripes));
    rma_status status = modify(lane, what, memory, bytes);
    acc_unlock_stripes(area, stripes);
    return status;
}

static rma_status update(memory_lane *lane, const operation *what, const update_area *area, cursor *memory,
                         int64_t position, int64_t bytes)
{
    cursor source = cursor_on(&what->source, what->source_kind, 0, operation_payload(what, bytes));
    cursor result = cursor_on(&what->result, what->result_kind, 0, bytes);
    operation on_host = *what;
    on_host.source = (side){.address = lane->buffers[OPERANDS]};
    on_host.result = (side){.address = lane->buffers[OLD]};
    on_host.scale = NULL;
    on_host.source_kind = on_host.result_kind = MEMORY_HOST;
    /* A device's elements are updated in a packed copy, which must hold none twice. */
    int64_t most = memory->kind && what->op != RMA_NO_OP && shape_may_overlap(&memory->walk.top)
                       ? operation_unit(what)
                       : combine_whole(LANE_BYTES, what->type);
    for (int64_t done = 0, piece; done < bytes; done += piece) {
        piece = min64(bytes - done, most);
        TRY(load(lane, &source, on_host.source.address, operation_payload(what, piece)));
        TRY(memory_lane_wait(lane));
        operation_scale(what, on_host.source.address, piece);
        TRY(memory->kind ? modify_locked(lane, what, area, memory, piece)
                         : operation_apply(&on_host, area, position + done, piece));
        if (operation_reads(what)) TRY(store(lane, &result, on_host.result.address, piece));
    }
    return RMA_OK;
}

rma_status staging_apply(const operation *what, const update_area *area, memory_kind target_kind,
                         int64_t position, int64_t bytes)
{
    side part = operation_target(what, area->base);
    cursor memory = cursor_on(&part, target_kind, position, bytes);
    if (what->kind == ACCESS_PUT)
        return copy(memory, cursor_on(&what->source, what->source_kind, 0, bytes), bytes);
    if (what->kind == ACCESS_GET)
        return copy(cursor_on(&what->result, what->result_kind, 0, bytes), memory, bytes);
    if (what->kind == ACCESS_UPDATE && what->op == RMA_NO_OP) return RMA_OK;

    memory_lane *lane;
    memory_kind local_kind = what->source_kind ? what->source_kind : what->result_kind;
    TRY(memory_lane_take(target_kind ? target_kind : local_kind, &lane));
    return memory_lane_give(lane, update(lane, what, area, &memory, position, bytes));
}

memory_kind staging_search(const side *memory, int64_t position, int64_t bytes)
{
    walker walk;
    side_walk(memory, position, bytes, &walk);
    return memory_search(&walk, bytes);
}

/* A layout with a base describes one buffer, so its ends speak for it. One without holds addresses. */
static rma_status classify(const side *memory, int64_t bytes, const char *role, memory_kind *kind)
{
    layout_span span = {.high = 1};
    if (memory->layout && (!layout_measure(memory->layout, memory->count, &span) || !memory->address)) {
        walker walk;
        side_walk(memory, 0, bytes, &walk);
        return (*kind = staging_search(memory, 0, bytes)) ? memory_admit_blocks(&walk, bytes) : RMA_OK;
    }
    if (!memory->layout)
        TRY(memory_classify(memory->address, bytes, role, kind));
    else if (!(*kind = memory_region_at(address_at(memory->address, span.low)).kind))
        *kind = memory_region_at(address_at(memory->address, span.high - 1)).kind;
    return memory_admit(address_at(memory->address, span.low), *kind, false);
}

rma_status staging_classify(operation *what)
{
    if (!what->bytes) return RMA_OK;
    /* A swap's operands have been packed already. */
    if (what->kind != ACCESS_SWAP && operation_payload(what, 1))
        TRY(classify(&what->source, what->bytes, "source", &what->source_kind));
    return operation_reads(what) ? classify(&what->result, what->bytes, "result", &what->result_kind)
                                 : RMA_OK;
}

rma_status staging_pack_any(const side *from, void *packed, int64_t bytes)
{
    memory_kind kind;
    TRY(classify(from, bytes, "operand", &kind));
    return staging_pack(from, kind, 0, packed, bytes);
}

rma_status staging_admit(const void *base, int64_t bytes, memory_kind *kind)
{
    TRY(memory_classify(base, bytes, "window's memory", kind));
    /* Pinning can fail, and can wait for the device, so it is not left to the first request. */
    return memory_admit(base, *kind, true);
}
