/* Records the details of an error where it is first seen, for rma_last_error(). */
#pragma once

#include "base/base.h"

enum { ERROR_TEXT = 384 }; /* the longest text, with its terminator */

/* Sets the thread's text. The arguments may include rma_last_error(), and "%m" names errno. */
__attribute__((cold, format(printf, 1, 2))) void error_describe(const char *format, ...);

/* Sets the thread's text and yields `status`: return FAIL(RMA_ERR_RANK, "rank %d ...", rank). */
#define FAIL(status, ...) (error_describe(__VA_ARGS__), (rma_status)(status))

/* An error that must outlast further calls, which may set the thread's text. Starts with RMA_OK. */
typedef struct held_error {
    rma_status status;
    char text[ERROR_TEXT];
} held_error;

/* Keeps `status` with the thread's text, unless an earlier error is held. */
static inline void error_hold(held_error *first, rma_status status)
{
    if (status == RMA_OK || first->status != RMA_OK) return;
    first->status = status;
    memcpy(first->text, rma_last_error(), sizeof first->text);
}

/* Makes the held error, if there is one, the thread's latest again, and returns it. */
static inline rma_status error_resume(const held_error *first)
{
    return first->status == RMA_OK ? RMA_OK : FAIL(first->status, "%s", first->text);
}
