/* The calls of the C API that the checker stands in for. */
#pragma once

#include "check/session.h"

typedef struct substitute {
    const char *name;
    void (*function)(void);
} substitute;

/* A row for checked_NAME() in the place of rma_NAME(), which must have the same type. */
#define SUBSTITUTE(name)                                                \
    {                                                                   \
        "rma_" #name, (void (*)(void))(1 ? checked_##name : rma_##name) \
    }

/* Returns the engine's status, or else an error that the checker has met for the handle. */
static inline rma_status substitute_status(checked_handle *handle, rma_status status)
{
    held_error first;
    if (!handle->has_work) return status;
    first.status = RMA_OK;
    error_hold(&first, status);
    session_enter();
    if (handle->error.status != RMA_OK) first = handle->error;
    handle->error.status = RMA_OK;
    handle->has_work = handle->queues != NULL;
    session_leave();
    return error_resume(&first);
}
