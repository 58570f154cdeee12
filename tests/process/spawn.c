/* Children that MPI_Comm_spawn and MPI_Comm_spawn_multiple start share a window with their parent. It takes
 * the name of one of the two calls. Every process has rank 0 or 1 in a world of its own. */
#include <libgen.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static MPI_Comm spawn(char *self, const char *call)
{
    MPI_Comm children;
    char *arguments[] = {"two words", NULL};
    if (strcmp(call, "spawn") == 0) {
        MPI_Comm_spawn(self, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
        return children;
    }
    MPI_Info info;
    char *name = strrchr(self, '/') + 1;
    MPI_Info_create(&info);
    MPI_Info_set(info, "path", dirname(self));
    MPI_Comm_spawn_multiple(2, (char *[]){name, name}, (char **[]){arguments, arguments}, (int[]){1, 1},
                            (MPI_Info[]){info, info}, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

int main(int argc, char **argv)
{
    MPI_Comm bridge;
    MPI_Comm all;
    if (argc != 2) return 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&bridge);
    int child = bridge != MPI_COMM_NULL;
    if (!child) bridge = spawn(argv[0], argv[1]);
    MPI_Intercomm_merge(bridge, child, &all);

    int rank = 0;
    int ranks = 0;
    int *cell = NULL;
    MPI_Win win;
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &ranks);
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, all, &cell, &win);
    *cell = -1;
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    if (*cell != (rank + ranks - 1) % ranks || (child && strcmp(argv[1], "two words") != 0)) {
        (void)fprintf(stderr, "rank %d holds %d and was given '%s'\n", rank, *cell, argv[1]);
        MPI_Abort(all, 1);
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&bridge);
    return MPI_Finalize();
}
