/* Sets of mutexes. Every process's part of a set's window has two words for each mutex of the group: the end
 * of its queue, which only its home uses, and the process's link. */
#include "group.h"

#include <stdlib.h>

/* The thread of this process that holds a mutex or asks for it, and how often it has locked it again. */
typedef struct claim {
    const void *_Atomic thread;
    int repeats;
} claim;

struct armci_mutexes {
    rma_win *win;
    group *members;
    claim *claimed;   /* by number */
    int64_t starts[]; /* the number of each rank's first mutex, and then their count */
};

armcix_mutex_hdl_t ARMCIX_Create_mutexes_hdl(int count, ARMCI_Group *handle)
{
    group *members = group_hold(group_of(handle));
    rma_team *team = members->scopes[SCOPE_ALL].team;
    if (count < 0) job_fail("cannot make %d mutexes", count);
    armcix_mutex_hdl_t set = job_allocate(1, sizeof *set + ((size_t)handle->size + 1) * sizeof *set->starts);
    set->members = members;
    must(rma_allgather(team, &(int64_t){count}, set->starts + 1, sizeof *set->starts));
    for (int rank = 0; rank < handle->size; rank++) set->starts[rank + 1] += set->starts[rank];
    set->claimed = job_allocate((size_t)set->starts[handle->size], sizeof *set->claimed);
    must(rma_win_allocate(team, set->starts[handle->size] * 8, NULL, &(void *){NULL}, &set->win));
    return set;
}

int ARMCIX_Destroy_mutexes_hdl(armcix_mutex_hdl_t set)
{
    if (!set) job_fail("there are no mutexes to destroy");
    must(rma_win_free(set->win));
    group_release(set->members);
    free(set->claimed);
    free(set);
    return 0;
}

static rma_mutex find(armcix_mutex_hdl_t set, int mutex, int process)
{
    if (!set) job_fail("no mutexes have been made");
    int rank = group_rank_of(set->members, process);
    int64_t number = set->starts[rank] + mutex;
    if (mutex < 0 || number >= set->starts[rank + 1]) job_fail("process %d has no mutex %d", process, mutex);
    return (rma_mutex){set->win, rank, 8 * number, 8 * number + 4};
}

static claim *claim_of(armcix_mutex_hdl_t set, const rma_mutex *found)
{
    return &set->claimed[found->offset / 8];
}

static const void *this_thread(void)
{
    static _Thread_local char mark;
    return job.threaded ? (void *)&mark : &job;
}

/* A process has one place in a mutex's queue, so its threads take turns. */
static bool try_to_claim(void *wanted)
{
    return atomic_compare_exchange_strong(&((claim *)wanted)->thread, &(const void *){NULL}, this_thread());
}

void ARMCIX_Lock_hdl(armcix_mutex_hdl_t set, int mutex, int process)
{
    rma_mutex found = find(set, mutex, process);
    claim *own = claim_of(set, &found);
    if (own->thread == this_thread()) {
        own->repeats++;
        return;
    }
    if (!try_to_claim(own))
        must(rma_wait_until(job.context, "another thread to release a mutex", -1, try_to_claim, own));
    must(rma_mutex_lock(&found));
}

int ARMCIX_Trylock_hdl(armcix_mutex_hdl_t set, int mutex, int process)
{
    rma_mutex found = find(set, mutex, process);
    bool taken;
    job_turn_mpi_if_due();
    if (!try_to_claim(claim_of(set, &found))) return 1;
    must(rma_mutex_try_lock(&found, &taken));
    if (!taken) claim_of(set, &found)->thread = NULL;
    return !taken;
}

void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t set, int mutex, int process)
{
    rma_mutex found = find(set, mutex, process);
    claim *own = claim_of(set, &found);
    PARMCI_AllFence();
    if (own->repeats) {
        own->repeats--;
        return;
    }
    must(rma_mutex_unlock(&found));
    atomic_store_explicit(&own->thread, NULL, memory_order_release);
}

CALL(int, Create_mutexes, int count)
{
    if (job.mutexes) job_fail("the mutexes have been made already");
    job.mutexes = ARMCIX_Create_mutexes_hdl(count, &group_world()->handle);
    return 0;
}

CALL(int, Destroy_mutexes, void)
{
    ARMCIX_Destroy_mutexes_hdl(job.mutexes);
    job.mutexes = NULL;
    return 0;
}

CALL(void, Lock, int mutex, int process)
{
    ARMCIX_Lock_hdl(job.mutexes, mutex, process);
}

CALL(void, Unlock, int mutex, int process)
{
    ARMCIX_Unlock_hdl(job.mutexes, mutex, process);
}
