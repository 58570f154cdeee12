/* Makes the library's own requests for memory fail, and keeps count of what it holds. */
#include "shortage.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

static _Atomic int64_t left, blocks, mapped;
static atomic_bool active, lasts, refused;

void shortage_begin(int64_t granted, bool lasting)
{
    left = granted;
    lasts = lasting;
    refused = false;
    active = true;
}

bool shortage_end(void)
{
    active = false;
    return refused;
}

int64_t blocks_in_use(void)
{
    return blocks;
}

int64_t bytes_mapped(void)
{
    return mapped;
}

static bool refuse(void)
{
    if (!active) return false;
    int64_t before = left--;
    if (before > 0 || (before < 0 && !lasts)) return false;
    refused = true;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t bytes)
{
    return refuse() ? NULL : counted(__real_malloc(bytes));
}

WRAP(void *, calloc, size_t count, size_t bytes)
{
    return refuse() ? NULL : counted(__real_calloc(count, bytes));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t bytes)
{
    return refuse() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

WRAP(char *, strndup, const char *text, size_t most)
{
    return refuse() ? NULL : counted(__real_strndup(text, most));
}

WRAP(void *, reallocarray, void *old, size_t count, size_t bytes)
{
    void *block = refuse() ? NULL : __real_reallocarray(old, count, bytes);
    return old ? block : counted(block);
}

WRAP(void *, realloc, void *old, size_t bytes)
{
    return __wrap_reallocarray(old, 1, bytes);
}

WRAP(void, free, void *block)
{
    blocks -= block != NULL;
    __real_free(block);
}

WRAP(void *, tsearch, const void *key, void **root, int (*compare)(const void *, const void *))
{
    return refuse() ? NULL : __real_tsearch(key, root, compare);
}

WRAP(void *, mmap, void *place, size_t bytes, int access, int flags, int file, off_t offset)
{
    void *memory = refuse() ? MAP_FAILED : __real_mmap(place, bytes, access, flags, file, offset);
    if (memory != MAP_FAILED && !(flags & MAP_FIXED)) mapped += (int64_t)bytes;
    return memory;
}

WRAP(int, munmap, void *place, size_t bytes)
{
    mapped -= (int64_t)bytes;
    return __real_munmap(place, bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
