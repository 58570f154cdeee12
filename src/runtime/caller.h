/* The call of the program's that a thread is in, as src/observe tells it, for reports in the program's terms.
 * All is empty unless a setting asks for such reports. */
#pragma once

#include "base/base.h"

enum { WINDOW_NAME = 64 };

typedef struct caller {
    const char *name;         /* as the program has it, such as "MPI_Win_flush"; NULL outside a call */
    char window[WINDOW_NAME]; /* the name of the latest that the call has used */
    struct monitor *monitor;  /* of that window's context, or NULL */
    int64_t bytes;            /* of the operations that it has started */
    char awaited[112];        /* what RMA_STALL can add to the words of a wait */
    bool is_library;          /* the thread is librma's own, so it calls no hook of the program's */
} caller;

extern _Thread_local caller thread_caller __attribute__((tls_model("initial-exec")));

/* The rank that the process's first context reports. */
extern _Atomic int64_t process_label;
