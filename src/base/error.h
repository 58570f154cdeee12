/* Records the details of an error where it is first seen, for rma_last_error(). */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <rma/status.h>

enum { ERROR_TEXT = 384 }; /* the longest text, with its terminator */

/* Sets the thread's text. The arguments may include rma_last_error(), and "%m" names errno. */
__attribute__((cold, format(printf, 1, 2))) void error_describe(const char *format, ...);

/* Sets the thread's text and yields `status`: return FAIL(RMA_ERR_RANK, "rank %d ...", rank). */
#define FAIL(status, ...) (error_describe(__VA_ARGS__), (rma_status)(status))

#endif
