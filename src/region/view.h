/* Views: an origin's mappings of the regions in a neighbour's catalogue. The calls take no lock unless they
 * must map something.
 *
 * A view is unmapped only once its generation is over. A thread that still uses it then has an access in a
 * race with the detach. */
#pragma once

#include "region/catalogue.h"
#include "region/region.h"

typedef struct view {
    _Atomic uint64_t generation; /* of the entry, when it was mapped; its release publishes `area` */
    const catalogue_entry *entry;
    update_area area; /* its offsets are the owner's addresses */
    /* Under the main worker's lock: */
    uint64_t tried; /* the latest generation that was mapped, or could not be */
    node_mapping *mapping;
    struct view *next;
} view;

static ALWAYS_INLINE bool view_holds(const view *self, int64_t address, int64_t bytes)
{
    return self && catalogue_holds(self->entry, atomic_load_explicit(&self->generation, memory_order_acquire),
                                   address, bytes);
}

/* All of view_find() but its shortcuts. */
const update_area *view_search(region *whole, int64_t address, int64_t bytes);

/* Where `bytes` at an address of the owner's are mapped, or NULL if they must be reached in another way. */
static ALWAYS_INLINE const update_area *view_find(region *whole, int64_t address, int64_t bytes)
{
    if (!whole->has_views) return NULL;
    const view *latest = atomic_load_explicit(&whole->latest_view, memory_order_acquire);
    if (LIKELY(view_holds(latest, address, bytes))) return &latest->area;
    return atomic_load_explicit(&whole->control->catalogues[CATALOGUE_SHARED], memory_order_relaxed)
               ? view_search(whole, address, bytes)
               : NULL;
}

/* Sets `private_regions`, once the owner has any. */
void view_open_private_slowly(region *whole);

static ALWAYS_INLINE void view_open_private(region *whole)
{
    if (whole->has_views && UNLIKELY(!whole->private_tried) && whole->control->catalogues[CATALOGUE_PRIVATE])
        view_open_private_slowly(whole);
}

/* With the main worker's lock held. */
void views_release(region *whole);
