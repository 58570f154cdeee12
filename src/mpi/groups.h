/* The host's groups: when their handles change meaning, and the one that a window lends out. */
#pragma once

#include "errors.h"

/* A handle can mean another group only after a free, so what is known of one holds until this changes. */
uint64_t groups_generation(void);

/* Gives the program a reference to `*kept`, which is first made as a copy of `model` if it is 0. */
int groups_lend(_Atomic MPI_Group *kept, MPI_Group model, int size, bool threaded, MPI_Group *lent);

/* As MPI_Group_free. */
int groups_free(MPI_Group *group);

/* After the host has ended. */
void groups_stop(void);
