/* The strided, scattered and scaled calls, as operations on layouts that last for the call. */
#include "datatype/transient.h"
#include "window/describe.h"
#include "window/route.h"

/* What the calls share. */
typedef struct attempt {
    access_kind kind;
    rma_win *win;
    int rank;
    int64_t offset;
    const void *buffer;
    rma_type type;
    rma_op op;
    const void *scale;
    rma_request **request;
} attempt;

static rma_status check_length(const attempt *call, int64_t length)
{
    if (call->kind == ACCESS_UPDATE) TRY(op_check(call->op, call->type));
    if (call->scale) TRY(op_check(RMA_PROD, call->type));
    element shape = elements[call->type];
    if (shape.size != shape.extent)
        return FAIL(RMA_ERR_TYPE, "%s has padding, so its updates need a layout", rma_type_name(call->type));
    if (length < 0 || length & (shape.size - 1))
        return FAIL(RMA_ERR_COUNT, "a block of %" PRId64 " bytes is no whole number of %s", length,
                    rma_type_name(call->type));
    return RMA_OK;
}

static rma_status start(const attempt *call, const transient *here, const transient *there)
{
    operation what;
    rma_local local = {call->buffer, 1, &here->layout};
    TRY(describe(call->kind, &(rma_remote){call->rank, call->offset, 1, &there->layout}, &local, &local,
                 call->op, &what));
    what.scale = call->op == RMA_NO_OP ? NULL : call->scale;
    return route_operation(call->win, call->rank, &what, call->request);
}

static rma_status start_strided(const attempt *call, const rma_strided *shape)
{
    transient here, there;
    if (!shape || (shape->dimensions && !shape->counts))
        return FAIL(RMA_ERR_ARG, "a strided transfer's shape or counts are NULL");
    if ((unsigned)shape->dimensions > RMA_DIMENSIONS_MAX)
        return FAIL(shape->dimensions < 0 ? RMA_ERR_COUNT : RMA_ERR_LIMIT,
                    "a strided transfer has 0 to %d dimensions, not %d", RMA_DIMENSIONS_MAX,
                    shape->dimensions);
    for (int i = 0; i < shape->dimensions; i++)
        if (shape->counts[i] < 0)
            return FAIL(RMA_ERR_COUNT, "the count of dimension %d is negative: %" PRId64, i,
                        shape->counts[i]);
    TRY(check_length(call, shape->length));
    TRY(transient_strided(&here, call->type, shape, shape->local));
    TRY(transient_strided(&there, call->type, shape, shape->remote));
    return start(call, &here, &there);
}

static rma_status start_vector(const attempt *call, const rma_vector *shape)
{
    transient here, there;
    if (!shape) return FAIL(RMA_ERR_ARG, "a vector's shape is NULL");
    if (shape->count < 0) return FAIL(RMA_ERR_COUNT, "a vector's count is negative: %" PRId64, shape->count);
    TRY(check_length(call, shape->length));
    TRY(transient_vector(&here, call->type, shape, shape->local));
    TRY(transient_vector(&there, call->type, shape, shape->remote));
    return start(call, &here, &there);
}

#define DEFINE_CALLS(form)                                                                                   \
    rma_status rma_put_##form(rma_win *win, int rank, int64_t offset, const void *source,                    \
                              const rma_##form *shape, rma_request **request)                                \
    {                                                                                                        \
        return start_##form(                                                                                 \
            &(attempt){ACCESS_PUT, win, rank, offset, source, RMA_BYTE, RMA_REPLACE, NULL, request}, shape); \
    }                                                                                                        \
    rma_status rma_get_##form(rma_win *win, int rank, int64_t offset, void *result, const rma_##form *shape, \
                              rma_request **request)                                                         \
    {                                                                                                        \
        return start_##form(                                                                                 \
            &(attempt){ACCESS_GET, win, rank, offset, result, RMA_BYTE, RMA_NO_OP, NULL, request}, shape);   \
    }                                                                                                        \
    rma_status rma_accumulate_##form(rma_win *win, int rank, int64_t offset, const void *source,             \
                                     const rma_##form *shape, rma_type type, rma_op op, const void *scale,   \
                                     rma_request **request)                                                  \
    {                                                                                                        \
        return start_##form(&(attempt){ACCESS_UPDATE, win, rank, offset, source, type, op, scale, request},  \
                            shape);                                                                          \
    }
DEFINE_CALLS(strided)
DEFINE_CALLS(vector)

rma_status rma_accumulate_scaled(rma_win *win, int rank, int64_t offset, const void *source, int64_t count,
                                 rma_type type, const void *scale)
{
    if (!scale) return FAIL(RMA_ERR_ARG, "rma_accumulate_scaled: the scale is NULL");
    TRY(op_check(RMA_SUM, type));
    return rma_accumulate_vector(win, rank, offset, source,
                                 &(rma_vector){elements[type].size, count, NULL, NULL}, type, RMA_SUM, scale,
                                 NULL);
}
