/* Registered memory: the pool of buffers, windows, and registrations that last for one transfer.
 * Nothing is cached beyond its owner's word that it is mapped, so no registration can go stale. */
#include "transport/verbs/verbs.h"

#include <sys/mman.h>

enum {
    SLAB_BUFFERS = 16,
    HELD_MAX = 32, /* by one link, for messages or for bouncing */
    POOL_SHARED =
        128, /* past this many buffers and two for each link, only a user with none gets a new one */
};

struct verbs_slab {
    verbs_slab *next;
    struct ibv_mr *region;
    verbs_buffer buffers[SLAB_BUFFERS];
};

/* Only the probe word, whose read flushes the writes before it, must keep PCI's strict order. A kernel or an
 * adapter that lacks relaxed ordering ignores the flag. */
static struct ibv_mr *enrol(verbs_transport *verbs, void *start, size_t bytes, unsigned access)
{
    if (verbs->probe && verbs->host->settings->verbs_relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    return ibv_reg_mr_iova2(verbs->domain, start, bytes, (uintptr_t)start, access);
}

struct ibv_mr *memory_create(verbs_transport *verbs, size_t bytes, unsigned remote_access)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    /* On older kernels a fork would otherwise leave the adapter with the child's pages. */
    madvise(start, bytes, MADV_DONTFORK);
    struct ibv_mr *region = enrol(verbs, start, bytes, IBV_ACCESS_LOCAL_WRITE | remote_access);
    int error = errno;
    if (!region) munmap(start, bytes);
    errno = error;
    return region;
}

void memory_destroy(struct ibv_mr *region)
{
    if (!region) return;
    void *start = region->addr;
    size_t bytes = region->length;
    ibv_dereg_mr(region);
    munmap(start, bytes);
}

bool buffers_grow(verbs_transport *verbs)
{
    verbs_slab *slab = malloc(sizeof *slab);
    if (slab) slab->region = memory_create(verbs, (size_t)SLAB_BUFFERS * VERBS_BUFFER, 0);
    if (!slab || !slab->region) {
        free(slab);
        return false;
    }
    for (size_t i = 0; i < SLAB_BUFFERS; i++) {
        char *data = (char *)slab->region->addr + i * VERBS_BUFFER;
        slab->buffers[i] = (verbs_buffer){.next = verbs->spare, .data = data, .key = slab->region->lkey};
        verbs->spare = &slab->buffers[i];
    }
    LL_PREPEND(verbs->slabs, slab);
    verbs->buffers += SLAB_BUFFERS;
    return true;
}

verbs_buffer *buffer_take(verbs_transport *verbs, unsigned *held)
{
    if (*held >= HELD_MAX) return NULL;
    if (UNLIKELY(!verbs->spare)) {
        if (*held && verbs->buffers >= POOL_SHARED + 2 * verbs->links) return NULL;
        if (!buffers_grow(verbs)) {
            verbs->starved = true;
            return NULL;
        }
    }
    verbs_buffer *buffer = verbs->spare;
    verbs->spare = buffer->next;
    buffer->next = NULL;
    buffer->copy_to = NULL;
    ++*held;
    return buffer;
}

void buffers_give(verbs_transport *verbs, verbs_buffer *list, unsigned *held)
{
    for (verbs_buffer *next = NULL; list; list = next) {
        next = list->next;
        LL_PREPEND(verbs->spare, list);
        --*held;
    }
}

/* How many windows start at or below an address. */
static size_t exposed_below(const verbs_transport *verbs, const void *address)
{
    size_t low = 0;
    for (size_t high = verbs->exposed_count; low < high;) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)verbs->exposed[middle]->region->addr <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

transport_memory *memory_find(verbs_transport *verbs, const void *start, size_t bytes)
{
    size_t below = exposed_below(verbs, start);
    transport_memory *memory = below ? verbs->exposed[below - 1] : NULL;
    if (!memory || !memory_holds(memory, start, bytes)) return NULL;
    memory->users++;
    return memory;
}

