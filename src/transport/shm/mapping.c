/* Maps parts of peers' heaps, so that neither the address space nor the number of mappings runs out. */
#include "transport/shm/mapping.h"

#include "base/error.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    GRAIN_OF_ALL = 256 << 10, /* the grains of all peers together */
    MAPPINGS_PER_GRAIN = MAPPINGS_AMPLE / 8,
    IDLE_MAX = 4 << 20,
};

struct node_mapping {
    extent range; /* the key */
    char *base;
    int64_t users;
    peer_mappings *of;
    node_mapping *prev, *next; /* while idle */
    UT_hash_handle hh;
};

/* Small blocks are mapped by grains, so that neighbours share a mapping. The grain shrinks with the number of
 * peers, down to a page, and doubles with every few thousand mappings. */
extent mapping_extent(const mappings *all, const heap_place *place, int64_t peers)
{
    int64_t page = getpagesize(), grain = page;
    if (peers && place->alignment <= page && place->length <= HEAP_POOLED_MAX) {
        while (2 * grain * peers <= GRAIN_OF_ALL) grain *= 2;
        grain = min64(grain << min64(all->count / MAPPINGS_PER_GRAIN, 16), HEAP_POOL);
    }
    int64_t start = place->start & -grain;
    return (extent){start, round_up(place->start + place->length, grain) - start,
                    max64(place->alignment, page)};
}

static void leave_idle(node_mapping *mapping)
{
    DL_DELETE(mapping->of->all->idle, mapping);
    mapping->of->all->idle_bytes -= mapping->range.length;
}

static void destroy(node_mapping *mapping)
{
    if (!mapping->users) leave_idle(mapping);
    munmap(mapping->base, (size_t)mapping->range.length);
    mapping->of->all->count--;
    HASH_DEL(mapping->of->table, mapping);
    free(mapping);
}

static void trim_idle(mappings *all, int64_t most)
{
    while (all->idle_bytes > most) destroy(all->idle);
}

node_mapping *mapping_find(peer_mappings *of, extent range)
{
    node_mapping *mapping;
    HASH_FIND(hh, of->table, &range, sizeof range, mapping);
    if (mapping && !mapping->users++) leave_idle(mapping);
    return mapping;
}

rma_status mapping_create(peer_mappings *of, int file, extent range, node_mapping **made)
{
    char *base;
    if (segment_map(file, range.start, range.length, range.alignment, &base) != RMA_OK) {
        trim_idle(of->all, 0);
        TRY(segment_map(file, range.start, range.length, range.alignment, &base));
    }
    madvise(base, (size_t)range.length, MADV_DONTDUMP); /* it belongs in its owner's core file */
    if (!(*made = HASH_INSERT(of->table, range,
                              (node_mapping){.range = range, .base = base, .users = 1, .of = of}))) {
        munmap(base, (size_t)range.length);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a mapping");
    }
    of->all->count++;
    return RMA_OK;
}

void *mapping_address(const node_mapping *mapping, int64_t offset)
{
    return mapping->base + (offset - mapping->range.start);
}

void node_unmap(node_mapping *mapping)
{
    if (!mapping) return;
    mappings *all = mapping->of->all;
    if (mapping->users == 1 && (mapping->of->abandoned || mapping->range.length > IDLE_MAX)) {
        destroy(mapping);
    } else if (--mapping->users == 0) {
        DL_APPEND(all->idle, mapping);
        all->idle_bytes += mapping->range.length;
        trim_idle(all, IDLE_MAX);
    }
}

/* A mapping that stays may get new pages. A cache of registrations hears of that by madvise(). */
void node_unmap_lent(node_mapping *mapping)
{
    if (mapping) madvise(mapping->base, (size_t)mapping->range.length, MADV_DONTNEED);
    node_unmap(mapping);
}

void mapping_blank(const node_mapping *mapping)
{
    if (!mapping) return;
    (void)mmap(mapping->base, (size_t)mapping->range.length, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void mappings_abandon(peer_mappings *of)
{
    node_mapping *mapping, *next;
    of->abandoned = true;
    HASH_ITER (hh, of->table, mapping, next)
        if (!mapping->users) destroy(mapping);
}

void mappings_destroy(peer_mappings *of)
{
    while (of->table) destroy(of->table);
}
