/* This process's mappings of its peers' heaps. */
#include "transport/shm/link.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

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

static bool mapping_holds(const shm_mapping *mapping, const void *address)
{
    return (uintptr_t)address - (uintptr_t)mapping->base < (uintptr_t)mapping->length;
}

/* The file of a peer that has gone lasts as long as any mapping of it. Threads look at its ring without the
 * lock, so zeroes take the ring's place. */
static void mapping_reclaim(shm_link *link, shm_mapping *mapping)
{
    bool has_ring = mapping_holds(mapping, link->reader.ring);
    if (mapping->users == 0) {
        mapping_destroy(link, mapping);
    } else if (mapping->users == has_ring + mapping_holds(mapping, link->notice)) {
        (void)mmap(mapping->base, (size_t)mapping->length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                   -1, 0);
        if (has_ring) link->reader.cells = link->reader.read.cells = 0;
    }
}

void link_reclaim(shm_link *link)
{
    shm_mapping *mapping, *next;
    DL_FOREACH_SAFE (link->mappings, mapping, next) mapping_reclaim(link, mapping);
    /* A peer that lives, and only failed to take one socket, must see the other end too. */
    for (const shm_socket *socket = link_transport(link)->sockets; socket; socket = socket->next)
        if (socket->link == link) shutdown(socket->descriptor, SHUT_RDWR);
    if (link->file >= 0) close(link->file);
    link->file = -1;
    heap_drop_pages(link->writer.ring->data, sizeof link->writer.ring->data);
}

bool shm_can_map(endpoint *peer)
{
    return ((shm_link *)peer)->reader.ring != NULL;
}

rma_status shm_map(endpoint *peer, const heap_place *place, void **address)
{
    shm_link *link = (shm_link *)peer;
    if (link->reported) return FAIL(RMA_ERR_PEER, "the memory of a process that has ended cannot be mapped");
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
    if (!mapping) return;
    mapping->users--;
    if (link->reported || (mapping->users == 0 && mapping->length != HEAP_POOL))
        mapping_reclaim(link, mapping);
}

void link_unmap_all(shm_link *link)
{
    shm_mapping *mapping, *next;
    DL_FOREACH_SAFE (link->mappings, mapping, next) mapping_destroy(link, mapping);
}
