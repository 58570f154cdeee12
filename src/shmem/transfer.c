/* Put and get without types: a copy where the target is mapped, else a call into librma. */
#include "transfer.h"

#include "executable.h"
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

/* Where a get reads. The place is in no segment if any PE's copy will do, and so this PE's own. */
static ALWAYS_INLINE place place_of_source(shmem_ctx_t ctx, const void *source, size_t bytes, int pe)
{
    if (LIKELY(segment_find(source, bytes))) return place_of(ctx, source, bytes, pe);
    int rank = world_pe(ctx, pe);
    if (segment_holds(&job.relocated, source, bytes))
        return (place){&job.relocated, job.relocated.win, rank, (const char *)source - job.relocated.base};
    if (!job.size || !executable_is_constant(source, bytes)) segment_reject_address(source, bytes);
    return (place){0};
}

/* Ends a blocking get, whether or not it had a request. Later loads and gets see what was written before
 * its data: the fence pairs with the writer's shmem_fence() or shmem_quiet(). */
static void await_data(rma_request *request)
{
    if (request) must(rma_request_wait(&request));
    atomic_thread_fence(memory_order_acquire);
}

void transfer_get(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, blocking mode)
{
    if (!bytes) return;
    place from = place_of_source(ctx, source, bytes, pe);
    const char *pointer = from.in ? place_pointer(from) : source;
    rma_request *request = NULL;
    if (pointer)
        memmove(dest, pointer, bytes);
    else if (mode == BLOCKING || from.in == &job.relocated) /* no quiet covers that window */
        must(rma_rget(from.win, from.rank, from.offset, dest, (int64_t)bytes, &request));
    else
        must(rma_get(from.win, from.rank, from.offset, dest, (int64_t)bytes));
    await_data(request);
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

/* Starts the transfer, and frees the layouts. */
static rma_request *move_strided(layout_call *call, place at, rma_layout *there, const void *buffer,
                                 rma_layout *here)
{
    rma_request *request;
    must(call(at.win, &(rma_remote){at.rank, at.offset, 1, there}, &(rma_local){buffer, 1, here}, &request));
    rma_layout_free(there);
    rma_layout_free(here);
    return request;
}

void transfer_iput(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count) return;
    size_t before, bytes = span_of(shape, shape->dest, &before);
    place to = place_of(ctx, (char *)dest - before, bytes, pe);
    to.offset += (int64_t)before;
    char *pointer = place_pointer(to);
    rma_request *request = NULL;
    if (pointer)
        copy_strided(pointer, source, shape);
    else
        request = move_strided(rma_put_layout, to, layout_of(shape, shape->dest), source,
                               layout_of(shape, shape->source));
    if (request) must(rma_request_wait(&request));
}

void transfer_iget(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count) return;
    size_t before, bytes = span_of(shape, shape->source, &before);
    place from = place_of_source(ctx, (const char *)source - before, bytes, pe);
    from.offset += (int64_t)before;
    const char *pointer = from.in ? place_pointer(from) : source;
    rma_request *request = NULL;
    if (pointer)
        copy_strided(dest, pointer, shape);
    else
        request = move_strided(rma_get_layout, from, layout_of(shape, shape->source), dest,
                               layout_of(shape, shape->dest));
    await_data(request);
}
