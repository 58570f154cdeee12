/* Long copies. On Skylake's server cores the string instruction that the C library picks waits for each
 * line that it writes; a loop that asks for the lines ahead is up to 1.4 times as fast. Other cores keep
 * the C library's choice. */
#include "base/copy.h"

#if defined(__x86_64__)

enum { STEP = 2 * CACHE_LINE, AHEAD = 1024 };

typedef char __attribute__((vector_size(32), aligned(1), may_alias)) lanes;

/* Asks for no line beyond the end, which may be another core's. */
__attribute__((target("avx2"))) static void copy_ahead(char *to, const char *from, size_t bytes)
{
    size_t at = -(uintptr_t)to % CACHE_LINE;
    memcpy(to, from, at);
    for (; at + AHEAD + STEP <= bytes; at += STEP) {
        prefetch_to_write(to + at + AHEAD);
        prefetch_to_write(to + at + AHEAD + CACHE_LINE);
        /* Volatile keeps the stores in the order of their addresses, which lets them merge. */
        const lanes *in = (const lanes *)(from + at);
        volatile lanes *out = (lanes *)(to + at);
        lanes a = in[0], b = in[1], c = in[2], d = in[3];
        out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    memcpy(to + at, from + at, bytes - at);
}

/* The string instruction wins where the two sides just overflow the second cache, and the C library's
 * stores that skip the cache win where they overflow the third. */
static bool gains(size_t bytes)
{
    return (bytes <= 384 << 10 || (bytes >= 2 << 20 && bytes <= 16 << 20)) &&
           (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
            __builtin_cpu_is("cooperlake"));
}

void copy_long(void *to, const void *from, size_t bytes)
{
    uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
    if (gains(bytes) && distance >= bytes && -distance >= bytes)
        copy_ahead(to, from, bytes);
    else
        memmove(to, from, bytes);
}

#else

void copy_long(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
}

#endif
