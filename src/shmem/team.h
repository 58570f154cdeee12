/* Teams: each is a team of librma, with its PEs' numbers in the world. */
#pragma once

#include "job.h"

struct shmem_team {
    rma_team *team;
    int me, size;
    shmem_team_config_t config;
    struct shmem_team *prev, *next;
    int members[];
};

/* One whose `team` and `members` are yet to be set. */
struct shmem_team *team_allocate(int me, int size);

/* Makes the predefined teams. Collective. */
void teams_open(void);

/* Releases all teams, apart from what their librma context holds. */
void teams_close(void);

/* Fails for SHMEM_TEAM_INVALID. */
struct shmem_team *team_of(shmem_team_t team);
