/* Atomic access to words of a coarray. A word is named by its address in this image's own coarray. */
#pragma once

#include "pool.h"

/* An `image` of 0 is this one. */
static inline bool atomics_find(place *at, char **word, coarray *of, const team *in, int image, size_t offset,
                                size_t bytes, const int *stat)
{
    if (!place_find(at, of, in, image ? image : in->me + 1)) return false;
    *word = of->memory + offset;
    return place_check(at, (range){*word, *word + bytes}) && place_is_alive(at, stat);
}

uint64_t atomics_fetch_word(const place *at, const char *word, uint64_t operand, rma_op op);

/* Returns the word as it was. */
uint64_t atomics_swap_word(const place *at, const char *word, uint64_t expected, uint64_t desired);

/* Ends a segment by adding to a word. */
void atomics_release(const place *at, char *word, uint64_t addend);
