/* Programs written for a coarray library on MPI call MPI without starting it. */
#pragma once

/* Starts MPI if the executable calls it, and nothing in the process would start it. */
void host_mpi_begin(void);

/* Finalises what that has started, unless the program has. */
void host_mpi_end(void);
