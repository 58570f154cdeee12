/* Segments of symmetric memory, and which of it a PE can reach. */
#include "segment.h"

#include "executable.h"

void segment_adopt(segment *made, rma_win *win, void *base, size_t bytes)
{
    int size = rma_team_size(rma_win_team(win));
    *made =
        (segment){.base = base, .bytes = bytes, .parts = calloc((size_t)size, sizeof(char *)), .win = win};
    if (!made->parts) job_fail("out of memory");
    if (made == &job.heap) job.shortcuts = !(rma_win_flags(win) & RMA_WIN_OBSERVED);
    made->direct = job.shortcuts && (size == 1 || (rma_win_flags(win) & RMA_WIN_ALL_MAPPED)) &&
                   !(rma_win_flags(win) & RMA_WIN_NIC_ATOMICS);
    for (int rank = 0; rank < size; rank++) {
        rma_route route;
        must(rma_win_route(win, rank, &route));
        if (route == RMA_ROUTE_MAPPED)
            must(rma_win_pointer(win, rank, &made->parts[rank]));
        else
            made->direct = false;
    }
}

rma_status segment_allocate(segment *made, rma_team *team, size_t bytes, const rma_win_options *options)
{
    char *base;
    rma_win *win;
    rma_status status = rma_win_allocate(team, (int64_t)bytes, options, &base, &win);
    if (status == RMA_OK) segment_adopt(made, win, base, bytes);
    return status;
}

void segment_forget(segment *gone)
{
    free(gone->parts);
    *gone = (segment){0};
}

static bool is_constant(const void *address)
{
    return segment_holds(&job.relocated, address, 1) || executable_is_constant(address, 1);
}

void segment_reject_address(const void *address, size_t bytes)
{
    job_require_running();
    if (segment_holds(&job.heap, address, 1))
        job_fail("%zu bytes at %p run past the end of the symmetric heap", bytes, address);
    if (segment_find(address, 1))
        job_fail("%zu bytes at %p run past the end of the global and static variables", bytes, address);
    if (is_constant(address))
        job_fail("the address %p is that of a constant, which only a get may name", address);
    job_fail("the address %p is not symmetric: it is neither from shmem_malloc() nor that of a global or "
             "static variable of the executable",
             address);
}

void segment_reject_pe(int pe, int size)
{
    job_require_running();
    job_fail("there is no PE %d: the team has PEs 0 to %d", pe, size - 1);
}

ROUTINE(int, pe_accessible, int pe)
{
    return pe >= 0 && pe < job.size;
}

ROUTINE(int, addr_accessible, const void *addr, int pe)
{
    return pshmem_pe_accessible(pe) && (segment_find(addr, 1) || is_constant(addr));
}

ROUTINE(void *, ptr, const void *dest, int pe)
{
    if (job.departed && pe == job.me) return (void *)dest;
    if (!pshmem_addr_accessible(dest, pe)) return NULL;
    const segment *in = segment_find(dest, 1);
    if (pe == job.me || (!in && executable_is_constant(dest, 1))) return (void *)dest;
    return in && in->parts[pe] ? in->parts[pe] + ((const char *)dest - in->base) : NULL;
}
