/* The active sets of the deprecated collectives. */
#pragma once

#include "team.h"

/* The team that stands for a set on one pSync. The array only names it, and is never touched. */
const struct shmem_team *active_set_team(int start, int log_stride, int size, const long *sync);

/* At the end, when the teams go with their librma context. */
void active_sets_forget(void);
