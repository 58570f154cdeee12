/* Options structs, which carry their size so that they can grow. */
#pragma once

#include "base/error.h"

/* Copies a caller's options, which may be NULL or from another release, over the defaults in `into`. */
static inline rma_status options_read(void *into, size_t bytes, const void *options)
{
    if (!options) return RMA_OK;
    size_t given;
    memcpy(&given, options, sizeof given);
    if (given < sizeof given || given > 4096)
        return FAIL(RMA_ERR_ARG, "options have size %zu; start from their _INIT macro", given);
    for (size_t i = bytes; i < given; i++)
        if (((const char *)options)[i])
            return FAIL(RMA_ERR_ARG, "options use a field that librma " RMA_VERSION " lacks");
    memcpy(into, options, given < bytes ? given : bytes);
    return RMA_OK;
}
