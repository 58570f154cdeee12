/* The calls that allocate and free memory. */
#include "memory.h"

#include <stdlib.h>

CALL(int, Malloc_group, void **parts, armci_size_t bytes, ARMCI_Group *handle)
{
    memory_allocate(group_of(handle), parts, bytes);
    return 0;
}

CALL(int, Malloc, void **parts, armci_size_t bytes)
{
    return PARMCI_Malloc_group(parts, bytes, &group_world()->handle);
}

CALL(int, Free_group, void *own, ARMCI_Group *handle)
{
    PARMCI_AllFence();
    /* Global Arrays frees a read-only array's group before its memory. */
    job_lock();
    group *members = own && handle && !handle->grp_to_abs ? memory_find(own, job.rank).in->members : NULL;
    job_unlock();
    allocation *gone = memory_agree_on(members ? members : group_of(handle), own);
    if (gone) memory_free(gone);
    return 0;
}

CALL(int, Free, void *own)
{
    return PARMCI_Free_group(own, &group_world()->handle);
}

CALL(int, Malloc_group_memdev, void **parts, armci_size_t bytes, ARMCI_Group *handle, const char *device)
{
    (void)device;
    return PARMCI_Malloc_group(parts, bytes, handle);
}

CALL(int, Malloc_memdev, void **parts, armci_size_t bytes, const char *device)
{
    (void)device;
    return PARMCI_Malloc(parts, bytes);
}

CALL(int, Free_memdev, void *own)
{
    return PARMCI_Free(own);
}

CALL(void *, Malloc_local, armci_size_t bytes)
{
    return bytes < 0 ? NULL : malloc((size_t)bytes);
}

CALL(int, Free_local, void *memory)
{
    free(memory);
    return 0;
}

CALL(void, Set_shm_limit, unsigned long bytes)
{
    (void)bytes;
}
