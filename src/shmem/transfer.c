/* Put and get without types: a copy where the target is mapped, else a call into librma. */
#include "transfer.h"

#include "../copy/copy.h"
#include "executable.h"
#include "update.h"

static void put_at(place to, const void *source, size_t bytes, blocking mode)
{
    char *pointer = place_pointer(to);
    rma_request *request = NULL;
    if (pointer)
        copy_run(pointer, source, bytes);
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
        copy_run(dest, pointer, bytes);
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
    must(rma_put_notify(to->win, to->rank, to->offset, source, (int64_t)bytes, signal->win, signal->offset,
                        value, op));
    if (bytes && mode == BLOCKING) must(rma_flush_local(to->win, to->rank));
}

static ALWAYS_INLINE void copy_each(char *dest, const char *source, strides shape, size_t bytes)
{
    ptrdiff_t dest_step = shape.dest * (ptrdiff_t)shape.size,
              source_step = shape.source * (ptrdiff_t)shape.size;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < (ptrdiff_t)shape.count; i++)
        copy_run(dest + i * dest_step, source + i * source_step, bytes);
}

void transfer_copy(char *dest, const char *source, const strides *shape)
{
    size_t bytes = shape->block * shape->size;
    switch (shape->count > 1 ? bytes : 0) {
    case 0: copy_run(dest, source, bytes); break; /* a single block's strides may be anything */
    case 1: copy_each(dest, source, *shape, 1); break;
    case 2: copy_each(dest, source, *shape, 2); break;
    case 4: copy_each(dest, source, *shape, 4); break;
    case 8: copy_each(dest, source, *shape, 8); break;
    case 16: copy_each(dest, source, *shape, 16); break;
    default: copy_each(dest, source, *shape, bytes); break;
    }
}

/* A stride in bytes. */
static int64_t step_of(const strides *shape, ptrdiff_t stride)
{
    int64_t step =
        shape->count > 1 ? (int64_t)bytes_of(stride < 0 ? -(size_t)stride : (size_t)stride, shape->size) : 0;
    return stride < 0 ? -step : step;
}

/* The bytes that strided blocks span, of which `before` lie before the first block. */
static size_t span_of(const strides *shape, ptrdiff_t stride, size_t *before)
{
    size_t reach = bytes_of(shape->count - 1, (size_t)llabs(step_of(shape, stride)));
    *before = stride < 0 ? reach : 0;
    return reach + bytes_of(shape->block, shape->size);
}

/* The blocks as librma takes them, given the two sides' strides. */
#define BOX(shape, local, remote)                                                                      \
    (&(rma_strided){(int64_t)((shape)->block * (shape)->size), 1, &(int64_t){(int64_t)(shape)->count}, \
                    &(int64_t){step_of(shape, local)}, &(int64_t){step_of(shape, remote)}})

void transfer_iput(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count || !shape->block) return;
    size_t before, bytes = span_of(shape, shape->dest, &before);
    place to = place_of(ctx, (char *)dest - before, bytes, pe);
    to.offset += (int64_t)before;
    char *pointer = place_pointer(to);
    rma_request *request = NULL;
    if (pointer)
        transfer_copy(pointer, source, shape);
    else
        must(rma_put_strided(to.win, to.rank, to.offset, source, BOX(shape, shape->source, shape->dest),
                             &request));
    if (request) must(rma_request_wait(&request));
}

void transfer_iget(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe)
{
    if (!shape->count || !shape->block) return;
    size_t before, bytes = span_of(shape, shape->source, &before);
    place from = place_of_source(ctx, (const char *)source - before, bytes, pe);
    from.offset += (int64_t)before;
    const char *pointer = from.in ? place_pointer(from) : source;
    rma_request *request = NULL;
    if (pointer)
        transfer_copy(dest, pointer, shape);
    else
        must(rma_get_strided(from.win, from.rank, from.offset, dest, BOX(shape, shape->dest, shape->source),
                             &request));
    await_data(request);
}
