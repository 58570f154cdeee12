/* The books of the symmetric heap. */
#ifndef SHMEM_MEMORY_H
#define SHMEM_MEMORY_H

#include <rma/rma.h>

rma_status memory_open(void);
void memory_close(void);

#endif
