/* Errors. A function that can fail in a way that STAT= may catch returns false after fault(), and the
 * statement ends with fault_report(). All else is fatal. */
#pragma once

#include <rma/rma.h>

#include "abi.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))

typedef struct fault_record {
    int code;
    char text[252];
} fault_record;

extern int fault_image; /* how messages name this process, or 0 */
extern bool fault_exiting;

/* The calling thread's latest. */
fault_record *fault_latest(void);

/* Records an error, and returns false. */
COLD __attribute__((format(printf, 2, 3))) bool fault(int code, const char *format, ...);

COLD __attribute__((format(printf, 1, 2))) void fault_print(const char *format, ...);

/* Starts error termination. */
_Noreturn void fault_exit(int status);
#define FATAL(...) (fault_print(__VA_ARGS__), fault_exit(1))

COLD void fault_deliver(outcome where);
COLD _Noreturn void fault_in_engine(rma_status status);

static inline void fault_report(bool succeeded, outcome where)
{
    if (UNLIKELY(!succeeded))
        fault_deliver(where);
    else if (where.stat)
        *where.stat = 0;
}

static inline void must(rma_status status)
{
    if (UNLIKELY(status != RMA_OK)) fault_in_engine(status);
}

/* malloc() and calloc() that do not return NULL. */
void *must_allocate(int64_t bytes);
void *must_allocate_zeroed(int64_t count, size_t bytes);
