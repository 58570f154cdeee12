/* The program's static data, once rma_mem_share() has moved it into a file. The process's first heap
 * continues that file, so that peers map the data as they map any block. */
#pragma once

#include "memory/segment.h"

/* NULL unless there is any. It lasts as long as the process. Its file is -1 if that is no longer open. */
segments *statics_shared(void);

/* The same, but only for the first caller. From then on no more is shared. */
segments *statics_claim(void);
