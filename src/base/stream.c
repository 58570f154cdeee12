/* Copies into memory that another core reads, in the way that has been the quicker. */
#include "base/stream.h"

#if defined(__x86_64__)
#include <emmintrin.h>

enum {
    MEMORY_NS = 300, /* what the reader loses by starting on a message that lies in memory */
    TIMED_EVERY = 8, /* reading the clock costs as much as a KiB */
    OTHER_EVERY = 128,
};

static void copy_streaming(char *to, const char *from, size_t bytes)
{
    size_t whole = bytes - bytes % CACHE_LINE;
#pragma GCC unroll 4
    for (size_t at = 0; at < whole; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    if (bytes > whole) memcpy(to + whole, from + whole, bytes - whole);
    _mm_sfence();
}

bool stream_copy(stream_costs *costs, char *to, const char *from, size_t bytes)
{
    int class = (int)min64(63 - __builtin_clzl(bytes / STREAM_MIN), STREAM_CLASSES - 1);
    uint16_t *known = costs->classes[class].nanoseconds;
    unsigned number = costs->classes[class].messages++;
    bool streams = known[true] + MEMORY_NS < known[false], way = streams;
    bool other = number % OTHER_EVERY == TIMED_EVERY || (known[way] && !known[!way]);
    way ^= other;
    int64_t began = other || number % TIMED_EVERY == 0 ? clock_ns() : 0;
    if (way)
        copy_streaming(to, from, bytes);
    else
        memcpy(to, from, bytes);
    if (!began) return streams;
    full_fence();
    /* An interrupt or a page fault only lengthens a sample, so a short one counts for more than a long one.
     */
    int64_t took = (clock_ns() - began) * (STREAM_MIN << class) / (int64_t)bytes, was = known[way];
    int64_t estimate = !was ? took : took < was ? (was + 3 * took) / 4 : (was + min64(took, 3 * was)) / 2;
    known[way] = (uint16_t)min64(max64(estimate, 1), UINT16_MAX);
    return streams;
}
#else
bool stream_copy(stream_costs *costs, char *to, const char *from, size_t bytes)
{
    (void)costs;
    memcpy(to, from, bytes);
    return false;
}
#endif
