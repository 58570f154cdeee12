/* A region: a range of a target's memory, and the route to it, which is worked out once. */
#pragma once

#include "region/exposure.h"

typedef enum route {
    ROUTE_MAPPED,   /* loads and stores */
    ROUTE_OWN,      /* the caller's own attached regions or device memory: exposure_access() */
    ROUTE_MESSAGES, /* the owner applies every operation */
    ROUTE_RDMA,     /* the same, but the transport moves what it moves better, once the key has come */
} route;

typedef struct region {
    /* The fast paths copy and update below these offsets. They are 0 to send every call down the slow path:
     * if the region is not mapped, a peer has died, a buffer may be a device's, or a monitor sees all. */
    _Atomic uint64_t copy_limit, update_limit;
    _Atomic uint64_t word_limit; /* the same for the start of an update of 8 bytes */
    update_area area;            /* its base is the mapped memory */
    control *control;            /* NULL if only the owner can reach it */
    route route;
    int rank;
    int64_t size;               /* for the origin's check. A dynamic window's is all the address space */
    _Atomic bool guarded;       /* it is mapped, and its limits are 0 only since a buffer may be a device's */
    _Atomic bool private_tried; /* to map `private_regions` */
    _Atomic bool lent;          /* the program has been given its address */
    bool owner_checks;          /* so the owner may refuse what the origin has let pass */
    bool has_views; /* it is a neighbour's dynamic window, some of whose regions may be mapped: view.h */
    struct view *_Atomic latest_view;
    struct views *_Atomic views;
    catalogue *_Atomic private_regions; /* NULL until it is mapped */
    node_mapping *private_mapping;
    exposure *own;                                /* the caller's, in the same window */
    node_mapping *control_mapping, *data_mapping; /* or NULL */
    struct region *prev, *next;                   /* among those with limits above 0 */
} region;

/* Sets to 0 the limits of the regions whose group has failed, or whose window may now meet a device's
 * buffers. Any thread may call it. */
void regions_close_failed(void);

/* Open and close the fast paths, as far as the region's route allows them. Any thread may call them. */
void region_open(region *self);
void region_close(region *self);

/* The rest needs the main worker's lock, and may release it to wait. */

/* Works out the route to a rank's part, of which `window_id` and `bytes` are known. After an error too, the
 * region is to be released. */
rma_status region_resolve(region *self, exposure *own, int rank, uint64_t window_id, int64_t bytes);
void region_release(region *self);

/* Prepares an area for updates of the region's memory, which is mapped at `base`. */
void region_init_area(region *self, update_area *area, void *base, int64_t bytes);

/* Maps a block of a rank's heap. `held` is for node_unmap(). */
rma_status region_map(const group *members, int rank, const heap_place *place, node_mapping **held,
                      void **address);

/* The same for a block that messages can reach too. RMA_ERR_NO_MEMORY if mappings are getting scarce. */
rma_status region_map_optional(const group *members, int rank, const heap_place *place, node_mapping **held,
                               void **address);
