/* Copies of users' contiguous data. Each does what memmove() does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* From a little over COPY_PIECE bytes up to the size of the L2 cache, glibc copies with `rep movsb`. On AMD's
 * Zen 3 that is 15 to 30 times slower if the destination's place in its page is just past the source's, as
 * that of a large block from malloc() is past a window's. Shorter copies use vectors. */
enum { COPY_PIECE = 2048, COPY_CACHED = 1 << 20, COPY_PAGE = 4096, COPY_NEAR = 64 };

static inline bool copy_would_stall(const void *to, const void *from, size_t bytes)
{
    uintptr_t ahead = (uintptr_t)to - (uintptr_t)from;
    bool apart = ahead >= bytes && -ahead >= bytes;
    return (ahead - 1) % COPY_PAGE < COPY_NEAR - 1 && bytes < COPY_CACHED && apart;
}

static __attribute__((noinline, unused)) void copy_long(char *to, const char *from, size_t bytes)
{
#if defined(__x86_64__)
    if (copy_would_stall(to, from, bytes) && __builtin_cpu_is("amd")) {
        size_t piece = COPY_PIECE;
        __asm__("" : "+r"(piece)); /* or the compiler may use a string instruction itself */
        /* Backwards, as glibc goes through each such piece. */
        for (; bytes > piece; bytes -= piece) memmove(to + bytes - piece, from + bytes - piece, piece);
    }
#endif
    memmove(to, from, bytes);
}

static inline __attribute__((always_inline)) void copy_run(void *to, const void *from, size_t bytes)
{
    if (bytes <= COPY_PIECE)
        memmove(to, from, bytes);
    else
        copy_long(to, from, bytes);
}

/* Where single words are common: they take no call. */
static inline __attribute__((always_inline)) void copy_bytes(void *to, const void *from, int64_t bytes)
{
    if (__builtin_expect(bytes == 8, 1))
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else
        copy_run(to, from, (size_t)bytes);
}
