/* A profiler of the usual kind, to stand in front of the shim. */
#include <mpi.h>
#include <stdio.h>

int MPI_Win_fence(int asserts, MPI_Win win)
{
    fputs("profiler: MPI_Win_fence\n", stderr);
    return PMPI_Win_fence(asserts, win);
}
