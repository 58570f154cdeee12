/* This process's mappings of its peers' heaps. */
#include "transport/shm/link.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef struct shm_mapping {
    int64_t segment, length;
    char *base;
    int64_t users;
    struct shm_mapping *prev, *next;
} shm_mapping;

static shm_mapping *mapping_find(const shm_link *link, const heap_place *place)
{
    shm_mapping *mapping = link->mappings;
    while (mapping && (mapping->segment != place->segment || mapping->length != place->length))
        mapping = mapping->next;
    return mapping;
}

static void mapping_destroy(shm_link *link, shm_mapping *mapping)
{
    munmap(mapping->base, (size_t)mapping->length);
    DL_DELETE(link->mappings, mapping);
    free(mapping);
}

bool shm_can_map(endpoint *peer)
{
    return ((shm_link *)peer)->reader.ring != NULL;
}

rma_status shm_map(endpoint *peer, const heap_place *place, void **address)
{
    shm_link *link = (shm_link *)peer;
    shm_mapping *mapping = mapping_find(link, place);
    if (!mapping) {
        mapping = malloc(sizeof *mapping);
        if (!mapping) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a mapping");
        *mapping = (shm_mapping){.segment = place->segment, .length = place->length};
        rma_status status = heap_map(link->file, place->segment, place->length, &mapping->base);
        if (status != RMA_OK) {
            free(mapping);
            return status;
        }
        DL_APPEND(link->mappings, mapping);
    }
    mapping->users++;
    *address = mapping->base + (place->offset - place->segment);
    return RMA_OK;
}

void shm_unmap(endpoint *peer, const heap_place *place)
{
    /* A pool stays mapped for the next window, which then costs no system call and no page faults. */
    shm_link *link = (shm_link *)peer;
    shm_mapping *mapping = mapping_find(link, place);
    if (mapping && --mapping->users == 0 && mapping->length != HEAP_POOL) mapping_destroy(link, mapping);
}

void link_unmap_all(shm_link *link)
{
    shm_mapping *mapping, *next;
    DL_FOREACH_SAFE (link->mappings, mapping, next) mapping_destroy(link, mapping);
}
