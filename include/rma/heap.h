/** @file
 * Symmetric heaps: memory in a window that every rank allocates alike and addresses by offset.
 *
 * A heap only keeps books, outside the window, and never communicates. Ranks that make the same calls in
 * the same order get the same offsets; they synchronise, as with a barrier, before using a new block and
 * before freeing one. One thread at a time uses a heap.
 */
#ifndef RMA_HEAP_H
#define RMA_HEAP_H

#include <rma/window.h>

RMA_BEGIN_DECLS

/** The books of a symmetric heap. */
typedef struct rma_heap rma_heap;

/** Makes a heap from offset 0 to the size of the smallest part of `win`. RMA_ERR_COUNT if that is under 16
 * bytes. Local. */
RMA_API rma_status rma_heap_create(const rma_win *win, rma_heap **heap);

/** Releases the books and leaves the window alone. NULL is ignored. */
RMA_API void rma_heap_destroy(rma_heap *heap);

/** Takes a block of `bytes` > 0 whose offset is a multiple of `alignment`, a power of two or 0, and of 16.
 * RMA_ERR_NO_MEMORY if there is no such room. */
RMA_API rma_status rma_heap_alloc(rma_heap *heap, int64_t bytes, int64_t alignment, int64_t *offset);

/** Makes the block at `offset` shorter or longer without moving it. RMA_ERR_NO_MEMORY if the room after it
 * is taken. */
RMA_API rma_status rma_heap_resize(rma_heap *heap, int64_t offset, int64_t bytes);

/** The size of the block at `offset`, rounded up to a multiple of 16. RMA_ERR_ARG, here as in the other
 * calls, if no block starts there. */
RMA_API rma_status rma_heap_size(const rma_heap *heap, int64_t offset, int64_t *bytes);

/** Gives back the block at `offset`. */
RMA_API rma_status rma_heap_free(rma_heap *heap, int64_t offset);

RMA_END_DECLS

#endif
