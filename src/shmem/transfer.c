/* Put and get without types: a copy where the target is mapped, else a call into librma. */
#include "transfer.h"

#include "update.h"

static void put_at(place to, const void *source, size_t bytes, blocking mode)
{
    char *pointer = place_pointer(to);
    rma_request *request = NULL;
    if (pointer)
        memmove(pointer, source, bytes);
    else if (mode == BLOCKING)
        must(rma_rput(to.win, to.rank, to.offset, source, (int64_t)bytes, &request));
    else
        must(rma_put(to.win, to.rank, to.offset, source, (int64_t)bytes));
    if (request) must(rma_request_wait(&request));
}

void transfer_put(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, blocking mode)
{
    if (bytes) put_at(place_of(ctx, dest, bytes, pe), source, bytes, mode);
}

/* The executable's constants are the same on every PE, so a get reads this PE's own. */
static bool is_constant(shmem_ctx_t ctx, const void *source, size_t bytes, int pe)
{
    world_pe(ctx, pe);
    return !segment_holds(&job.heap, source, bytes) && segment_is_constant(source, bytes);
}

void transfer_get(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, blocking mode)
{
    if (!bytes) return;
    if (is_constant(ctx, source, bytes, pe)) {
        memcpy(dest, source, bytes);
        return;
    }
    place from = place_of(ctx, source, bytes, pe);
    const char *pointer = place_pointer(from);
    rma_request *request = NULL;
    if (pointer)
        memmove(dest, pointer, bytes);
    else if (mode == BLOCKING)
        must(rma_rget(from.win, from.rank, from.offset, dest, (int64_t)bytes, &request));
    else
        must(rma_get(from.win, from.rank, from.offset, dest, (int64_t)bytes));
    if (request) must(rma_request_wait(&request));
}

void transfer_put_signal(const place *to, const void *source, size_t bytes, const place *signal,
                         uint64_t value, rma_op op, blocking mode)
{
    if (!bytes) to = signal;
    if (signal->in->direct) {
        if (bytes) put_at(*to, source, bytes, NONBLOCKING);
        if (!place_pointer(*to)) must(rma_flush(to->win, to->rank));
        update_direct(place_pointer(*signal), sizeof value, op, value, false);
        return;
    }
    if (rma_win_team(to->in->win) != rma_win_team(signal->in->win)) {
        put_at(*to, source, bytes, mode);
        to = signal;
        bytes = 0;
    }
    must(rma_put_notify(to->win, to->rank, to->offset, source, (int64_t)bytes, signal->win, signal->offset,
                        value, op));
    if (bytes && mode == BLOCKING) must(rma_flush_local(to->win, to->rank));
}

static ALWAYS_INLINE void copy_each(char *dest, const char *source, strides shape, ptrdiff_t size)
{
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < (ptrdiff_t)shape.count; i++)
        memcpy(dest + i * shape.dest * size, source + i * shape.source * size, (size_t)size);
}

static void copy_strided(char *dest, const char *source, const strides *shape)
{
    switch (shape->size) {
    case 1: copy_each(dest, source, *shape, 1); break;
    case 2: copy_each(dest, source, *shape, 2); break;
    case 4: copy_each(dest, source, *shape, 4); break;
    case 8: copy_each(dest, source, *shape, 8); break;
    default: copy_each(dest, source, *shape, 16); break;
    }
}

/* The bytes that strided elements span, of which `before` lie before the first element. */
static size_t span_of(const strides *shape, ptrdiff_t stride, size_t *before)
{
    size_t step = shape->count > 1 ? bytes_of(stride < 0 ? -(size_t)stride : (size_t)stride, shape->size) : 0;
    size_t reach = bytes_of(shape->count - 1, step);
    *before = stride < 0 ? reach : 0;
    return reach + shape->size;
}

static place place_of_strided(shmem_ctx_t ctx, const char *first, const strides *shape, ptrdiff_t stride,
                              int pe)
{
    size_t before, bytes = span_of(shape, stride, &before);
    place at = place_of(ctx, first - before, bytes, pe);
    at.offset += (int64_t)before;
    return at;
}

static rma_layout *layout_of(const strides *shape, ptrdiff_t stride)
{
    static const rma_type by_log_size[] = {RMA_UINT8, RMA_UINT16, RMA_UINT32, RMA_UINT64, RMA_UINT128};
    size_t before;
    span_of(shape, stride, &before); /* refuses what would overflow */
    rma_layout *layout;
    must(rma_layout_vector((int64_t)shape->count, 1, shape->count > 1 ? stride * (int64_t)shape->size : 0,
                           rma_layout_of(by_log_size[__builtin_ctzl(shape->size)]), &layout));
    return layout;
}

typedef rma_status layout_call(rma_win *, const rma_remote *, const rma_local *, rma_request **);

static void move_strided(layout_call *call, place at, rma_layout *there, const void *buffer, rma_layout *here)
{
    rma_request *request;
    must(call(at.win, &(rma_remote){at.rank, at.offset, 1, there}, &(rma_local){buffer, 1, here}, &request));
    if (request) must(rma_request_wait(&request));
    rma_layout_free(there);
    rma_layout_free(here);
}

void transfer_iput(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count) return;
    place to = place_of_strided(ctx, dest, shape, shape->dest, pe);
    char *pointer = place_pointer(to);
    if (pointer)
        copy_strided(pointer, source, shape);
    else
        move_strided(rma_put_layout, to, layout_of(shape, shape->dest), source,
                     layout_of(shape, shape->source));
}

void transfer_iget(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count) return;
    size_t before, bytes = span_of(shape, shape->source, &before);
    if (is_constant(ctx, (const char *)source - before, bytes, pe)) {
        copy_strided(dest, source, shape);
        return;
    }
    place from = place_of_strided(ctx, source, shape, shape->source, pe);
    const char *pointer = place_pointer(from);
    if (pointer)
        copy_strided(dest, pointer, shape);
    else
        move_strided(rma_get_layout, from, layout_of(shape, shape->source), dest,
                     layout_of(shape, shape->dest));
}
