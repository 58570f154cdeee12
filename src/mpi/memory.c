/* MPI_Alloc_mem and MPI_Free_mem. */
#include "lifetime.h"
