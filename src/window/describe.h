/* The checks that make an operation from a call's arguments. */
#pragma once

#include "protocol/target.h"

/* Describes local memory, as plain bytes where its data is contiguous. */
static ALWAYS_INLINE rma_status side_from(const rma_local *local, const char *role, side *made,
                                          int64_t *bytes)
{
    layout_span span;
    if (UNLIKELY(!local || !local->layout)) return FAIL(RMA_ERR_ARG, "the %s has no layout", role);
    if (UNLIKELY(!layout_measure(local->layout, local->count, &span)))
        return FAIL(RMA_ERR_COUNT, "the %s's count, %" PRId64 ", is negative or overflows", role,
                    local->count);
    if (UNLIKELY(span.bytes && !local->address && span.low <= 0))
        return FAIL(RMA_ERR_ARG, "the %s is NULL", role);
    *made = span.contiguous ? (side){address_at(local->address, span.low), 0, NULL}
                            : (side){address_at(local->address, 0), local->count, local->layout};
    *bytes = span.bytes;
    return RMA_OK;
}

static inline rma_status too_small(const char *role, int64_t capacity, int64_t bytes)
{
    return FAIL(RMA_ERR_COUNT, "%" PRId64 " bytes of data do not fit the %" PRId64 " of the %s", bytes,
                capacity, role);
}

static inline rma_status mismatch(const char *role, rma_type type, rma_type target_type)
{
    const char *name = rma_type_name(type), *target_name = rma_type_name(target_type);
    return FAIL(RMA_ERR_TYPE, "the %s holds %s and the target %s; an update needs one type", role,
                name ? name : "several types", target_name ? target_name : "several types");
}

/* Makes an operation from a call's arguments, or finds what is wrong with them. */
static ALWAYS_INLINE rma_status describe(access_kind kind, const rma_remote *remote, const rma_local *source,
                                         const rma_local *result, rma_op op, operation *what)
{
    if (UNLIKELY(!remote || !remote->layout)) return FAIL(RMA_ERR_ARG, "the target has no layout");
    *what = (operation){.kind = kind, .op = op, .type = remote->layout->type};
    int64_t capacity, result_capacity = 0;
    TRY(operation_place(what, remote->offset, remote->count, remote->layout, &capacity));
    what->bytes = capacity;
    bool supplies = operation_payload(what, 1) > 0;
    if (supplies) TRY(side_from(source, "source", &what->source, &what->bytes));
    if (operation_reads(what)) TRY(side_from(result, "result", &what->result, &result_capacity));

    if (UNLIKELY(what->type == RMA_TYPE_MIXED) && operation_updates(what) &&
        (op == RMA_REPLACE || op == RMA_NO_OP)) {
        what->type = RMA_BYTE;
    } else if (operation_updates(what) && what->bytes && capacity) {
        if (UNLIKELY(supplies && source->layout->type != what->type))
            return mismatch("source", source->layout->type, what->type);
        if (UNLIKELY(operation_reads(what) && result_capacity && result->layout->type != what->type))
            return mismatch("result", result->layout->type, what->type);
    }
    if (operation_updates(what) && (capacity || element_valid(what->type))) TRY(op_check(op, what->type));
    if (UNLIKELY(what->bytes > capacity)) return too_small("target", capacity, what->bytes);
    if (UNLIKELY(operation_reads(what) && what->bytes > result_capacity))
        return too_small("result", result_capacity, what->bytes);
    return RMA_OK;
}
