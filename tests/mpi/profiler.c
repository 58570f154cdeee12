/* A PMPI tool of the usual kind: it counts calls, and reports in MPI_Finalize. With FORTRAN it wraps that
 * binding instead of C. */
#include <mpi.h>
#include <stdio.h>

#ifdef FORTRAN
static int fences, attributes;

void pmpi_win_fence_(int *asserts, int *win, int *code);
void pmpi_win_get_attr_(int *win, int *key, MPI_Aint *value, int *found, int *code);
void pmpi_finalize_(int *code);

void mpi_win_fence_(int *asserts, int *win, int *code)
{
    fences++;
    pmpi_win_fence_(asserts, win, code);
}

void mpi_win_get_attr_(int *win, int *key, MPI_Aint *value, int *found, int *code)
{
    attributes++;
    pmpi_win_get_attr_(win, key, value, found, code);
}

void mpi_finalize_(int *code)
{
    fprintf(stderr, "profiler: fences=%d attributes=%d\n", fences, attributes);
    pmpi_finalize_(code);
}
#else
static int fences, waits, keys, others;

int MPI_Win_fence(int asserts, MPI_Win win)
{
    fences++;
    return PMPI_Win_fence(asserts, win);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    waits++;
    return PMPI_Wait(request, status);
}

int MPI_Win_create_keyval(MPI_Win_copy_attr_function *copy, MPI_Win_delete_attr_function *remove, int *key,
                          void *state)
{
    keys++;
    return PMPI_Win_create_keyval(copy, remove, key, state);
}

/* Only the shim makes this call. */
int MPI_Allreduce(const void *mine, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    others++;
    return PMPI_Allreduce(mine, all, count, type, op, comm);
}

int MPI_Finalize(void)
{
    fprintf(stderr, "profiler: fences=%d waits=%d keys=%d others=%d\n", fences, waits, keys, others);
    return PMPI_Finalize();
}
#endif
