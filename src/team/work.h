/* What a collective call works on, for the algorithms within a node and between nodes. */
#pragma once

#include "base/base.h"
#include "copy/copy.h"
#include <rma/types.h>

/* A checked op on arrays. Elements take a power of two of bytes, with their padding. */
typedef struct reduction {
    rma_type type;
    rma_op op;
    int64_t extent;
} reduction;

static inline void reduction_apply(const reduction *how, void *inout, const void *in, int64_t bytes)
{
    rma_reduce_local(inout, in, bytes >> __builtin_ctzl((uint64_t)how->extent), how->type, how->op);
}

/* A block for each rank: of `bytes` each, unless there are `starts`. */
typedef struct blocks {
    int64_t bytes;
    const int64_t *starts;
} blocks;

static inline int64_t block_start(const blocks *sizes, int64_t rank)
{
    return sizes->starts ? sizes->starts[rank] : rank * sizes->bytes;
}

static inline int64_t block_bytes(const blocks *sizes, int64_t rank)
{
    return block_start(sizes, rank + 1) - block_start(sizes, rank);
}

/* memmove(), for pointers that may be NULL if there are no bytes. */
static inline void work_copy(void *to, const void *from, int64_t bytes)
{
    if (bytes > 0 && to != from) copy_run(to, from, (size_t)bytes);
}

/* At least one piece, since even a call without data must be compared with the others'. */
#define FOR_EACH_PIECE(total, most)                                                             \
    for (int64_t done = 0, piece, first = 1; piece = min64((total)-done, most), piece || first; \
         done += piece, first = 0)
