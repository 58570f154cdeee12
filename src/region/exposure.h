/* What a rank exposes in a window: its part, or the regions that it has attached, with its control words and
 * its keys for RDMA. The main worker's lock guards it, unless a function says otherwise. */
#pragma once

#include "base/intervals.h"
#include "channel/context.h"
#include "region/control.h"
#include "region/staging.h"
#include <rma/window.h>

typedef enum flavour { FLAVOUR_ALLOCATED, FLAVOUR_SHARED, FLAVOUR_CREATED, FLAVOUR_DYNAMIC } flavour;

/* A window's id is below this. */
#define EXPOSURE_ID_LIMIT ((uint64_t)1 << 44)

typedef struct registration {
    transport_memory *memory;
    size_t key_bytes;
    char key[];
} registration;

typedef struct exposure {
    uint64_t id; /* the offset of `control` in the heap, so that a rank on this node can find it */
    const group *group;
    char *base; /* of the part, which a dynamic window lacks */
    int64_t bytes;
    _Atomic memory_kind kind; /* of the part, or of the latest device's region ever attached */
    bool takes_devices;       /* a call's own buffers may be a device's */
    flavour flavour;
    uint64_t flags;
    control *control;
    update_area area; /* for updates that the main worker serves */
    /* Attaching and detaching take this for writing, besides the main worker's lock. So the rank's own
     * threads reach the regions with it alone. */
    pthread_rwlock_t regions_lock;
    intervals regions, empty_regions;
    int64_t attached;                  /* bytes */
    catalogue *catalogues[CATALOGUES]; /* each is NULL until it has a region */
    registration *registered[TRANSPORT_KINDS];
    struct exposure *prev,
        *next; /* in the context's `borrowers`: parts of shared windows in another rank's heap */
    UT_hash_handle hh;
} exposure;

/* A range from NULL serves absolute addresses, unless it ends before any memory can begin. */
static inline bool exposure_range_is_null(const void *base, int64_t bytes)
{
    return !base && bytes > 0 && bytes <= 64 << 10;
}

/* Without the lock: whether a buffer in a call on the window may be a device's. */
static inline bool exposure_may_stage(const exposure *self)
{
    return UNLIKELY(memory_has_driver()) && self->takes_devices;
}

/* The same for a call's two contiguous buffers, either of which may be NULL. */
static inline bool exposure_must_stage(const exposure *self, const void *source, const void *result)
{
    return exposure_may_stage(self) && !(memory_is_host(source) && memory_is_host(result));
}

/* Registers the part with a transport that has RDMA. If that refuses, as for a read-only range or one past
 * ulimit -l, the part has no key, and messages reach it. */
rma_status exposure_register(exposure *self, transport_kind kind);

/* For a part that is not in the caller's heap: if it lies in one of a shared window, whose holder is in its
 * group too, tells the node's other ranks to map it there. */
void exposure_locate_borrowed(exposure *self);

/* From here on requests find it, once `base`, `bytes` and `control` are set. */
rma_status exposure_publish(exposure *self);

/* Undoes those two, as far as they got, and forgets the regions. */
void exposure_withdraw(exposure *self);

exposure *exposure_search(rma_context *context, uint64_t id);

/* NULL if the context has none with that id. */
static inline exposure *exposure_find(rma_context *context, uint64_t id)
{
    exposure *latest = context->latest_exposure;
    return LIKELY(latest && latest->id == id) ? latest : exposure_search(context, id);
}

/* These two take the locks. If a detach sets `former`, the region is in use until that has no copiers. */
rma_status exposure_attach(exposure *self, const void *base, int64_t bytes, memory_kind kind);
rma_status exposure_detach(exposure *self, const void *base, const catalogue_entry **former);

/* The next four need the main worker's lock or `regions_lock`. */

/* Whether `bytes` > 0 at `offset` lie in the part, or in one region. */
static ALWAYS_INLINE bool exposure_holds(exposure *self, int64_t offset, int64_t bytes)
{
    if ((uint64_t)offset < (uint64_t)self->bytes) return bytes <= self->bytes - offset;
    const interval *found = intervals_find(&self->regions, (uintptr_t)offset);
    return found && (uintptr_t)bytes <= found->high - (uintptr_t)offset;
}

/* RMA_ERR_RANGE unless `bytes` of the operation from `position` are exposed. */
rma_status exposure_check(exposure *self, const operation *what, int64_t position, int64_t bytes);

/* The same for the first `bytes` of an operation on `capacity` bytes, and for the rest too, unless its layout
 * repeats so much that the rest had better be checked as it comes. */
rma_status exposure_check_ahead(exposure *self, const operation *what, int64_t bytes, int64_t capacity);

/* operation_apply() on exposed memory of any kind, through `area`. */
rma_status exposure_apply(const exposure *self, const update_area *area, const operation *what,
                          int64_t position, int64_t bytes);

/* Without the lock: exposure_check() and exposure_apply(), for a whole operation of the rank's own. */
rma_status exposure_access(exposure *self, const update_area *area, const operation *what);
