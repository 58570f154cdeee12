/* Makes, finds and frees allocations. A domain's parts lie in rank order in one shared window, as Global
 * Arrays' mirrored arrays expect. */
#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

enum { ALIGNMENT = 64 };

static allocation *allocations;

/* A part of the caller's domain has two addresses: the caller's, and its owner's, which that may have passed
 * on. */
static bool holds(allocation *in, uintptr_t address, int process, bool as_owner, place *found)
{
    int rank = in->members->handle.abs_to_grp[process];
    if (rank < 0) return false;
    uintptr_t start = as_owner ? in->parts[rank].owners_address : in->parts[rank].address;
    *found = (place){in, &in->parts[rank], rank, (int64_t)(address - start)};
    return address - start < (uint64_t)in->parts[rank].bytes;
}

static __attribute__((noinline)) place search(const void *address, int process)
{
    place found;
    job_check_process(process);
    for (int as_owner = 0; as_owner < 2; as_owner++)
        for (allocation *in = allocations; in; in = in->next) {
            if (!holds(in, (uintptr_t)address, process, as_owner, &found)) continue;
            DL_DELETE2(allocations, in, previous, next);
            DL_PREPEND2(allocations, in, previous, next);
            if (found.part->completes != UNTOUCHED) return found;
            rma_route route;
            must(rma_win_route(in->win, found.rank, &route));
            found.part->completes =
                route == RMA_ROUTE_MAPPED && !(rma_win_flags(in->win) & RMA_WIN_OBSERVED) ? AT_ONCE : LATER;
            return found;
        }
    job_fail("the address %p of process %d is in no memory from ARMCI_Malloc()", address, process);
}

place memory_find(const void *address, int process)
{
    place found;
    return LIKELY(allocations && (unsigned)process < (unsigned)job.size &&
                  holds(allocations, (uintptr_t)address, process, false, &found) && found.part->completes)
               ? found
               : search(address, process);
}

void memory_allocate(group *members, void **addresses, int64_t bytes)
{
    const scope *all = &members->scopes[SCOPE_ALL], *node = &members->scopes[SCOPE_NODE];
    if (bytes < 0 || bytes > INT64_MAX - ALIGNMENT) job_fail("cannot allocate %" PRId64 " bytes", bytes);
    allocation *made = job_allocate(1, sizeof *made + (size_t)all->size * sizeof *made->parts);
    *made = (allocation){.members = group_hold(members),
                         .id = (uint64_t)members->tag << 32 | ++members->allocations,
                         .round = 1};
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.alignment = ALIGNMENT;
    char *base;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    must((node->size > 1 ? rma_win_allocate_shared : rma_win_allocate)(node->team, bytes, &options, &base,
                                                                       &made->shared));
    made->win = made->shared;
    if (node->size < all->size) must(rma_win_create(all->team, base, bytes, NULL, &made->win));
    must(rma_allgather(all->team, &base, addresses, sizeof base));
    bool is_empty = true;
    for (int rank = 0, seat = 0; rank < all->size; rank++) {
        part *each = &made->parts[rank];
        must(rma_win_size(made->win, rank, &each->bytes));
        each->address = each->owners_address = (uintptr_t)addresses[rank];
        if (seat < node->size && node->processes[seat] == all->processes[rank])
            must(rma_win_pointer(made->shared, seat++, &each->address));
        addresses[rank] = each->bytes ? (void *)each->address : NULL;
        is_empty &= !each->bytes;
    }
    job_lock();
    DL_PREPEND2(allocations, made, previous, next);
    job_unlock();
    if (is_empty) memory_free(made); /* since no process could name it */
}

/* A process whose part is empty has no address to name the allocation by. */
allocation *memory_agree_on(group *members, const void *own)
{
    allocation *in;
    job_lock();
    uint64_t id = own ? memory_find(own, job.rank).in->id : 0;
    job_unlock();
    uint64_t largest = id;
    must(rma_allreduce(members->scopes[SCOPE_ALL].team, &largest, &largest, 1, RMA_UINT64, RMA_MAX));
    job_lock();
    DL_FOREACH (allocations, in)
        if (in->id == largest) break;
    job_unlock();
    if (largest && (!in || (id && id != largest))) job_fail("the processes free different allocations");
    return in;
}

static void forget(allocation *gone)
{
    job_lock();
    DL_DELETE2(allocations, gone, previous, next);
    job_unlock();
    group_release(gone->members);
    free(gone);
}

void memory_free(allocation *gone)
{
    rma_win *win = gone->win, *shared = gone->shared;
    forget(gone);
    must(rma_win_free(win));
    if (shared != win) must(rma_win_free(shared));
}

void memory_forget(void)
{
    while (allocations) forget(allocations);
}
