/* Copies of users' contiguous data. Each does what memmove() does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { COPY_PAGE = 4096, COPY_NEAR = 32 };

/* Whether `rep movsb` would be 15 to 30 times slower than usual. On AMD's Zen 3 it is, if the destination's
 * place in its page is just past the source's, as that of a large block from malloc() is past a window's. */
static inline bool copy_would_stall(const void *to, const void *from)
{
#if defined(__x86_64__)
    return ((uintptr_t)to - (uintptr_t)from - 1) % COPY_PAGE < COPY_NEAR - 1 && __builtin_cpu_is("amd");
#else
    (void)to, (void)from;
    return false;
#endif
}

/* There glibc uses that instruction from a little over a piece up to the size of the L2 cache. */
enum { COPY_PIECE = 2048, COPY_CACHED = 1 << 20 };

static inline void copy_in_pieces(char *to, const char *from, size_t bytes)
{
    size_t piece = COPY_PIECE;
    __asm__("" : "+r"(piece)); /* or the compiler may use the instruction itself */
    /* Backwards, as glibc goes through each piece. */
    if ((uintptr_t)from - (uintptr_t)to >= bytes)
        for (; bytes > piece; bytes -= piece) memmove(to + bytes - piece, from + bytes - piece, piece);
    memmove(to, from, bytes);
}

static __attribute__((noinline, unused)) void copy_long(void *to, const void *from, size_t bytes)
{
    if (bytes < COPY_CACHED && copy_would_stall(to, from))
        copy_in_pieces(to, from, bytes);
    else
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
