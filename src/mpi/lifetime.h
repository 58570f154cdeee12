/* The shim's one context, its teams, and their ties to the host's life. */
#pragma once

#include "host.h"

#include <rma/rma.h>

/* NULL until the first window or MPI_Alloc_mem. */
INTERNAL rma_context *_Atomic lifetime_context;

/* The blocks of its memory that the program holds. */
INTERNAL atomic_long lifetime_allocations;

/* Makes the context, unless there is one. Local. */
int lifetime_start(void);

struct comm_team {
    rma_team *team;
    int64_t order; /* random, and the same on all its ranks, so that they sort their teams alike */
    bool met;      /* by arrivals_meet() */
};

/* The team of a communicator, made on first need. Collective. */
int lifetime_team(MPI_Comm comm, struct comm_team **found);

/* Whether threads may be in MPI at the same time. */
bool lifetime_is_threaded(void);
