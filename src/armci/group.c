/* Makes groups from communicators. */
#include "group.h"

#include <stddef.h>
#include <stdlib.h>

static ARMCI_Group world, by_default;
static MPI_Comm founding; /* Open MPI makes a group by messages, which must not meet the program's */
static int latest_tag;

static void open_scopes(group *made)
{
    scope *all = &made->scopes[SCOPE_ALL], *node = &made->scopes[SCOPE_NODE],
          *masters = &made->scopes[SCOPE_MASTERS];
    bool *seen = job_allocate((size_t)job.size, sizeof *seen);
    for (int rank = 0; rank < all->size; rank++) {
        int process = all->processes[rank], domain = job.domains[process];
        made->handle.abs_to_grp[process] = rank;
        if (domain == job.domains[job.rank]) node->processes[node->size++] = process;
        if (!seen[domain]) masters->processes[masters->size++] = process;
        seen[domain] = true;
    }
    free(seen);
    for (unsigned i = 0; i < SCOPES; i++)
        if (i != SCOPE_MASTERS || node->processes[0] == job.rank)
            must(rma_team_subset(job.team, made->scopes[i].processes, made->scopes[i].size,
                                 (uint64_t)made->tag * SCOPES + i, &made->scopes[i].team));
}

/* Collective over `comm`, which it takes over. */
static ARMCI_Group group_from(MPI_Comm comm)
{
    ARMCI_Group handle = {comm, MPI_COMM_NULL, NULL, NULL, -1, 0};
    if (comm == MPI_COMM_NULL) return handle;
    MPI_Comm_rank(comm, &handle.rank);
    MPI_Comm_size(comm, &handle.size);
    size_t size = (size_t)handle.size;
    group *made = job_allocate(1, sizeof *made + (SCOPES * size + (size_t)job.size) * sizeof *made->lists);
    for (size_t i = 0; i < SCOPES; i++) made->scopes[i].processes = made->lists + i * size;
    handle.grp_to_abs = made->lists;
    handle.abs_to_grp = made->lists + SCOPES * size;
    for (int process = 0; process < job.size; process++) handle.abs_to_grp[process] = -1;
    made->scopes[SCOPE_ALL].size = handle.size;
    made->handle = handle;
    MPI_Allgather(&job.rank, 1, MPI_INT, made->lists, 1, MPI_INT, comm);
    /* Threads may make groups at once, so all try again until none has used the tag meanwhile. */
    for (int taken = 0, tag; !taken;) {
        tag = __atomic_load_n(&latest_tag, __ATOMIC_RELAXED) + 1;
        MPI_Allreduce(MPI_IN_PLACE, &tag, 1, MPI_INT, MPI_MAX, comm);
        job_lock();
        if ((taken = tag > latest_tag)) __atomic_store_n(&latest_tag, tag, __ATOMIC_RELAXED);
        job_unlock();
        MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_INT, MPI_MIN, comm);
        made->tag = (uint32_t)tag;
    }
    open_scopes(group_hold(made));
    return handle;
}

group *group_of(const ARMCI_Group *handle)
{
    job_check_running();
    if (!handle || !handle->grp_to_abs) job_fail("the caller is no member of the group, or has freed it");
    return (group *)(void *)((char *)handle->grp_to_abs - offsetof(group, lists));
}

group *group_world(void)
{
    return group_of(&world);
}

int group_rank_of(const group *members, int process)
{
    job_check_process(process);
    if (members->handle.abs_to_grp[process] < 0) job_fail("process %d is no member of the group", process);
    return members->handle.abs_to_grp[process];
}

group *group_hold(group *members)
{
    members->users++;
    return members;
}

void group_release(group *members)
{
    if (--members->users) return;
    for (int i = 0; i < SCOPES; i++) rma_team_free(members->scopes[i].team);
    free(members);
}

void groups_open(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(job.comm, &comm);
    MPI_Comm_dup(job.comm, &founding);
    by_default = world = group_from(comm);
}

void groups_close(void)
{
    PARMCI_Group_free(&world);
    MPI_Comm_free(&founding);
}

CALL(void, Group_create_child, int count, int *ranks, ARMCI_Group *made, ARMCI_Group *parent)
{
    MPI_Comm comm = MPI_COMM_NULL;
    int size = group_of(parent)->handle.size;
    bool *listed = job_allocate((size_t)size, sizeof *listed);
    for (int i = 0; i < count; i++) {
        if (ranks[i] < 0 || ranks[i] >= size || listed[ranks[i]])
            job_fail("a new group lists rank %d twice, or it is not among its parent's %d", ranks[i], size);
        listed[ranks[i]] = true;
    }
    if (listed[parent->rank]) {
        MPI_Group all, some;
        MPI_Comm_group(parent->comm, &all);
        MPI_Group_incl(all, count, ranks, &some);
        MPI_Comm_create_group(founding, some, (int)(group_of(parent)->tag % INT16_MAX), &comm);
        MPI_Group_free(&some);
        MPI_Group_free(&all);
    }
    free(listed);
    *made = group_from(comm);
}

CALL(void, Group_create, int count, int *ranks, ARMCI_Group *made)
{
    PARMCI_Group_create_child(count, ranks, made, &by_default);
}

int ARMCIX_Group_split(ARMCI_Group *parent, int colour, int key, ARMCI_Group *made)
{
    MPI_Comm comm;
    MPI_Comm_split(group_of(parent)->handle.comm, colour, key, &comm);
    *made = group_from(comm);
    return 0;
}

int ARMCIX_Group_dup(ARMCI_Group *parent, ARMCI_Group *made)
{
    return ARMCIX_Group_split(parent, 0, 0, made);
}

CALL(void, Group_free, ARMCI_Group *handle)
{
    if (!handle->grp_to_abs) return;
    group *members = group_of(handle);
    if (by_default.grp_to_abs == handle->grp_to_abs) by_default = world;
    MPI_Comm_free(&members->handle.comm);
    group_release(members);
    *handle = group_from(MPI_COMM_NULL);
}

CALL(int, Group_rank, ARMCI_Group *handle, int *rank)
{
    *rank = handle->rank;
    return handle->rank < 0;
}

CALL(void, Group_size, ARMCI_Group *handle, int *size)
{
    *size = handle->size;
}

CALL(void, Group_set_default, ARMCI_Group *handle)
{
    by_default = *handle;
}

CALL(void, Group_get_default, ARMCI_Group *handle)
{
    *handle = by_default;
}

CALL(void, Group_get_world, ARMCI_Group *handle)
{
    *handle = group_world()->handle;
}

CALL(int, Absolute_id, ARMCI_Group *handle, int rank)
{
    const scope *all = &group_of(handle)->scopes[SCOPE_ALL];
    if (rank < 0 || rank >= all->size) job_fail("there is no rank %d in a group of %d", rank, all->size);
    return all->processes[rank];
}

CALL(int, Uses_shm_grp, ARMCI_Group *handle)
{
    return group_of(handle)->scopes[SCOPE_MASTERS].size < handle->size;
}

CALL(int, Uses_shm, void)
{
    return PARMCI_Uses_shm_grp(&world);
}
