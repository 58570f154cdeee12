/* The shim's one context, its teams, and their ties to the host's life and progress. */
#ifndef MPI_LIFETIME_H
#define MPI_LIFETIME_H

#include "host.h"

#include <rma/rma.h>

/* NULL until the first window or MPI_Alloc_mem. */
INTERNAL rma_context *lifetime_context;

struct comm_team {
    rma_team *team;
    int64_t order; /* random, and the same on all its ranks, so that they sort their teams alike */
};

/* The team of a communicator, made on first need. Collective. */
int lifetime_team(MPI_Comm comm, const struct comm_team **found);

/* Whether threads may be in MPI at the same time. */
bool lifetime_is_threaded(void);

/* The engine's wait hook: a rank that waits here may owe a peer the rest of a message. */
void lifetime_progress_host(void *unused);

/* A program may poll a window until a peer answers, while that peer awaits the rest of a message from it.
 * On mapped memory nothing waits in such a loop, so one of its calls now and then lets the host run. */
static ALWAYS_INLINE void lifetime_give_host_a_turn(void)
{
    enum { CALLS_PER_TURN = 1024 };
    static _Thread_local unsigned calls __attribute__((tls_model("initial-exec")));
    if (UNLIKELY(++calls % CALLS_PER_TURN == 0)) lifetime_progress_host(NULL);
}

/* Has the host's own waits poll the engine from now on, if the host has a hook for that. */
void lifetime_poll_from_host(void);
bool lifetime_is_polled(void);

#endif
