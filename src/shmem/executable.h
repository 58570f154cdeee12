/* Where the executable's variables and constants lie. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct span {
    uintptr_t low, high;
} span;

/* Comes before the others. Returns the number of writable segments, and at least 1. */
int executable_read(void);

/* The span of a writable segment, by its number; an empty one after the last. */
span executable_writable(int index);

/* Whether this library was loaded with the executable, whose variables are plain data: neither code, nor an
 * allocator's state, which a forked child would change before it has its copy. */
bool executable_may_be_shared(void);

/* The constants that hold addresses, which the loader makes read-only once it has relocated them. */
span executable_relocated(void);

/* Whether those bytes are constants that are the same on every PE. */
bool executable_is_constant(const void *address, size_t bytes);
