/* The windows on the executable's global and static variables. */
#pragma once

#include <rma/rma.h>

/* Collective. `count` is the largest number of segments that any PE has. */
rma_status variables_open(int count);
void variables_close(void);
