/* Errors. Inner functions note the details and return an MPI error class; the exported call then raises
 * the class through the right handler. */
#pragma once

#include "host.h"

#include <rma/rma.h>

/* Returns the class of `call` from the calling function, unless it is MPI_SUCCESS. */
#define TRY(call)                                               \
    do {                                                        \
        int try_code = (call);                                  \
        if (UNLIKELY(try_code != MPI_SUCCESS)) return try_code; \
    } while (0)

/* Notes the details of the calling thread's error, and yields `code`. */
#define FAIL(code, ...) (error_note(__VA_ARGS__), (code))
__attribute__((cold, format(printf, 1, 2))) void error_note(const char *format, ...);

__attribute__((cold)) int error_class_of(rma_status status);

/* The class of the engine's status, with its details noted. */
static ALWAYS_INLINE int error_from_engine(rma_status status)
{
    return LIKELY(status == RMA_OK) ? MPI_SUCCESS : error_class_of(status);
}

static inline int error_from_host(int code)
{
    return code == MPI_SUCCESS ? code : FAIL(code, "the host MPI refused an argument");
}

static inline int error_unless_given(const void *pointer, const char *name)
{
    return pointer ? MPI_SUCCESS : FAIL(MPI_ERR_ARG, "%s is NULL", name);
}

static inline int error_unless_allocated(const void *memory)
{
    return memory ? MPI_SUCCESS : FAIL(MPI_ERR_NO_MEM, "out of memory");
}

/* Keeps the noted details for MPI_Error_string of `code` on this thread. */
void error_remember(const char *call, int code);

/* Each passes `code`, unless it is MPI_SUCCESS, to the handler of its object, and returns it. */
int error_raise_on_comm(MPI_Comm comm, const char *call, int code);
int error_raise_without_object(const char *call, int code);

/* Calls one of the host's extras, or raises the error that it lacks it. */
#define CALL_EXTRA(name, ...)        \
    (host.P##name                    \
         ? host.P##name(__VA_ARGS__) \
         : error_raise_without_object(#name, FAIL(MPI_ERR_UNSUPPORTED_OPERATION, "the host MPI lacks it")))

static inline bool error_handler_is_fatal(MPI_Errhandler handle)
{
    return handle == MPI_ERRORS_ARE_FATAL || (handle && handle == MPI_ERRORS_ABORT);
}

/* What a fatal handler does. `where` follows the call's name and the rank in the message. */
__attribute__((noreturn)) void error_end_job(const char *call, const char *where, int code);
