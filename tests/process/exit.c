/* Memory that the program has not freed outlasts MPI_Finalize, exit handlers, destructors and the streams'
 * last flush. The last line of the output, "ok", comes from a buffer in such memory. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int *allocated, *freed_late, *in_window;

static void check_memory(void)
{
    if (*allocated != 1 || *in_window != 2) _exit(1);
}

static void at_exit(void)
{
    check_memory();
    if (MPI_Free_mem(freed_late) != MPI_SUCCESS) _exit(1);
}

__attribute__((destructor)) static void at_unloading(void)
{
    check_memory();
    (void)puts("ok");
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    char *buffer = NULL;
    MPI_Win win;
    if (atexit(at_exit) != 0) return 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &allocated);
    MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &freed_late);
    MPI_Alloc_mem(BUFSIZ, MPI_INFO_NULL, &buffer);
    if (setvbuf(stdout, buffer, _IOFBF, BUFSIZ) != 0) return 1;
    *allocated = 1;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &in_window, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&(int){2}, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    return MPI_Finalize();
}
