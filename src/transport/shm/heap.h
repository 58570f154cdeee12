/* The memory that a context shares with its node: one anonymous file, mapped in segments. It has no
 * name, so nothing is left behind however the process ends. Thread-safe. */
#ifndef TRANSPORT_SHM_HEAP_H
#define TRANSPORT_SHM_HEAP_H

#include "base/intervals.h"
#include "base/ranges.h"

#include <pthread.h>

enum {
    HEAP_ALIGNMENT_MAX = 2 << 20,
    HEAP_POOL = 64 << 20, /* small blocks share segments of this size, which lie at multiples of it */
};

/* Where a block lies in its owner's file. A peer maps the whole segment. */
typedef struct heap_place {
    int64_t segment, length;
    int64_t offset;
} heap_place;

typedef struct heap {
    pthread_mutex_t lock;
    int file;
    int64_t file_bytes;
    ranges file_space, pooled_space;
    intervals by_address;
    struct segment *by_offset;
    struct segment *spare; /* the pool that fell empty last; it keeps its pages */
    struct loan *loans;
} heap;

rma_status heap_open(heap *memory);
void heap_close(heap *memory);

/* `bytes` may be 0, and `alignment` is the user's. */
rma_status heap_alloc(heap *memory, int64_t bytes, int64_t alignment, bool zeroed, void **block);

/* False if no block starts there. */
bool heap_free(heap *memory, void *block);

/* The same two for the program's own blocks, so that it cannot free the library's, such as a window's. */
rma_status heap_lend(heap *memory, int64_t bytes, int64_t alignment, void **block);
bool heap_take_back(heap *memory, void *block);

/* Keeps the lent block that holds `address` from being used again after heap_take_back(). */
void heap_condemn(heap *memory, const void *address);

/* Gives the whole pages among these bytes of a block back to the system, unless its accounting is strict.
 * They stay usable. */
void heap_drop_pages(void *start, int64_t bytes);

/* False unless the bytes lie in one segment. */
bool heap_locate(heap *memory, const void *address, int64_t bytes, heap_place *place);

/* The place of a small block, which its offset alone gives. */
static inline heap_place heap_pooled_place(int64_t offset)
{
    return (heap_place){offset & -(int64_t)HEAP_POOL, HEAP_POOL, offset};
}

/* The offset of a small block. */
int64_t heap_offset(heap *memory, const void *block);

/* Maps a segment of any process's file at a multiple of HEAP_ALIGNMENT_MAX. */
rma_status heap_map(int file, int64_t offset, int64_t length, char **address);

#endif
