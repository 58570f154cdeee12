/* From gfortran 15: assignments whose coindexed side is an accessor function. */
#pragma once

#include "accessor.h"

/* The rest of an image selector. */
typedef struct selector {
    coarray *of;
    int image;
    int *stat;
    const uintptr_t *handle;
    const int *number;
} selector;

/* An assignment with two coindexed sides. The source's `length` is not changed. */
void by_accessor_between(coindexed to, selector target, coindexed from, selector source, size_t bytes,
                         bool is_scalar);

/* ALLOCATED of a coindexed component. */
int32_t by_accessor_is_present(coindexed on, selector named, bool scalar_by_pointer);
