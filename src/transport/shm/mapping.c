/* This process's mappings of its peers' heaps. */
#include "transport/shm/link.h"

#include "base/error.h"

#include <sys/mman.h>

typedef struct shm_mapping {
    heap_place place; /* all but its offset is the key */
    char *base;
    int64_t users;
    UT_hash_handle hh;
} shm_mapping;

enum { KEY_BYTES = offsetof(heap_place, offset) };

static shm_mapping *mapping_find(const shm_link *link, const heap_place *place)
{
    shm_mapping *mapping;
    HASH_FIND(hh, link->mappings, place, KEY_BYTES, mapping);
    return mapping;
}

static void mapping_leave_idle(shm_link *link, const shm_mapping *mapping)
{
    if (link->idle[1] == mapping) link->idle[1] = NULL;
    if (link->idle[0] != mapping) return;
    link->idle[0] = link->idle[1];
    link->idle[1] = NULL;
}

static void mapping_destroy(shm_link *link, shm_mapping *mapping)
{
    mapping_leave_idle(link, mapping);
    munmap(mapping->base, (size_t)mapping->place.length);
    HASH_DEL(link->mappings, mapping);
    free(mapping);
}

static rma_status mapping_create(shm_link *link, const heap_place *place, shm_mapping **made)
{
    char *base;
    TRY(segment_map(link->file, place->segment, place->length, place->alignment, &base));
    madvise(base, (size_t)place->length, MADV_DONTDUMP); /* it belongs in its owner's core file */
    shm_mapping *mapping = malloc(sizeof *mapping);
    if (mapping) {
        *mapping = (shm_mapping){.place = *place, .base = base};
        HASH_ADD(hh, link->mappings, place, KEY_BYTES, mapping);
    }
    if (!mapping || !HASH_ADDED(mapping)) {
        munmap(base, (size_t)place->length);
        free(mapping);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a mapping");
    }
    *made = mapping;
    return RMA_OK;
}

static bool mapping_holds(const shm_mapping *mapping, const void *address)
{
    return (uintptr_t)address - (uintptr_t)mapping->base < (uintptr_t)mapping->place.length;
}

/* The file of a peer that has gone lasts as long as any mapping of it. Threads look at its ring without the
 * lock, so zeroes take the ring's place. */
static void mapping_reclaim(shm_link *link, shm_mapping *mapping)
{
    bool has_ring = mapping_holds(mapping, link->reader.ring);
    if (mapping->users == 0) {
        mapping_destroy(link, mapping);
    } else if (mapping->users == has_ring + mapping_holds(mapping, link->notice)) {
        (void)mmap(mapping->base, (size_t)mapping->place.length, PROT_READ,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (has_ring) link->reader.cells = link->reader.read.cells = 0;
    }
}

void link_reclaim_mappings(shm_link *link)
{
    shm_mapping *mapping, *next;
    HASH_ITER (hh, link->mappings, mapping, next) mapping_reclaim(link, mapping);
}

rma_status node_map(endpoint *peer, const heap_place *place, void **address)
{
    shm_link *link = (shm_link *)peer;
    if (link->reported) return FAIL(RMA_ERR_PEER, "the memory of a process that has ended cannot be mapped");
    *address = NULL;
    if (link->file < 0) return RMA_OK;
    shm_mapping *mapping = mapping_find(link, place);
    if (!mapping) TRY(mapping_create(link, place, &mapping));
    mapping_leave_idle(link, mapping);
    mapping->users++;
    *address = mapping->base + (place->offset - place->segment);
    return RMA_OK;
}

void node_unmap(endpoint *peer, const heap_place *place)
{
    shm_link *link = (shm_link *)peer;
    shm_mapping *mapping = mapping_find(link, place);
    if (!mapping) return;
    mapping->users--;
    if (link->reported || (mapping->users == 0 && mapping->place.length > HEAP_POOL)) {
        mapping_reclaim(link, mapping);
    } else if (mapping->users == 0) {
        if (link->idle[1]) mapping_destroy(link, link->idle[1]);
        link->idle[1] = link->idle[0];
        link->idle[0] = mapping;
    }
}

void link_unmap_all(shm_link *link)
{
    shm_mapping *mapping, *next;
    HASH_ITER (hh, link->mappings, mapping, next) mapping_destroy(link, mapping);
}
