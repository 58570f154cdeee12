/* Functions that stand in for any others, whatever their signatures. */
#pragma once

#include "base/base.h"

#define STUB_COUNT 8192

/* What a stub keeps on its stack. */
typedef struct stub_frame {
    void *arguments[8]; /* the first six or more that are integers or pointers */
    int64_t start;      /* for the hooks */
} stub_frame;

/* A stub calls `enter`, then the function that this returns, with up to 16 words of arguments on the stack,
 * and then `leave`. Both are set before any stub is used. */
typedef struct stub_hooks {
    void *(*enter)(unsigned index, stub_frame *frame);
    void (*leave)(unsigned index, stub_frame *frame);
} stub_hooks;

extern stub_hooks stubs_call __attribute__((visibility("hidden")));

/* NULL past the last, and on a processor that has none. */
void *stub_numbered(unsigned index);
