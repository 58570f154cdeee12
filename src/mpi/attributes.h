/* Windows' attributes, as C and Fortran see them. */
#pragma once

#include "window.h"

/* The values are those of MPICH's bindings. */
enum language { LANGUAGE_C, LANGUAGE_FORTRAN };

/* The integers are wide enough for either size of INTEGER, whose low bytes come first. */
typedef void fortran_delete_function(int64_t *win, int64_t *key, MPI_Aint *value, MPI_Aint *state,
                                     int64_t *code);

/* Whole calls, which raise their own errors. A value is a pointer in C and an MPI_Aint in Fortran. */
int attributes_create_fortran_key(fortran_delete_function *function, MPI_Aint state, int *key);
int attributes_set(MPI_Win win, int key, void *value, enum language language);
int attributes_get(MPI_Win win, int key, void *value, int *found, enum language language);

/* Runs the delete callbacks, the newest attribute's first, and stops at one that fails. */
int attributes_delete_all(struct window *window);
