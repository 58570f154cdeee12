/* Windows' error handlers, and the frame of every call that raises its errors through one. */
#pragma once

#include "window.h"

/* Passes `code` to the handler of `win`, which need not be a window, and returns it. */
__attribute__((cold)) int handler_raise(MPI_Win win, const char *call, int code);

/* The body of a call on the handle `win`: `work` sees `window` and yields an error class. */
#define WINDOW_BODY(call, work)                                   \
    struct window *window = window_find(win);                     \
    int result_code = LIKELY(window) ? (work) : (int)MPI_ERR_WIN; \
    return LIKELY(result_code == MPI_SUCCESS) ? MPI_SUCCESS : handler_raise(win, call, result_code)

/* Defines the MPI call with that body. */
#define WINDOW_CALL(name, parameters, work) \
    EXPORT(int, name, parameters)           \
    {                                       \
        WINDOW_BODY("MPI_" #name, work);    \
    }

typedef void fortran_errhandler(int64_t *win, int64_t *code); /* as for fortran_delete_function */
int handler_create_fortran(fortran_errhandler *function, MPI_Errhandler *errhandler);

/* Drops a reference, and returns whether the handler is one that a window can have. */
bool handler_release(MPI_Errhandler handle);
