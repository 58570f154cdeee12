/* Starts the processes of MPI_Comm_spawn under the shim, as their parent runs. */
#include "errors.h"
