/* How the engine and the host keep each other's traffic moving. */
#ifndef MPI_PROGRESS_H
#define MPI_PROGRESS_H

#include "lifetime.h"

/* Sends what the engine has buffered and serves peers, for a wait or test that would not enter it. */
static ALWAYS_INLINE void progress_engine(void)
{
    if (UNLIKELY(lifetime_is_polled())) rma_progress(lifetime_context);
}

#endif
