/* The books of the symmetric heap. */
#pragma once

#include <rma/rma.h>

rma_status memory_open(void);
void memory_close(void);
