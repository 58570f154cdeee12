/* Copies of contiguous data, of any length. */
#pragma once

#include "base/base.h"

/* memmove, without a call for single words. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, int64_t bytes)
{
    if (LIKELY(bytes == 8))
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else
        memmove(to, from, (size_t)bytes);
}
