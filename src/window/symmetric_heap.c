/* The symmetric heap: a range allocator over the offsets that all parts of a window have. */
#include <rma/heap.h>

#include "base/error.h"
#include "base/ranges.h"

enum { GRAIN = 16 }; /* suits every C type */

struct rma_heap {
    ranges blocks;
    int64_t capacity;
    int64_t used;
};

rma_status rma_heap_create(const rma_win *win, rma_heap **heap)
{
    if (!win || !heap) return FAIL(RMA_ERR_ARG, "the window or the place for the heap is NULL");
    int64_t capacity = INT64_MAX;
    for (int rank = rma_team_size(rma_win_team(win)) - 1; rank >= 0; rank--) {
        int64_t bytes;
        TRY(rma_win_size(win, rank, &bytes));
        if (bytes < GRAIN)
            return FAIL(RMA_ERR_COUNT, "rank %d has only %" PRId64 " bytes for a heap", rank, bytes);
        capacity = min64(capacity, bytes - bytes % GRAIN);
    }
    rma_heap *made = calloc(1, sizeof *made);
    if (!made || !ranges_add(&made->blocks, 0, capacity)) {
        free(made);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for the books of a heap");
    }
    made->capacity = capacity;
    *heap = made;
    return RMA_OK;
}

void rma_heap_destroy(rma_heap *heap)
{
    if (heap) ranges_clear(&heap->blocks);
    free(heap);
}

static rma_status no_room(const rma_heap *heap, int64_t bytes)
{
    return FAIL(RMA_ERR_NO_MEMORY,
                "no room for %" PRId64 " bytes in a heap of %" PRId64 ", of which %" PRId64 " are in use",
                bytes, heap->capacity, heap->used);
}

static rma_status round_size(const rma_heap *heap, int64_t bytes, int64_t *rounded)
{
    if (bytes <= 0) return FAIL(RMA_ERR_COUNT, "a block cannot have %" PRId64 " bytes", bytes);
    if (bytes > heap->capacity) return no_room(heap, bytes);
    *rounded = round_up(bytes, GRAIN);
    return RMA_OK;
}

rma_status rma_heap_alloc(rma_heap *heap, int64_t bytes, int64_t alignment, int64_t *offset)
{
    if (!heap || !offset) return FAIL(RMA_ERR_ARG, "the heap or the place for the offset is NULL");
    if (alignment < 0 || (alignment & (alignment - 1)))
        return FAIL(RMA_ERR_ARG, "the alignment %" PRId64 " is not a power of two", alignment);
    int64_t rounded;
    TRY(round_size(heap, bytes, &rounded));
    int64_t start = ranges_take(&heap->blocks, rounded, max64(alignment, GRAIN));
    if (start < 0) return no_room(heap, bytes);
    heap->used += rounded;
    *offset = start;
    return RMA_OK;
}

rma_status rma_heap_size(const rma_heap *heap, int64_t offset, int64_t *bytes)
{
    if (!heap || !bytes) return FAIL(RMA_ERR_ARG, "the heap or the place for the size is NULL");
    int64_t size = ranges_size(&heap->blocks, offset);
    if (!size) return FAIL(RMA_ERR_ARG, "no block of the heap starts at offset %" PRId64, offset);
    *bytes = size;
    return RMA_OK;
}

rma_status rma_heap_resize(rma_heap *heap, int64_t offset, int64_t bytes)
{
    int64_t size, rounded;
    TRY(rma_heap_size(heap, offset, &size));
    TRY(round_size(heap, bytes, &rounded));
    if (!ranges_resize(&heap->blocks, offset, rounded)) return no_room(heap, bytes);
    heap->used += rounded - size;
    return RMA_OK;
}

rma_status rma_heap_free(rma_heap *heap, int64_t offset)
{
    int64_t size;
    TRY(rma_heap_size(heap, offset, &size));
    ranges_give(&heap->blocks, offset);
    heap->used -= size;
    return RMA_OK;
}
