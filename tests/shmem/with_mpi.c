/* One program uses OpenSHMEM and MPI; a PE that sits in MPI still serves puts to its variables.
 * With an argument, OpenSHMEM starts before MPI and outlasts it. */
#include <mpi.h>
#include <shmem.h>
#include <stdbool.h>

int main(int argc, char **argv)
{
    static long sum;
    int rank, size, failed;
    bool outside = argc > 1;
    if (outside) shmem_init();
    MPI_Init(&argc, &argv);
    if (!outside) shmem_init();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank != 0) shmem_long_atomic_add(&sum, rank, 0);
    shmem_quiet();
    MPI_Barrier(MPI_COMM_WORLD);
    failed = shmem_my_pe() != rank || shmem_n_pes() != size || shmem_long_g(&sum, 0) != size * (size - 1) / 2;
    if (!outside) shmem_finalize();
    MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    MPI_Finalize();
    if (outside) shmem_finalize();
    return failed;
}
