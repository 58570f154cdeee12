/* Starts an MPI job, and makes a window of each flavour. */
#include "mpi_job.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int mpi_join(bool threads)
{
    int wanted = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given, rank, size;
    MPI_Init_thread(NULL, NULL, wanted, &given);
    setlinebuf(stdout);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) errx(2, "needs 2 ranks");
    if (given < wanted) errx(1, "this MPI lacks MPI_THREAD_MULTIPLE");
    return rank;
}

const char *mpi_library(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING], text[200];
    int length;
    Dl_info found;
    MPI_Get_library_version(version, &length);
    bool known = dladdr(dlsym(RTLD_DEFAULT, "MPI_Put"), &found);
    snprintf(text, sizeof text, "%.*s (%s)", (int)strcspn(version, ",\n"), version,
             known ? basename(found.dli_fname) : "static");
    return text;
}

double mpi_origins(double seconds)
{
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, ORIGIN, MPI_COMM_WORLD);
    return seconds;
}

mpi_window mpi_window_open(bench_flavour flavour, int64_t bytes, void *(*allocate)(int64_t))
{
    mpi_window made = {.flavour = flavour};
    if (flavour == ALLOCMEM || flavour == DYNMEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &made.memory);
    if (flavour == CREATE || flavour == DYNAMIC) made.memory = allocate(bytes);
    if (flavour == ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.memory, &made.win);
    } else if (flavour >= DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &made.win);
        MPI_Win_attach(made.win, made.memory, bytes);
        MPI_Get_address(made.memory, &made.base);
        MPI_Bcast(&made.base, 1, MPI_AINT, TARGET, MPI_COMM_WORLD);
    } else {
        MPI_Win_create(made.memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.win);
    }
    return made;
}

void mpi_window_close(mpi_window *window)
{
    if (window->flavour >= DYNAMIC) MPI_Win_detach(window->win, window->memory);
    MPI_Win_free(&window->win);
    if (window->flavour == ALLOCMEM || window->flavour == DYNMEM) MPI_Free_mem(window->memory);
    if (window->flavour == CREATE || window->flavour == DYNAMIC) free(window->memory);
}
