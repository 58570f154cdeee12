/* The memory that this process's windows expose, and the program's calls that would free it. Thread-safe,
 * without the state lock. */
#pragma once

#include "check/ledger.h"

/* What one window exposes. It starts zeroed, but for `book`. */
typedef struct exposed {
    ledger *book;
    struct exposed_range *ranges;
} exposed;

/* Returns whether the window has those bytes to itself. If not, it stops the others' watches, to which its
 * writes would look like stores. */
bool exposed_add(exposed *self, const void *base, int64_t bytes);

/* Forgets the range that starts at `base`, or with NULL all. */
void exposed_remove(exposed *self, const void *base);

/* From now on, the loaded objects' free(), realloc() and munmap() are seen. */
void exposed_watch_frees(void);

/* The program frees those bytes with `call`. */
void exposed_check_free(const char *call, const void *base, size_t bytes);
