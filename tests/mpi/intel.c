/* A program on Intel MPI's own notified calls. It prints "ok", on that MPI's windows as on the shim's. */
#include <mpi.h>
#include <stdio.h>

/* As Intel's mpi.h has them. Its runtime package has no header. */
int MPIX_Win_create_notify(MPI_Win, int);
int MPIX_Win_free_notify(MPI_Win);
int MPIX_Win_get_notify(MPI_Win, int, MPI_Count *);
int MPIX_Win_set_notify(MPI_Win, int, MPI_Count);
int MPIX_Win_get_notify_request(MPI_Win, int, MPI_Count, MPI_Request *);
int MPIX_Put_notify(const void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);
int MPIX_Get_notify(void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);
int MPIX_Put_notify_c(const void *, MPI_Count, MPI_Datatype, int, MPI_Aint, MPI_Count, MPI_Datatype, int,
                      MPI_Win);
int MPIX_Get_notify_c(void *, MPI_Count, MPI_Datatype, int, MPI_Aint, MPI_Count, MPI_Datatype, int, MPI_Win);

static void expect(MPI_Count got, MPI_Count wanted, int line)
{
    if (got == wanted) return;
    fprintf(stderr, "line %d: %lld is not %lld\n", line, (long long)got, (long long)wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(void)
{
    int rank = 0;
    int got[2] = {0};
    int *cells = NULL;
    MPI_Count value = -1;
    MPI_Request request;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int other = 1 - rank;
    const int sent[2] = {10 + rank, 20 + rank};
    MPI_Win_allocate(2 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    MPIX_Win_create_notify(win, 2);
    MPIX_Win_set_notify(win, 1, 40);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock_all(0, win);
    MPIX_Win_get_notify_request(win, 1, 42, &request);
    MPIX_Put_notify(&sent[0], 1, MPI_INT, other, 0, 1, MPI_INT, 1, win);
    MPIX_Put_notify_c(&sent[1], 1, MPI_INT, other, 1, 1, MPI_INT, 1, win);
    MPI_Win_flush_all(win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(cells[0] + cells[1], 30 + 2 * other, __LINE__);
    MPIX_Win_get_notify(win, 1, &value);
    expect(value, 42, __LINE__);
    MPI_Win_unlock_all(win);

    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    expect(MPIX_Get_notify(&got[0], 1, MPI_INT, other, 0, 1, MPI_INT, 0, win), MPI_SUCCESS, __LINE__);
    expect(MPIX_Get_notify_c(&got[1], 1, MPI_INT, other, 1, 1, MPI_INT, 0, win), MPI_SUCCESS, __LINE__);
    MPI_Win_fence(0, win);
    MPIX_Win_get_notify_request(win, 0, 2, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(got[0] + got[1], 30 + 2 * rank, __LINE__);

    expect(MPIX_Win_free_notify(win), MPI_SUCCESS, __LINE__);
    MPI_Win_free(&win);
    if (rank == 0) puts("ok");
    return MPI_Finalize();
}
