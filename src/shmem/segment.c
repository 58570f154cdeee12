/* Finds symmetric memory, and answers which of it a PE can reach. */
#include <link.h>
#include <stdlib.h>

#include "job.h"

void segment_adopt(segment *made, rma_win *win, void *base, size_t bytes)
{
    int size = rma_team_size(rma_win_team(win));
    *made =
        (segment){.base = base, .bytes = bytes, .parts = calloc((size_t)size, sizeof(char *)), .win = win};
    if (!made->parts) job_fail("out of memory");
    made->direct = job.shortcuts && !(rma_win_flags(win) & RMA_WIN_NIC_ATOMICS);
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

typedef struct span {
    uintptr_t low, high;
} span;

/* The executable, as addresses. */
static span constants, variables;

static void widen(span *whole, uintptr_t low, uintptr_t high)
{
    if (!whole->high || low < whole->low) whole->low = low;
    if (high > whole->high) whole->high = high;
}

/* The loader makes the start of the writable data read-only once it has relocated it. */
static int read_executable(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    uintptr_t sealed = 0;
    for (const ElfW(Phdr) *part = first; part < end; part++)
        if (part->p_type == PT_GNU_RELRO) sealed = object->dlpi_addr + part->p_vaddr + part->p_memsz;
    for (const ElfW(Phdr) *part = first; part < end; part++) {
        uintptr_t low = object->dlpi_addr + part->p_vaddr, high = low + part->p_memsz;
        if (part->p_type != PT_LOAD) continue;
        if (part->p_flags & PF_W && high > sealed)
            widen(&variables, low > sealed ? low : sealed, high);
        else if (!(part->p_flags & PF_W))
            widen(&constants, low, high);
    }
    return 1; /* the executable comes first */
}

void segment_find_variables(char **base, size_t *bytes)
{
    dl_iterate_phdr(read_executable, NULL);
    variables.low -= variables.low % CACHE_LINE; /* so that an offset is aligned as its address is */
    *base = (char *)variables.low;
    *bytes = variables.high - variables.low;
}

bool segment_is_constant(const void *address, size_t bytes)
{
    uintptr_t low = (uintptr_t)address;
    return job.size && low >= constants.low && low < constants.high && bytes <= constants.high - low &&
           !segment_holds(&job.data, address, 1);
}

void segment_reject_address(const void *address, size_t bytes)
{
    job_require_running();
    if (segment_holds(&job.heap, address, 1))
        job_fail("%zu bytes at %p run past the end of the symmetric heap", bytes, address);
    if (segment_holds(&job.data, address, 1))
        job_fail("%zu bytes at %p run past the end of the global and static variables", bytes, address);
    if (segment_is_constant(address, 1))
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

static bool is_symmetric(const void *address)
{
    return segment_holds(&job.heap, address, 1) || segment_holds(&job.data, address, 1);
}

ROUTINE(int, addr_accessible, const void *addr, int pe)
{
    return pshmem_pe_accessible(pe) && (is_symmetric(addr) || segment_is_constant(addr, 1));
}

ROUTINE(void *, ptr, const void *dest, int pe)
{
    if (!pshmem_addr_accessible(dest, pe)) return NULL;
    if (pe == job.me || !is_symmetric(dest)) return (void *)dest;
    place at = place_of(SHMEM_CTX_DEFAULT, dest, 1, pe);
    return at.in->parts[pe] ? at.in->parts[pe] + at.offset : NULL;
}
