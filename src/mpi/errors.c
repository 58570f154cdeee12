/* Error classes, the fatal message, and windows' error handlers.
 *
 * The host makes the handle of a user's handler, so that it is unique and converts to Fortran. The host
 * does not know of the windows, so the shim keeps the function and counts the references. */
#include "window.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

struct handler {
    MPI_Errhandler handle;
    int64_t references; /* from windows and the program; of a predefined one, only those lent out */
    MPI_Win_errhandler_function *c;
    fortran_errhandler *fortran;
    host_errhandler_x *with_state;
    void *state;
    struct handler *next;
};

enum { ARE_FATAL, ABORT, RETURN, PREDEFINED };
static struct handler predefined[PREDEFINED];
static struct handler *created;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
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

static void report_fatal(const struct window *window, const char *call, int code)
{
    char meaning[MPI_MAX_ERROR_STRING] = "";
    char who[MPI_MAX_OBJECT_NAME + 96] = "";
    int length = 0;
    host.Error_string(code, meaning, &length);
    length = 0;
    if (host_has_world()) {
        int rank = 0;
        host.Comm_rank(MPI_COMM_WORLD, &rank);
        length = snprintf(who, sizeof who, " on world rank %d", rank);
    }
    if (window)
        (void)snprintf(who + length, sizeof who - (size_t)length, " (rank %d of %u in window \"%s\")",
                       window->rank, window->ranks, window->name);
    (void)fprintf(stderr, "librma: %s failed%s: %s [%s]\n", call, who, details, meaning);
    (void)fflush(NULL);
}

static void end_job(const struct window *window, const char *call, int code)
{
    report_fatal(window, call, code);
    if (host_has_world()) host.Abort(MPI_COMM_WORLD, code);
    _Exit(EXIT_FAILURE);
}

static bool comm_is_fatal(MPI_Comm comm)
{
    MPI_Errhandler handle = MPI_ERRHANDLER_NULL;
    if (host.Comm_get_errhandler(comm, &handle) != MPI_SUCCESS) return false;
    bool fatal = handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT;
    host.Errhandler_free(&handle);
    return fatal;
}

static int call_comm_handler(MPI_Comm comm, const char *call, int code)
{
    if (comm_is_fatal(comm)) end_job(NULL, call, code);
    host.Comm_call_errhandler(comm, code);
    return code;
}

int error_raise_on_comm(MPI_Comm comm, const char *call, int code)
{
    if (code == MPI_SUCCESS) return code;
    return comm == MPI_COMM_NULL ? error_raise_without_object(call, code)
                                 : call_comm_handler(comm, call, code);
}

/* MPI 3 gives these errors to MPI_COMM_WORLD and MPI 4 to MPI_COMM_SELF; a handler on either serves. */
int error_raise_without_object(const char *call, int code)
{
    if (code == MPI_SUCCESS) return code;
    host_bind();
    if (!host_has_world()) end_job(NULL, call, code);
    return call_comm_handler(comm_is_fatal(MPI_COMM_SELF) ? MPI_COMM_WORLD : MPI_COMM_SELF, call, code);
}

int error_raise_lacking(const char *call)
{
    return error_raise_without_object(call, FAIL(MPI_ERR_UNSUPPORTED_OPERATION, "the host MPI lacks it"));
}

int error_raise_on_window(MPI_Win win, const char *call, int code)
{
    struct window *window = window_find(win);
    if (!window) return error_raise_without_object(call, code);
    pthread_mutex_lock(&lock);
    struct handler handler = *window->handler;
    bool returns = window->handler == &predefined[RETURN];
    pthread_mutex_unlock(&lock);

    int passed = code;
    int number = window_number(win);
    if (handler.c)
        handler.c(&win, &passed);
    else if (handler.fortran)
        handler.fortran(&number, &passed);
    else if (handler.with_state)
        handler.with_state(win, code, handler.state);
    else if (!returns)
        end_job(window, call, code);
    return code;
}

/* The caller holds the lock. */
static struct handler *handler_find(MPI_Errhandler handle)
{
    const MPI_Errhandler handles[PREDEFINED] = {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN};
    for (int i = 0; i < PREDEFINED && handle; i++) {
        predefined[i].handle = handles[i];
        if (handle == handles[i]) return &predefined[i];
    }
    struct handler *handler = NULL;
    LL_SEARCH_SCALAR(created, handler, handle, handle);
    return handler;
}

static bool handler_is_created(const struct handler *handler)
{
    return handler->c || handler->fortran || handler->with_state;
}

struct handler *handler_default(void)
{
    pthread_mutex_lock(&lock);
    struct handler *handler = handler_find(MPI_ERRORS_ARE_FATAL);
    pthread_mutex_unlock(&lock);
    return handler;
}

void handler_release(struct handler *handler)
{
    if (!handler_is_created(handler)) return;
    pthread_mutex_lock(&lock);
    bool last = --handler->references == 0;
    if (last) LL_DELETE(created, handler);
    pthread_mutex_unlock(&lock);
    if (!last) return;
    host.Errhandler_free(&handler->handle);
    free(handler);
}

