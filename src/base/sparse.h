/* Zeroed memory for a large table of which little is ever written. Only the pages that are take room. */
#pragma once

#include "base/base.h"

#include <sys/mman.h>

enum { SPARSE_MIN = 4096 /* below a page, a mapping would save nothing */ };

/* calloc() will not do, since it clears blocks that it uses again. NULL when out of memory. */
static inline void *sparse_allocate(size_t bytes)
{
    if (bytes <= SPARSE_MIN) return calloc(1, bytes);
    void *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) return NULL;
    madvise(table, bytes, MADV_NOHUGEPAGE);
    return table;
}

static inline void sparse_free(void *table, size_t bytes)
{
    if (bytes <= SPARSE_MIN)
        free(table);
    else
        munmap(table, bytes);
}
