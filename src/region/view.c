/* Maps a neighbour's catalogue and its regions, each at the first touch. */
#include "region/view.h"

#include "base/sparse.h"

typedef struct views {
    const catalogue *catalogue; /* NULL if it cannot be mapped */
    node_mapping *mapping;
    view *all;
    view *_Atomic by_number[CATALOGUE_ENTRIES];
} views;

/* The next four need the main worker's lock. Mapping may release it, and another thread may be quicker. */

/* NULL if it cannot be mapped. */
static catalogue *map_catalogue(const region *whole, int kind, node_mapping **held)
{
    int64_t offset = whole->control->catalogues[kind] - 1;
    void *address = NULL;
    region_map(whole->own->group, whole->rank, &(heap_place){offset, sizeof(catalogue), 0, offset}, held,
               &address);
    return address;
}

static views *open_catalogue(region *whole)
{
    node_mapping *held = NULL;
    const catalogue *address = map_catalogue(whole, CATALOGUE_SHARED, &held);
    views *made = whole->views ? NULL : sparse_allocate(sizeof *made);
    if (made) {
        made->catalogue = address;
        made->mapping = held;
        whole->views = made;
    } else {
        node_unmap(held);
    }
    return whole->views;
}

static void unmap_detached(const views *known)
{
    for (view *each = known->all; each; each = each->next) {
        if (!each->mapping || each->entry->generation == each->generation) continue;
        node_unmap(each->mapping);
        each->mapping = NULL;
    }
}

static view *open_view(region *whole, views *known, int number)
{
    const catalogue_entry *entry = &known->catalogue->entries[number];
    view *seen = known->by_number[number];
    if (!seen) {
        if (!(seen = malloc(sizeof *seen))) return NULL;
        *seen = (view){.generation = UINT64_MAX - 1, .entry = entry, .next = known->all};
        region_init_area(whole, &seen->area, NULL, 0);
        known->by_number[number] = known->all = seen;
    }
    uint64_t generation = entry->generation;
    int64_t low = entry->low, offset = entry->offset;
    heap_place place = {offset, entry->bytes, 0, offset};
    if (generation % 2 == 0 || entry->generation != generation || seen->tried >= generation) return seen;
    seen->tried = generation;
    unmap_detached(known);
    node_mapping *held;
    void *address;
    if (region_map_optional(whole->own->group, whole->rank, &place, &held, &address) != RMA_OK) return NULL;
    if (seen->tried != generation) {
        node_unmap(held);
        return seen;
    }
    assert(!seen->mapping);
    seen->mapping = held;
    seen->area.base = address_at(address, -low);
    atomic_store_explicit(&seen->generation, generation, memory_order_release);
    return seen;
}

const update_area *view_search(region *whole, int64_t address, int64_t bytes)
{
    worker *lock = context_main(whole->own->group->context);
    views *known = whole->views;
    if (!known) {
        worker_lock(lock);
        known = open_catalogue(whole);
        worker_unlock(lock);
    }
    int number = known && known->catalogue ? catalogue_find(known->catalogue, address) : -1;
    if (number < 0) return NULL;
    view *found = known->by_number[number];
    if (!view_holds(found, address, bytes)) {
        const catalogue_entry *entry = &known->catalogue->entries[number];
        uint64_t generation = entry->generation;
        if (generation % 2 == 0 || !catalogue_holds(entry, generation, address, bytes)) return NULL;
        worker_lock(lock);
        found = open_view(whole, known, number);
        worker_unlock(lock);
        if (!view_holds(found, address, bytes)) return NULL;
    }
    atomic_store_explicit(&whole->latest_view, found, memory_order_release);
    return &found->area;
}

void view_open_private_slowly(region *whole)
{
    worker *lock = context_main(whole->own->group->context);
    worker_lock(lock);
    if (!atomic_exchange(&whole->private_tried, true))
        whole->private_regions = map_catalogue(whole, CATALOGUE_PRIVATE, &whole->private_mapping);
    worker_unlock(lock);
}

void views_release(region *whole)
{
    node_unmap(whole->private_mapping);
    views *known = whole->views;
    if (!known) return;
    for (view *each; (each = known->all); free(each)) {
        known->all = each->next;
        node_unmap(each->mapping);
    }
    node_unmap(known->mapping);
    sparse_free(known, sizeof *known);
}