/* Takes over the handle that the host has just made. */
static int handler_adopt(struct handler model, MPI_Errhandler *errhandler, const char *call)
{
    struct handler *handler = malloc(sizeof *handler);
    if (!handler) {
        host.Errhandler_free(errhandler);
        return error_raise_without_object(call, error_unless_allocated(handler));
    }
    *handler = model;
    handler->handle = *errhandler;
    handler->references = 1;
    pthread_mutex_lock(&lock);
    LL_PREPEND(created, handler);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

EXPORT(int, Win_create_errhandler, (MPI_Win_errhandler_function * function, MPI_Errhandler *errhandler))
{
    host_bind();
    TRY(host.Win_create_errhandler(function, errhandler));
    return handler_adopt((struct handler){.c = function}, errhandler, "MPI_Win_create_errhandler");
}

int handler_create_fortran(fortran_errhandler *function, MPI_Errhandler *errhandler)
{
    host_bind();
    TRY(host.Win_create_errhandler((MPI_Win_errhandler_function *)(void (*)(void))function, errhandler));
    return handler_adopt((struct handler){.fortran = function}, errhandler, "MPI_Win_create_errhandler");
}

#ifdef SHIM_MPICH
/* MPICH 5's Fortran bindings make their handlers with this. */
VISIBLE int PMPIX_Win_create_errhandler_x(host_errhandler_x *function, void (*destroy)(void *), void *state,
                                          MPI_Errhandler *errhandler)
{
    const char *call = "MPIX_Win_create_errhandler_x";
    host_bind();
    if (!host.PMPIX_Win_create_errhandler_x) return error_raise_lacking(call);
    TRY(host.PMPIX_Win_create_errhandler_x(function, destroy, state, errhandler));
    return handler_adopt((struct handler){.with_state = function, .state = state}, errhandler, call);
}
VISIBLE __typeof__(PMPIX_Win_create_errhandler_x) MPIX_Win_create_errhandler_x
    __attribute__((weak, alias("PMPIX_Win_create_errhandler_x")));
#endif

EXPORT(int, Errhandler_free, (MPI_Errhandler * errhandler))
{
    host_bind();
    pthread_mutex_lock(&lock);
    struct handler *handler = errhandler ? handler_find(*errhandler) : NULL;
    bool ours = handler && handler->references > 0;
    if (ours && !handler_is_created(handler)) handler->references--;
    pthread_mutex_unlock(&lock);
    if (!ours) return host.Errhandler_free(errhandler);
    handler_release(handler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}

bool handler_is_fatal(struct handler *const *handler)
{
    pthread_mutex_lock(&lock);
    bool fatal = *handler == &predefined[ARE_FATAL] || *handler == &predefined[ABORT];
    pthread_mutex_unlock(&lock);
    return fatal;
}

/* MPI 4.1 added MPI_ERR_ERRHANDLER, which an older header of the family lacks. */
static int class_of_bad_handler(void)
{
#if defined(MPI_ERR_ERRHANDLER) || defined(SHIM_ABI)
    const int class = MPI_ERR_ERRHANDLER;
#elif defined(SHIM_MPICH)
    const int class = 80;
#else
    const int class = MPI_ERR_ARG;
#endif
    int version = 0;
    int subversion = 0;
    host.Get_version(&version, &subversion);
    return version > 4 || (version == 4 && subversion >= 1) ? class : (int)MPI_ERR_ARG;
}

static int set_errhandler(struct window *window, MPI_Errhandler errhandler)
{
    pthread_mutex_lock(&lock);
    struct handler *old = window->handler;
    struct handler *handler = handler_find(errhandler);
    if (handler) {
        handler->references += handler_is_created(handler);
        window->handler = handler;
    }
    pthread_mutex_unlock(&lock);
    if (!handler) return FAIL(class_of_bad_handler(), "the error handler is not one for windows");
    handler_release(old);
    return MPI_SUCCESS;
}

static int get_errhandler(struct window *window, MPI_Errhandler *errhandler)
{
    TRY(error_unless_given(errhandler, "errhandler"));
    pthread_mutex_lock(&lock);
    window->handler->references++;
    *errhandler = window->handler->handle;
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

static int call_errhandler(MPI_Win win, int code)
{
    error_raise_on_window(win, "MPI_Win_call_errhandler", FAIL(code, "the program raised code %d", code));
    return MPI_SUCCESS;
}

WINDOW_CALL(Win_set_errhandler, (MPI_Win win, MPI_Errhandler errhandler), set_errhandler(window, errhandler))
WINDOW_CALL(Win_get_errhandler, (MPI_Win win, MPI_Errhandler *errhandler), get_errhandler(window, errhandler))
WINDOW_CALL(Win_call_errhandler, (MPI_Win win, int code), call_errhandler(win, code))
