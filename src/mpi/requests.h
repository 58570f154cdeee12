/* The requests of MPI_Rput and its kin. */
#pragma once

#include "counters.h"

/* The host's one request that is always complete, which any number of operations may share; or 0. */
INTERNAL _Atomic MPI_Request requests_complete;

/* Looks for that request. */
void requests_start(MPI_Comm comm);

/* For a program whose threads do not call at the same time: lets requests be used again, until MPI_Finalize.
 */
void requests_allow_spares(void);

/* Takes over the engine's request or the threshold, of which at least one is NULL. */
int requests_track(MPI_Win win, rma_request *request, struct threshold *threshold, MPI_Request *handle);

/* Gives the program a handle for the engine's request, which may be NULL. */
static ALWAYS_INLINE int requests_hand_out(MPI_Win win, rma_request *request, MPI_Request *handle)
{
    /* If the operation was done by loads and stores, keeps later loads behind them; pairs with the writer's
     * flush. */
    atomic_thread_fence(memory_order_acquire);
    *handle = atomic_load_explicit(&requests_complete, memory_order_relaxed);
    return UNLIKELY(request || !*handle) ? requests_track(win, request, NULL, handle) : MPI_SUCCESS;
}
