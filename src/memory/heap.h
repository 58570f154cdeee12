/* The memory that a context shares with its node. Small blocks share segments, called pools, and a large one
 * has its own. Thread-safe. */
#pragma once

#include "base/spinlock.h"
#include "memory/segment.h"

enum {
    HEAP_POOL = 2 << 20,         /* the length of a pool, which lies at a multiple of it in the file */
    HEAP_POOLED_MAX = 512 << 10, /* the largest size and alignment of a block there */
    HEAP_IDLE_MAX = 16 << 10,    /* the largest lent block that may be kept for the next loan */
};

/* A place in its owner's file, within a range that a peer maps as a whole, with `start` so aligned. */
typedef struct heap_place {
    int64_t start, length, alignment;
    int64_t offset;
} heap_place;

typedef struct heap {
    spinlock lock;
    segments segments;
    ranges pooled_space[SEGMENT_USES]; /* of addresses */
    int64_t kept;                      /* by all pools that are in use */
    segment *spares;                   /* freed segments that keep their pages, oldest first */
    int64_t spare_bytes;
    struct loan *loans;
    /* Programs take buffers as they would from malloc(), so small ones that come back stay among the loans,
     * in a list for each size. All lie in one pool, which is all the memory that they can hold back. */
    struct loan *idle[HEAP_IDLE_MAX / CACHE_LINE];
    int64_t idle_count;
    uintptr_t idle_pool;
} heap;

rma_status heap_open(heap *memory);
void heap_close(heap *memory);

/* A block that peers can map. `bytes` may be 0, and `alignment` is the user's. */
rma_status heap_alloc(heap *memory, int64_t bytes, int64_t alignment, bool zeroed, void **block);

/* A zeroed block of the process's own. It is private if it cannot be shared. A forked child gets a copy. */
rma_status heap_alloc_own(heap *memory, int64_t bytes, int64_t alignment, void **block);

/* False if no block starts there. */
bool heap_free(heap *memory, void *block);

/* The last two, without the zeroes, for the program's own blocks, so that it cannot free a window's. */
rma_status heap_lend(heap *memory, int64_t bytes, int64_t alignment, void **block);
bool heap_take_back(heap *memory, void *block);

/* The size of the lent block that starts there, or 0. */
int64_t heap_lent_bytes(heap *memory, const void *block);

/* Keeps the lent block that holds `address` from being used again after heap_take_back(). */
void heap_quarantine(heap *memory, const void *address);

/* False unless the bytes lie in one segment that peers can map. */
bool heap_locate(heap *memory, const void *address, int64_t bytes, heap_place *place);

/* The address of a place in the heap's own file; NULL if its range has been freed. */
void *heap_address(heap *memory, const heap_place *place);

/* The offset of a block from heap_alloc(). */
int64_t heap_offset(heap *memory, const void *block);

/* The three handlers of a fork; the first locks the heap and the others unlock it. Unless the parent `waits`
 * for the child's handler before it runs its own, the child's memory is copied ahead. */
void heap_before_fork(heap *memory, bool waits);
void heap_in_parent(heap *memory);
void heap_in_child(heap *memory);
