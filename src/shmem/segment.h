/* Segments of symmetric memory, and how a symmetric address becomes a place in a window. */
#pragma once

#include "job.h"

void segment_adopt(segment *made, rma_win *win, void *base, size_t bytes);
rma_status segment_allocate(segment *made, rma_team *team, size_t bytes, const rma_win_options *options);
void segment_forget(segment *gone);
__attribute__((cold)) _Noreturn void segment_reject_address(const void *address, size_t bytes);
__attribute__((cold)) _Noreturn void segment_reject_pe(int pe, int size);

/* Every PE's heap starts at a multiple of its size rounded down to a power of two, so no block can ask for
 * more. */
static inline size_t heap_alignment(size_t heap_bytes)
{
    return (size_t)1 << (63 - __builtin_clzl(heap_bytes));
}

static ALWAYS_INLINE bool segment_holds(const segment *in, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)in->base;
    return offset < in->bytes && bytes <= in->bytes - offset;
}

/* The segment of writable symmetric memory that holds those bytes, or NULL. */
static ALWAYS_INLINE const segment *segment_find(const void *address, size_t bytes)
{
    if (LIKELY(segment_holds(&job.heap, address, bytes))) return &job.heap;
    for (int i = 0; i < job.data_count; i++)
        if (segment_holds(&job.data[i], address, bytes)) return &job.data[i];
    return NULL;
}

static inline const segment *segment_of(const void *address, size_t bytes)
{
    const segment *in = segment_find(address, bytes);
    if (UNLIKELY(!in)) segment_reject_address(address, bytes);
    return in;
}

/* A number for an address in a writable segment that is the same on all PEs, although the address may differ.
 */
static inline uint64_t segment_name_place(const segment *in, const void *address)
{
    return (uint64_t)((const char *)address - in->base) * (uint64_t)(job.data_count + 1) +
           (in == &job.heap ? 0 : (uint64_t)(in - job.data) + 1);
}

static ALWAYS_INLINE struct shmem_ctx *context_of(shmem_ctx_t ctx)
{
    if (LIKELY(ctx == SHMEM_CTX_DEFAULT)) return &job.ctx;
    if (ctx == SHMEM_CTX_INVALID) job_fail("the context is SHMEM_CTX_INVALID");
    return ctx;
}

/* The world's number for a PE of a context's team. */
static ALWAYS_INLINE int world_pe(shmem_ctx_t ctx, int pe)
{
    const struct shmem_ctx *context = context_of(ctx);
    if (UNLIKELY((unsigned)pe >= (unsigned)context->size)) segment_reject_pe(pe, context->size);
    return ctx == SHMEM_CTX_DEFAULT ? pe : context->members[pe];
}

/* Somewhere in one rank's part of a segment. */
typedef struct place {
    const segment *in;
    rma_win *win; /* the segment's window, or a stream of it */
    int rank;
    int64_t offset;
} place;

static ALWAYS_INLINE place place_of(shmem_ctx_t ctx, const void *address, size_t bytes, int pe)
{
    int rank = world_pe(ctx, pe);
    const segment *in = segment_of(address, bytes);
    const struct shmem_ctx *context = context_of(ctx);
    return (place){in, in == &job.heap ? context->heap : context->data[in - job.data], rank,
                   (const char *)address - in->base};
}

/* For loads and stores; NULL if the place is not mapped. */
static ALWAYS_INLINE char *place_pointer(place at)
{
    char *part = at.in->parts[at.rank];
    return part && job.shortcuts ? part + at.offset : NULL;
}
