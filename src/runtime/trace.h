/* The events of one context for RMA_TRACE, kept in a buffer of fixed size on their way to the file.
 * Thread-safe. */
#pragma once

#include "runtime/caller.h"
#include "runtime/settings.h"

typedef struct trace trace;

/* A stretch of the calling thread's time. The texts last, but for the window's name. */
typedef struct trace_slice {
    const char *name;   /* of a wait: what follows "wait for" */
    const char *route;  /* NULL but for an operation */
    const char *window; /* empty if none is known */
    bool is_call;       /* a whole call of the program's */
    int64_t start, end; /* on clock_ns() */
    int64_t bytes;
    int rank; /* in the call's team, or -1 */
} trace_slice;

rma_status trace_open(const settings *values, trace **opened);

/* Gives the context's track its name. */
void trace_name(trace *events, int64_t rank);

/* With `continues`, it lengthens the thread's latest slice instead, if that has not been written yet. */
void trace_add(trace *events, const trace_slice *slice, bool continues);

void trace_close(trace *events);
