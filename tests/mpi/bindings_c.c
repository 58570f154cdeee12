/* The C half of bindings.F90. */
#include <mpi.h>
#include <stddef.h>

/* A window on one int, which holds 100 plus the rank. */
int c_make_window(void)
{
    static int cell;
    MPI_Win win;
    MPI_Comm_rank(MPI_COMM_WORLD, &cell);
    cell += 100;
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_name(win, "from C");
    return MPI_Win_c2f(win);
}

MPI_Aint c_read_attribute(int win, int key)
{
    MPI_Aint *value = NULL;
    int found = 0;
    MPI_Win_get_attr(MPI_Win_f2c(win), key, &value, &found);
    return found ? *value : -1;
}
