/* Put and get without types. */
#pragma once

#include "segment.h"

/* Whether a call waits until its local buffer is free or filled. */
typedef enum blocking { NONBLOCKING, BLOCKING } blocking;

/* `count` blocks of `block` elements of `size` bytes, at steps counted in elements. */
typedef struct strides {
    ptrdiff_t dest, source;
    size_t count, block, size;
} strides;

void transfer_put(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, blocking mode);
void transfer_get(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, blocking mode);
void transfer_iput(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe);
void transfer_iget(shmem_ctx_t ctx, void *dest, const void *source, const strides *shape, int pe);

/* A strided copy within this PE's address space. */
void transfer_copy(char *dest, const char *source, const strides *shape);

/* A put, and then RMA_REPLACE or RMA_SUM on a word of the same PE. Without bytes, `to` is not used. */
void transfer_put_signal(const place *to, const void *source, size_t bytes, const place *signal,
                         uint64_t value, rma_op op, blocking mode);
