/* Intrinsic assignment between elements of different types, kinds or lengths. */
#pragma once

#include "fault.h"

typedef struct element {
    int type, kind;
    int64_t bytes;
} element;

/* Elements at equal distances. */
typedef struct row {
    char *first;
    int64_t stride;
} row;

#if RMA_LONG_DOUBLE_DIGITS == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

static inline bool convert_is_copy(element to, element from)
{
    return to.bytes == from.bytes &&
           ((to.type == from.type && to.kind == from.kind) || !to.kind || !from.kind);
}

/* Whether Fortran has such an assignment. */
bool convert_check(element to, element from);

/* Assigns `count` elements that have passed that check and do not overlap. */
void convert_row(row to, element to_element, row from, element from_element, int64_t count);

int64_t convert_integer_at(const void *values, int kind, int64_t index);
