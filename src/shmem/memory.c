/* The routines of the symmetric heap. */
#include "memory.h"

#include "context.h"
#include "segment.h"

static rma_heap *books;
static size_t fresh; /* memory from this offset on has never been handed out, so is zero */

rma_status memory_open(void)
{
    fresh = 0;
    return rma_heap_create(job.heap.win, &books);
}

void memory_close(void)
{
    rma_heap_destroy(books);
    books = NULL;
}

/* The barrier of every heap routine. It carries the arguments, since heaps that drifted apart would
 * corrupt data without a sign. */
static void meet(const char *block, size_t size, size_t alignment)
{
    uint64_t where = block ? (uint64_t)(block - job.heap.base) + 1 : 0;
    uint64_t shape = where << 8 | (alignment ? (uint64_t)__builtin_ctzl(alignment) : 0);
    uint64_t highest[] = {size, ~size, shape, ~shape};
    context_quiet_all();
    JOIN(rma_allreduce(job.world, highest, highest, 4, RMA_UINT64, RMA_MAX));
    if (highest[0] != ~highest[1])
        job_fail("the PEs ask the symmetric heap for different sizes, from %zu to %zu bytes",
                 (size_t)~highest[1], (size_t)highest[0]);
    if (highest[2] != ~highest[3]) job_fail("the PEs give the symmetric heap different blocks or alignments");
}

static int64_t clamp(size_t size)
{
    return size > INT64_MAX ? INT64_MAX : (int64_t)size;
}

static char *hand_out(int64_t offset, size_t size)
{
    if (fresh < (size_t)offset + size) fresh = (size_t)offset + size;
    return job.heap.base + offset;
}

static char *take(size_t size, size_t alignment)
{
    job_require_running();
    int64_t offset;
    if (alignment > heap_alignment(job.heap.bytes)) {
        job_debug("the alignment %zu is above the size of the symmetric heap", alignment);
        return NULL;
    }
    if ((size >= CACHE_LINE && alignment < CACHE_LINE && !(alignment & (alignment - 1)) &&
         rma_heap_alloc(books, clamp(size), CACHE_LINE, &offset) == RMA_OK) ||
        rma_heap_alloc(books, clamp(size), (int64_t)alignment, &offset) == RMA_OK)
        return hand_out(offset, size);
    job_debug("symmetric heap (SHMEM_SYMMETRIC_SIZE): %s", rma_last_error());
    return NULL;
}

static size_t block_size(const char *block)
{
    job_require_running();
    int64_t bytes;
    if (!segment_holds(&job.heap, block, 1) || rma_heap_size(books, block - job.heap.base, &bytes) != RMA_OK)
        job_fail("%p is not a block of the symmetric heap, or has been freed already", (const void *)block);
    return (size_t)bytes;
}

ROUTINE(void *, align, size_t alignment, size_t size)
{
    if (!size) return NULL;
    char *block = take(size, alignment);
    meet(block, size, alignment);
    return block;
}

ROUTINE(void *, malloc, size_t size)
{
    return pshmem_align(0, size);
}

/* Words that other PEs update do best in a cache line that starts with them. */
ROUTINE(void *, malloc_with_hints, size_t size, long hints)
{
    return pshmem_align(hints & (SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE) ? CACHE_LINE : 0,
                        size);
}

ROUTINE(void *, calloc, size_t count, size_t size)
{
    if (!count || !size) return NULL;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
    const char *used_end = job.heap.base + fresh;
    char *block = take(bytes, 0);
    if (block && block < used_end)
        memset(block, 0, bytes < (size_t)(used_end - block) ? bytes : (size_t)(used_end - block));
    meet(block, bytes, 0);
    return block;
}

ROUTINE(void, free, void *ptr)
{
    if (!ptr || job_is_over()) return;
    block_size(ptr);
    meet(ptr, 0, 0);
    must(rma_heap_free(books, (char *)ptr - job.heap.base));
}

ROUTINE(void *, realloc, void *ptr, size_t size)
{
    if (!ptr) return pshmem_malloc(size);
    if (!size) {
        pshmem_free(ptr);
        return NULL;
    }
    size_t old_size = block_size(ptr);
    int64_t offset = (char *)ptr - job.heap.base;
    meet(ptr, size, 0);
    if (rma_heap_resize(books, offset, clamp(size)) == RMA_OK) return hand_out(offset, size);
    char *block = take(size, 0);
    if (block) {
        memcpy(block, ptr, old_size < size ? old_size : size);
        must(rma_heap_free(books, offset));
    }
    meet(block, size, 0);
    return block;
}
