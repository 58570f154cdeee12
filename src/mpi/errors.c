/* Error classes, the fatal message, and errors that belong to no window. */
#include "errors.h"

#include <stdarg.h>

static _Thread_local char details[256];

void error_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);
}

int error_class_of(rma_status status)
{
    error_note("%s", rma_last_error());
    switch (status) {
    case RMA_ERR_ARG: return MPI_ERR_ARG;
    case RMA_ERR_RANK: return MPI_ERR_RANK;
    case RMA_ERR_RANGE: return MPI_ERR_RMA_RANGE;
    case RMA_ERR_COUNT: return MPI_ERR_COUNT;
    case RMA_ERR_TYPE: return MPI_ERR_TYPE;
    case RMA_ERR_OP: return MPI_ERR_OP;
    case RMA_ERR_SYNC: return MPI_ERR_RMA_SYNC;
    case RMA_ERR_FLAVOUR: return MPI_ERR_RMA_FLAVOR;
    case RMA_ERR_ATTACH: return MPI_ERR_RMA_ATTACH;
    case RMA_ERR_NOT_MAPPED: return MPI_ERR_RMA_SHARED;
    case RMA_ERR_NO_MEMORY: return MPI_ERR_NO_MEM;
    default: return MPI_ERR_OTHER;
    }
}

static _Thread_local struct {
    int code;
    char cause[sizeof details + 64];
} latest;

void error_remember(const char *call, int code)
{
    latest.code = code;
    (void)snprintf(latest.cause, sizeof latest.cause, "%s: %s", call, details);
}

/* The codes stay plain classes, since programs compare them. So the cause is that of the latest of its class.
 */
EXPORT(int, Error_string, (int code, char *text, int *length))
{
    host_bind();
    TRY(host.Error_string(code, text, length));
    if (code == MPI_SUCCESS || code != latest.code) return MPI_SUCCESS;
    size_t used = strlen(text);
    (void)snprintf(text + used, MPI_MAX_ERROR_STRING - used, "; librma's latest: %s", latest.cause);
    *length = (int)strlen(text);
    return MPI_SUCCESS;
}

void error_end_job(const char *call, const char *where, int code)
{
    char meaning[MPI_MAX_ERROR_STRING] = "";
    char who[32] = "";
    int rank = 0;
    host.Error_string(code, meaning, &(int){0});
    if (host_has_world() && host.Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS)
        (void)snprintf(who, sizeof who, " on world rank %d", rank);
    (void)fprintf(stderr, "librma: %s failed%s%s: %s [%s]\n", call, who, where, details, meaning);
    (void)fflush(NULL);
    if (host_has_world()) host.Abort(MPI_COMM_WORLD, code);
    _Exit(EXIT_FAILURE);
}

static bool comm_is_fatal(MPI_Comm comm)
{
    MPI_Errhandler handle = MPI_ERRHANDLER_NULL;
    if (host.Comm_get_errhandler(comm, &handle) != MPI_SUCCESS) return false;
    bool fatal = error_handler_is_fatal(handle);
    host.Errhandler_free(&handle);
    return fatal;
}

int error_raise_on_comm(MPI_Comm comm, const char *call, int code)
{
    if (code == MPI_SUCCESS) return code;
    error_remember(call, code);
    /* MPI 3 gives these errors to MPI_COMM_WORLD and MPI 4 to MPI_COMM_SELF; a handler on either serves. */
    if (comm == MPI_COMM_NULL && host_has_world())
        comm = comm_is_fatal(MPI_COMM_SELF) ? MPI_COMM_WORLD : MPI_COMM_SELF;
    if (comm == MPI_COMM_NULL || comm_is_fatal(comm)) error_end_job(call, "", code);
    host.Comm_call_errhandler(comm, code);
    return code;
}

int error_raise_without_object(const char *call, int code)
{
    host_bind();
    return error_raise_on_comm(MPI_COMM_NULL, call, code);
}
