/* Serves peers before a blocking collective of a host that has no progress hook.
 *
 * The host still runs the collective, so its results and its matching stay as they are. But a rank enters it
 * only when the ranks of its node that it needs have arrived, and polls the engine until then. Each rank
 * tells its arrivals in its rma_team_word(). That is a hint: a wrong one costs a bounded wait, and never an
 * answer. */
#pragma once

#include "progress.h"

/* The ranks without which a call cannot return. */
struct needs {
    enum { NEEDS_ALL, NEEDS_ROOT, ROOT_NEEDS_ALL, NEEDS_LOWER } kind;
    int root;
    MPI_Datatype type;
    int count;         /* that it takes from each of them, */
    const int *counts; /* unless there is one for each rank */
};

/* The process's own word, once it tells its arrivals. */
INTERNAL _Atomic uint64_t *_Atomic arrivals_word;

/* How many calls that free a communicator the thread is in. It waits for nobody then. */
INTERNAL _Thread_local int arrivals_freeing __attribute__((tls_model("initial-exec")));

/* Around the host's call, if there is that word. The first returns when it gave up waiting, or 0. */
int64_t arrivals_enter(MPI_Comm comm, const struct needs *needs);
void arrivals_leave(int64_t gave_up_at);

/* From now on it tells its arrivals, and waits for those of the team's ranks on its node. */
void arrivals_meet(rma_team *team, MPI_Group group);

/* Once MPI_COMM_WORLD has ended. */
void arrivals_stop(void);
