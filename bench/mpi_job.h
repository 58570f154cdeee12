/* The job and the windows of the benchmark's MPI programs. MPI's errors are fatal. */
#ifndef BENCH_MPI_JOB_H
#define BENCH_MPI_JOB_H

#include "common.h"

#include <mpi.h>

typedef struct mpi_window {
    MPI_Win win;
    bench_flavour flavour;
    double *memory; /* this process's part */
    MPI_Aint base;  /* the displacement of the target's */
} mpi_window;

/* Joins the job of two ranks, and returns this one's rank. */
int mpi_join(bool threads);

/* The MPI's name, and the file that serves MPI_Put, which tells a run under the shim from one without. */
const char *mpi_library(void);

/* The seconds that the origin passes, on both ranks. */
double mpi_origins(double seconds);

/* `allocate` gives the memory of the flavours that expose malloc's. */
mpi_window mpi_window_open(bench_flavour flavour, int64_t bytes, void *(*allocate)(int64_t));
void mpi_window_close(mpi_window *window);

#endif
