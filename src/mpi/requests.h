/* The requests of MPI_Rput and its kin. */
#ifndef MPI_REQUESTS_H
#define MPI_REQUESTS_H

#include "errors.h"

/* The host's one request that is always complete, which any number of operations may share; or 0. */
INTERNAL MPI_Request requests_complete;

/* Looks for that request. */
void requests_start(MPI_Comm comm);

int requests_track(MPI_Win win, rma_request *request, MPI_Request *handle);

/* Gives the program a handle for the engine's request, which may be NULL. */
static ALWAYS_INLINE int requests_hand_out(MPI_Win win, rma_request *request, MPI_Request *handle)
{
    if (UNLIKELY(request || !requests_complete)) return requests_track(win, request, handle);
    /* The operation was done by loads and stores. Keeps later loads behind them; pairs with the writer's
     * flush. */
    atomic_thread_fence(memory_order_acquire);
    *handle = requests_complete;
    return MPI_SUCCESS;
}

/* Makes any host progress once, with no need for a communicator. */
void requests_progress_host(void);

#endif
