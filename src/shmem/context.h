/* Contexts, each a stream of every segment's window. */
#pragma once

#include "job.h"

/* For a team of `size` PEs, whose `members` must outlast it. SHMEM_CTX_INVALID if it cannot be made. */
shmem_ctx_t context_create(shmem_team_t team, int size, const int *members);

void context_quiet_all(void);
void context_destroy_all(shmem_team_t team); /* or of all teams, given SHMEM_TEAM_INVALID */
