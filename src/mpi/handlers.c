/* The host makes the handle of a user's error handler, so that it is unique and converts to Fortran. The host
 * does not know of the windows, so the shim keeps the function and counts the references. */
#include "handlers.h"

#include <utlist.h>

struct handler {
    MPI_Errhandler handle;
    int64_t references; /* from windows and the program */
    MPI_Win_errhandler_function *c;
    fortran_errhandler *fortran;
    host_errhandler_x *with_state;
    void *state;
    struct handler *next;
};

static struct handler *created;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the list, and of a change of handler */

/* With the lock held: adds to the references of a user's handler. NULL for any other handle. */
static struct handler *retain(MPI_Errhandler handle, int references)
{
    struct handler *handler = NULL;
    LL_SEARCH_SCALAR(created, handler, handle, handle);
    if (handler) handler->references += references;
    assert(!handler || handler->references >= 0);
    return handler;
}

static bool is_predefined(MPI_Errhandler handle)
{
    return error_handler_is_fatal(handle) || handle == MPI_ERRORS_RETURN;
}

int handler_raise(MPI_Win win, const char *call, int code)
{
    host_bind();
    struct window *window = window_find(win);
    if (!window && code == MPI_ERR_WIN)
        error_note(win == MPI_WIN_NULL ? "the window is MPI_WIN_NULL" : "the handle is no live window");
    if (!window && (uintptr_t)win - FIRST_WINDOW < MAX_WINDOWS)
        rma_check_report(NULL, true, "uses a window that has been freed");
    if (!window) return error_raise_without_object(call, code);
    error_remember(call, code);
    if (error_handler_is_fatal(window->errhandler)) {
        char where[MPI_MAX_OBJECT_NAME + 64];
        (void)snprintf(where, sizeof where, " (rank %d of %u in window \"%s\")", window->rank, window->ranks,
                       window->name);
        error_end_job(call, where, code);
    }
    pthread_mutex_lock(&lock);
    const struct handler *found = retain(window->errhandler, 0);
    struct handler handler = found ? *found : (struct handler){0};
    pthread_mutex_unlock(&lock);
    if (handler.c) handler.c(&win, &(int){code});
    if (handler.fortran) handler.fortran(&(int64_t){window_number(win)}, &(int64_t){code});
    if (handler.with_state) handler.with_state(win, code, handler.state);
    return code;
}

bool handler_release(MPI_Errhandler handle)
{
    pthread_mutex_lock(&lock);
    struct handler *handler = retain(handle, -1);
    bool last = handler && handler->references == 0;
    if (last) LL_DELETE(created, handler);
    pthread_mutex_unlock(&lock);
    if (!last) return handler || is_predefined(handle);
    host.Errhandler_free(&handle);
    free(handler);
    return true;
}

/* Takes over the handle that the host has just made. */
static int adopt(struct handler model, MPI_Errhandler *errhandler)
{
    struct handler *handler = malloc(sizeof *handler);
    if (!handler) {
        host.Errhandler_free(errhandler);
        return error_raise_without_object("MPI_Win_create_errhandler", error_unless_allocated(handler));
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
    return adopt((struct handler){.c = function}, errhandler);
}

int handler_create_fortran(fortran_errhandler *function, MPI_Errhandler *errhandler)
{
    host_bind();
    TRY(host.Win_create_errhandler((MPI_Win_errhandler_function *)(void (*)(void))function, errhandler));
    return adopt((struct handler){.fortran = function}, errhandler);
}

#ifdef SHIM_MPICH
/* MPICH 5's Fortran bindings make their handlers with this. */
EXPORT_AS(int, MPIX_Win_create_errhandler_x,
          (host_errhandler_x * function, void (*destroy)(void *), void *state, MPI_Errhandler *errhandler))
{
    host_bind();
    TRY(CALL_EXTRA(MPIX_Win_create_errhandler_x, function, destroy, state, errhandler));
    return adopt((struct handler){.with_state = function, .state = state}, errhandler);
}
#endif

/* The host never learns that a predefined one is freed, since it did not count those that windows gave. */
EXPORT(int, Errhandler_free, (MPI_Errhandler * errhandler))
{
    host_bind();
    if (!errhandler || !handler_release(*errhandler)) return host.Errhandler_free(errhandler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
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

static int set_errhandler(struct window *window, MPI_Errhandler handle)
{
    pthread_mutex_lock(&lock);
    bool known = retain(handle, 1) || is_predefined(handle);
    if (known) handle = atomic_exchange(&window->errhandler, handle);
    pthread_mutex_unlock(&lock);
    if (!known) return FAIL(class_of_bad_handler(), "the error handler is not one for windows");
    handler_release(handle);
    return MPI_SUCCESS;
}

static int get_errhandler(struct window *window, MPI_Errhandler *errhandler)
{
    TRY(error_unless_given(errhandler, "errhandler"));
    pthread_mutex_lock(&lock);
    retain(*errhandler = window->errhandler, 1);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

WINDOW_CALL(Win_set_errhandler, (MPI_Win win, MPI_Errhandler errhandler), set_errhandler(window, errhandler))
WINDOW_CALL(Win_get_errhandler, (MPI_Win win, MPI_Errhandler *errhandler), get_errhandler(window, errhandler))
WINDOW_CALL(Win_call_errhandler, (MPI_Win win, int code),
            (handler_raise(win, "MPI_Win_call_errhandler", FAIL(code, "the program raised code %d", code)),
             (int)MPI_SUCCESS))
