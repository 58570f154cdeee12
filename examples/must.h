/* The examples' error handling: say what failed, and stop. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <rma/rma.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) must(call, __FILE__, __LINE__)

static inline void must(rma_status status, const char *file, int line)
{
    if (status == RMA_OK) return;
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, rma_status_string(status), rma_last_error());
    exit(EXIT_FAILURE);
}

#endif