static bool is_shared_mapping(const void *start, size_t bytes)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) return false;
    uintptr_t next = (uintptr_t)start, end = next + bytes;
    char *line = NULL, *rest = NULL;
    for (size_t room = 0; next < end && getline(&line, &room, maps) > 0;) {
        uintptr_t low = strtoul(line, &rest, 16), high = strtoul(rest + 1, &rest, 16);
        if (high <= next) continue;
        if (low > next || rest[4] != 's') break; /* as in " rw-s" */
        next = high;
    }
    free(line);
    fclose(maps);
    return next >= end;
}

/* Before Linux 5.12, a store after a fork moves the parent to a copy of a private page, and the adapter stays
 * with the original. ibv_fork_init() would prevent that by taking the pages from the child, with the
 * program's other data in them. A source that is registered for one put is not stored to. */
static transport_memory *memory_register(verbs_transport *verbs, void *start, size_t bytes, unsigned access)
{
    errno = ENOTSUP;
    if (verbs->fork_moves_pages && access && !is_shared_mapping(start, bytes)) return NULL;
    transport_memory *memory = malloc(sizeof *memory);
    if (memory) *memory = (transport_memory){.region = enrol(verbs, start, bytes, access), .users = 1};
    if (memory && memory->region) {
        if (!module_memlock_is_short()) return memory;
        ibv_dereg_mr(memory->region);
        errno = ENOMEM;
    }
    free(memory);
    return NULL;
}

transport_memory *memory_borrow(verbs_link *link, void *start, size_t bytes, bool write)
{
    transport_memory *memory =
        memory_register(link_owner(link), start, bytes, write ? IBV_ACCESS_LOCAL_WRITE : 0);
    if (!memory) return NULL;
    memory->borrower = link;
    link->borrowed++;
    return memory;
}

void memory_drop(transport_memory *memory)
{
    if (!memory || --memory->users) return;
    if (memory->borrower) memory->borrower->borrowed--;
    ibv_dereg_mr(memory->region);
    free(memory);
}

rma_status verbs_register_memory(transport *self, void *base, size_t bytes, transport_memory **memory,
                                 void *key, size_t *key_bytes)
{
    verbs_transport *verbs = verbs_of(self);
    if (verbs->exposed_count == verbs->exposed_room) {
        size_t room = 2 * verbs->exposed_room + 16;
        transport_memory **larger = realloc(verbs->exposed, room * sizeof(void *));
        if (!larger) return HOST_FAIL(verbs->host, RMA_ERR_NO_MEMORY, "no memory for a registration");
        verbs->exposed = larger;
        verbs->exposed_room = room;
    }
    unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    if (self->capabilities & CAP_ATOMIC64) access |= IBV_ACCESS_REMOTE_ATOMIC;
    transport_memory *made = memory_register(verbs, base, bytes, access);
    if (!made) return device_failure(verbs, "register a window's memory");

    size_t place = exposed_below(verbs, base);
    memmove(verbs->exposed + place + 1, verbs->exposed + place,
            (verbs->exposed_count++ - place) * sizeof(void *));
    verbs->exposed[place] = made;
    memcpy(key, &(transport_key){(uintptr_t)base, made->region->rkey}, sizeof(transport_key));
    *key_bytes = sizeof(transport_key);
    *memory = made;
    return RMA_OK;
}

/* A transfer that has its local side in this memory keeps the registration until it ends. */
void verbs_release_memory(transport *self, transport_memory *memory)
{
    verbs_transport *verbs = verbs_of(self);
    size_t place = exposed_below(verbs, memory->region->addr) - 1;
    while (verbs->exposed[place] != memory) place--;
    memmove(verbs->exposed + place, verbs->exposed + place + 1,
            (--verbs->exposed_count - place) * sizeof(void *));
    memory_drop(memory);
}

void memory_close(verbs_transport *verbs)
{
    while (verbs->exposed_count) memory_drop(verbs->exposed[--verbs->exposed_count]);
    free(verbs->exposed);
    for (verbs_slab *next = NULL; verbs->slabs; verbs->slabs = next) {
        next = verbs->slabs->next;
        memory_destroy(verbs->slabs->region);
        free(verbs->slabs);
    }
}
