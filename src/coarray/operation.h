/* The operations of reductions that the engine's table lacks: a program's function, and those on strings. */
#pragma once

#include "convert.h"

typedef struct operation {
    /* into[i] = into[i] op other[i] */
    void (*apply)(const struct operation *, char *into, const char *other, int64_t count);
    element element;
    void (*function)(void);
    int flags; /* the compiler's, which say how to call that */
    rma_op op; /* or RMA_MIN or RMA_MAX */
} operation;

/* Sets `apply` from the rest. */
bool operation_prepare(operation *it);
