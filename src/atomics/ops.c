/* What callers see of the op table: names, refusals and the local reduction. */
#include "atomics/combine.h"
#include "base/error.h"

enum { X87_USED = 10, X87_SIZE = 16 };

const char *rma_op_name(rma_op op)
{
    static const char *const names[OP_COUNT] = {
        [RMA_NO_OP] = "no_op",   [RMA_REPLACE] = "replace", [RMA_SUM] = "sum",   [RMA_PROD] = "prod",
        [RMA_MIN] = "min",       [RMA_MAX] = "max",         [RMA_LAND] = "land", [RMA_LOR] = "lor",
        [RMA_LXOR] = "lxor",     [RMA_BAND] = "band",       [RMA_BOR] = "bor",   [RMA_BXOR] = "bxor",
        [RMA_MINLOC] = "minloc", [RMA_MAXLOC] = "maxloc"};
    return (unsigned)op < OP_COUNT ? names[op] : NULL;
}

bool rma_op_defined(rma_op op, rma_type type)
{
    return op_defined(op, type);
}

rma_status op_refuse(rma_op op, rma_type type)
{
    const char *op_name = rma_op_name(op) ? rma_op_name(op) : "an update";
    if (type == RMA_TYPE_MIXED)
        return FAIL(RMA_ERR_TYPE, "%s needs elements of one type, not of mixed types", op_name);
    if (!element_valid(type))
        return FAIL(RMA_ERR_TYPE, "%s needs an element type, and %d is none", op_name, (int)type);
    const char *type_name = rma_type_name(type);
    if (!rma_op_name(op)) return FAIL(RMA_ERR_OP, "%d is no op, on %s or any type", (int)op, type_name);
    if (!op_defined(RMA_REPLACE, type))
        return FAIL(RMA_ERR_TYPE, "%s is not defined on %s: this build lacks the format", op_name, type_name);
    return FAIL(RMA_ERR_OP, "%s is not defined on %s", op_name, type_name);
}

bool op_same_bits(rma_type type, const void *a, const void *b)
{
    size_t numbers = type == RMA_COMPLEX_FLOAT80 ? 2 : type == RMA_FLOAT80 || type == RMA_PAIR_FLOAT80_INT32;
    size_t at = 0;
    for (; at < numbers * X87_SIZE; at += X87_SIZE)
        if (memcmp((const char *)a + at, (const char *)b + at, X87_USED) != 0) return false;
    return memcmp((const char *)a + at, (const char *)b + at, elements[type].size - at) == 0;
}

/* Every row of the data meets the same row of factors. */
void op_scale(rma_type type, char *data, int64_t bytes, const void *scale)
{
    enum { ROW = 512 };
    _Alignas(CACHE_LINE) char factors[ROW];
    op_kernel *kernel = op_active->cells[type][RMA_PROD];
    memcpy(factors, scale, elements[type].size);
    for (int64_t filled = elements[type].size; filled < min64(bytes, ROW); filled *= 2)
        memcpy(factors + filled, factors, (size_t)filled);
    if (bytes >= ROW) kernel(data, factors, ROW, bytes / ROW, ROW, 0);
    if (bytes % ROW) kernel(data + bytes - bytes % ROW, factors, bytes % ROW, 1, 0, 0);
}

rma_status rma_reduce_local(void *inout, const void *in, int64_t count, rma_type type, rma_op op)
{
    TRY(op_check(op, type));
    element shape = elements[type];
    int64_t span;
    if (count < 0 || __builtin_mul_overflow(count, shape.extent, &span))
        return FAIL(RMA_ERR_COUNT, "cannot reduce %" PRId64 " elements of %s", count, rma_type_name(type));
    if (count == 0 || op == RMA_NO_OP) return RMA_OK;
    if (!inout || !in) return FAIL(RMA_ERR_ARG, "the array `%s` is NULL", inout ? "in" : "inout");

    if (shape.size == shape.extent) {
        op_combine(op, type, inout, in, count);
        return RMA_OK;
    }
    walker target;
    walker operand;
    walk_start(&target, rma_layout_of(type), count, inout);
    walk_start(&operand, rma_layout_of(type), count, in);
    combine_walk(&target, &operand, NULL, count * shape.size, type, op);
    return RMA_OK;
}
