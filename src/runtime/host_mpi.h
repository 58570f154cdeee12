/* An MPI library in the same process, which expects to have the launcher to itself. */
#pragma once

#include "base/base.h"

/* The answer to "PMPI_Initialized" or "PMPI_Finalized"; false without an MPI. */
bool host_mpi_is(const char *query);

/* On MPI_COMM_WORLD, between MPI_Init and MPI_Finalize. */
rma_status host_mpi_allgather(const void *mine, void *all, size_t bytes);
rma_status host_mpi_abort(int status);

/* Slurm answers only the first greeting on a socket, which has been librma's. This moves the socket to a new
 * descriptor, and leaves in its place one on which a later MPI_Init gets its answer, and then Slurm's. */
rma_status host_mpi_share_socket(int *channel);

/* If Open MPI 5 finds PMIx started, it skips PMIx_Init, which is where it would learn its rank. This has it
 * make that call all the same. PMIx counts its users. */
void host_mpi_share_pmix(void);
