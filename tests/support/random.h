/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef SUPPORT_RANDOM_H
#define SUPPORT_RANDOM_H

#include <stdint.h>
#include <string.h>

static inline uint64_t draw_word(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

/* From 0 to `limit` - 1. */
static inline int64_t draw_below(uint64_t *state, int64_t limit)
{
    return (int64_t)(draw_word(state) % (uint64_t)limit);
}

/* From 1 to `most`, with each order of magnitude about as likely as the next. */
static inline int64_t draw_size(uint64_t *state, int64_t most)
{
    int64_t limit = most >> draw_below(state, 64 - __builtin_clzll((uint64_t)most));
    return 1 + draw_below(state, limit);
}

static inline void draw_bytes(uint64_t *state, void *memory, int64_t bytes)
{
    char *to = memory;
    for (; bytes >= 8; bytes -= 8, to += 8) memcpy(to, &(uint64_t){draw_word(state)}, 8);
    memcpy(to, &(uint64_t){draw_word(state)}, (size_t)bytes);
}

#endif
