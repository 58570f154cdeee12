/* Array sections in this process's addresses, and assignment between them. */
#pragma once

#include "convert.h"

/* Element i lies i strides from the base, or as many as a vector subscript says. */
typedef struct axis {
    int64_t count, stride;
    const void *vector;
    int vector_kind;
} axis;

typedef struct section {
    char *base;
    element element;
    int rank;
    axis axes[RANK_MAX];
} section;

/* The addresses from `low` to just before `high`. */
typedef struct range {
    char *low, *high;
} range;

static inline int64_t axis_offset(const axis *along, int64_t index)
{
    return (along->vector ? convert_integer_at(along->vector, along->vector_kind, index) : index) *
           along->stride;
}

static inline int64_t dimension_count(const struct dimension *it)
{
    return it->upper < it->lower ? 0 : it->upper - it->lower + 1;
}

static inline void section_of_scalar(section *made, char *base, element what)
{
    made->base = base;
    made->element = what;
    made->rank = 0;
}

void section_of_descriptor(section *made, const descriptor *array, int kind);

/* These add a subscript of a dimension whose elements start at `lower` and are `stride` bytes apart. */
void section_add_triplet(section *it, int64_t lower, int64_t stride, int64_t first, int64_t last,
                         int64_t step);
void section_add_vector(section *it, int64_t lower, int64_t stride, const void *values, int kind,
                        int64_t count);

/* A section without gaps that has the shape of `like`, which may be `made`. */
void section_packed(section *made, const section *like, char *base, element what);

/* The same in new memory, which the caller frees. */
char *section_temporary(section *made, const section *like, element what);

/* Describes a packed section, with lower bounds of 1. */
void section_describe(const section *packed, descriptor *array);

/* Of an array of the same rank. */
bool section_has_shape(const section *it, const descriptor *array);

int64_t section_count(const section *it);
bool section_is_packed(const section *it);

/* Of a section that is not empty. */
range section_range(const section *it);

/* Checks that `from` can be assigned to `to`, and rewrites both with the same counts, in as few dimensions as
 * can be. Without a conversion, runs of adjacent elements become single ones. */
bool section_align(section *to, section *from);

/* Both may be rewritten. */
bool section_assign(section *to, section *from, bool may_overlap);

/* Assigns between a section and packed elements like its own. */
void section_pack(const section *from, char *to);
void section_unpack(const section *to, const char *from);
