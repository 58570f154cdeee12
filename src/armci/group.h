/* Groups, with a team for each scope. */
#pragma once

#include "job.h"

#include <stdatomic.h>

enum { SCOPES = SCOPE_MASTERS + 1 };

typedef struct scope {
    rma_team *team; /* NULL if the caller is no member */
    int size;
    int *processes;
} scope;

typedef struct group {
    ARMCI_Group handle;
    scope scopes[SCOPES];
    uint32_t tag; /* no other group of any member has it */
    uint32_t allocations;
    atomic_int users;
    int lists[]; /* of the scopes, and then the rank of each process, or -1 */
} group;

/* Both collective. The first takes over the job's communicator. */
void groups_open(void);
void groups_close(void);

group *group_world(void);

/* Fails unless the caller is a member. */
group *group_of(const ARMCI_Group *handle);

/* Fails unless the process is a member. */
int group_rank_of(const group *members, int process);

/* Keeps a group from going when the program frees it. */
group *group_hold(group *members);
void group_release(group *members);
