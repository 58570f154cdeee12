/* MPI_Alloc_mem and MPI_Free_mem. The engine's memory is the faster for windows; the host serves the rest. */
#include "hints.h"
#include "lifetime.h"

/* NULL if the engine does not give what is asked for. */
static void *allocate(MPI_Aint size, MPI_Info info, const struct hints *hints)
{
    void *memory = NULL;
    if (hints_need_host_memory(info) || lifetime_start() != MPI_SUCCESS ||
        rma_mem_alloc(lifetime_context, size, hints->value[HINT_ALIGNMENT], &memory) != RMA_OK)
        return NULL;
    lifetime_allocations += memory != NULL;
    return memory;
}

static int check_request(MPI_Aint size, MPI_Info info, const void *baseptr, struct hints *hints)
{
    TRY(error_unless_given(baseptr, "baseptr"));
    if (size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", size);
    return hints_read(hints, info);
}

EXPORT(int, Alloc_mem, (MPI_Aint size, MPI_Info info, void *baseptr))
{
    host_bind();
    struct hints hints;
    int code = check_request(size, info, baseptr, &hints);
    if (code != MPI_SUCCESS) return error_raise_without_object("MPI_Alloc_mem", code);
    void *memory = allocate(size, info, &hints);
    if (!memory) TRY(host.Alloc_mem(size, info, &memory));
    if (size && (uintptr_t)memory < 4096) /* MPICH reports success, with NULL plus its header */
        return error_raise_without_object("MPI_Alloc_mem",
                                          FAIL(MPI_ERR_NO_MEM, "no memory for %td bytes", size));
    memcpy(baseptr, &memory, sizeof memory);
    return MPI_SUCCESS;
}

/* Memory that is not the engine's is the host's to judge, also after MPI_Finalize. */
EXPORT(int, Free_mem, (void *base))
{
    host_bind();
    if (!base) return MPI_SUCCESS;
    if (!lifetime_context || rma_mem_free(lifetime_context, base) != RMA_OK) return host.Free_mem(base);
    lifetime_allocations--;
    return MPI_SUCCESS;
}
