/* Copies of contiguous data, of any length. */
#ifndef BASE_COPY_H
#define BASE_COPY_H

#include "base/base.h"

enum { COPY_LONG = 24 << 10 /* shorter ones fit the first cache with their source */ };

/* memmove of at least COPY_LONG bytes. */
void copy_long(void *to, const void *from, size_t bytes);

/* memmove, without a call for single words. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, int64_t bytes)
{
    if (LIKELY(bytes == 8))
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else if (bytes < COPY_LONG)
        memmove(to, from, (size_t)bytes);
    else
        copy_long(to, from, (size_t)bytes);
}

#endif
