/* The Fortran calls that the hosts' bindings serve from their own insides instead of through C. */
#include "attributes.h"
#include "handlers.h"
#include "symbols.h"

#ifndef SHIM_MPICH
#define FORTRAN_ALIAS(name, function) \
    VISIBLE __typeof__(function) name __attribute__((weak, alias(#function)));
#define FORTRAN_EXPORT(function, NAME) FORTRAN_NAMES(FORTRAN_ALIAS, function, NAME, function)

/* Some Open MPIs are built with an INTEGER of 8 bytes. Reading its low half is enough. */
static void store(int *integer, int value)
{
    int bytes = 0;
    host_bind();
    host.Type_size(MPI_INTEGER, &bytes);
    if (bytes == sizeof(int64_t))
        memcpy(integer, &(int64_t){value}, sizeof(int64_t));
    else
        *integer = value;
}

static void win_get_attr(const int *win, const int *key, MPI_Aint *value, int *found, int *code)
{
    int has = 0;
    store(code, attributes_get(window_of_number(*win), *key, value, &has, LANGUAGE_FORTRAN));
    store(found, has);
}

static void win_set_attr(const int *win, const int *key, const MPI_Aint *value, int *code)
{
    store(code, attributes_set(window_of_number(*win), *key, (void *)*value, LANGUAGE_FORTRAN));
}

static void win_create_keyval(void (*copy)(void), fortran_delete_function *function, int *key,
                              const MPI_Aint *state, int *code)
{
    (void)copy;
    store(code, attributes_create_fortran_key(function, *state, key));
    store(key, *key);
}

static void win_create_errhandler(fortran_errhandler *function, int *number, int *code)
{
    MPI_Errhandler handle;
    store(code, handler_create_fortran(function, &handle));
    if (*code != MPI_SUCCESS) return;
#if defined(OPEN_MPI)
    store(number, host.PMPI_Errhandler_c2f(handle));
#else
    store(number, host.PMPI_Errhandler_toint(handle));
#endif
}

FORTRAN_CALLS(FORTRAN_EXPORT)
#else
/* MPICH's bindings call these, and C for the rest, where a PMPI tool sees it. Any kind but 0 is one of
 * Fortran's integers. */
VISIBLE int MPII_Win_get_attr(MPI_Win win, int key, void *value, int *found, int kind)
{
    return attributes_get(win, key, value, found, kind ? LANGUAGE_FORTRAN : LANGUAGE_C);
}

VISIBLE int MPII_Win_set_attr(MPI_Win win, int key, void *value, int kind)
{
    return attributes_set(win, key, value, kind ? LANGUAGE_FORTRAN : LANGUAGE_C);
}
#endif
