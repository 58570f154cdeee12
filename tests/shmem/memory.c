/* The symmetric heap: blocks are symmetric, aligned and apart, and keep their contents. */
#include "suite.h"

enum { BLOCKS = 16, LARGEST = 40000 };

static bool filled(const char *block, size_t bytes, int value)
{
    return !bytes || (*block == (char)value && memcmp(block, block + 1, bytes - 1) == 0);
}

/* A PE's blocks are filled by its neighbour, with their index plus one. */
static void random_blocks_keep_their_contents(void)
{
    char *blocks[BLOCKS] = {0}, pattern[LARGEST];
    size_t sizes[BLOCKS] = {0};
    uint64_t seed = 3;
    for (int turn = 0; turn < 2 * repeats; turn++) {
        int i = (int)draw_below(&seed, BLOCKS), kind = (int)draw_below(&seed, 4);
        size_t bytes = (size_t)draw_size(&seed, LARGEST),
               alignment = kind == 1 ? 8U << draw_below(&seed, 14) : 16;
        CHECK(filled(blocks[i], sizes[i], i + 1));
        if (kind == 0) {
            CHECK((blocks[i] = shmem_realloc(blocks[i], bytes)));
            CHECK(filled(blocks[i], bytes < sizes[i] ? bytes : sizes[i], i + 1));
        } else {
            shmem_free(blocks[i]);
            blocks[i] = kind == 1   ? shmem_align(alignment, bytes)
                        : kind == 2 ? shmem_calloc(1, bytes)
                                    : shmalloc(bytes);
            CHECK(blocks[i] && (kind != 2 || filled(blocks[i], bytes, 0)));
        }
        CHECK((uintptr_t)blocks[i] % alignment == 0);
        shmem_sync_all();
        shmem_putmem(blocks[i], memset(pattern, i + 1, bytes), sizes[i] = bytes, right);
        shmem_barrier_all();
    }
    for (int i = 0; i < BLOCKS; i++)
        CHECK(filled(blocks[i], sizes[i], i + 1) && !shmem_realloc(blocks[i], 0));
}

static void a_full_heap_gives_null(void)
{
    CHECK(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_malloc(SIZE_MAX) &&
          !shmem_calloc(SIZE_MAX / 2 + 2, 2));
    CHECK(!shmem_align(24, 8) && !shmem_align((size_t)1 << 40, 8));
    size_t bytes = (size_t)1 << 40;
    char *block;
    while (!(block = shmem_malloc(bytes))) bytes /= 2;
    shmem_free(block);
    CHECK((block = shmem_align(bytes / 2, bytes / 2)) && (uintptr_t)block % (bytes / 2) == 0);
    shmem_free(block);
    CHECK((block = shmem_malloc(bytes)));
    *block = 42;
    CHECK(!shmem_malloc(bytes) && !shmem_realloc(block, 2 * bytes) && *block == 42);
    CHECK(shmem_realloc(block, bytes + 64) == block); /* there is no room for a copy */
    shmem_free(block);
}

void test_memory(void *area)
{
    (void)area;
    random_blocks_keep_their_contents();
    a_full_heap_gives_null();
}
