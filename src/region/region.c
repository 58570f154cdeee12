/* Works out the route to a region, maps it, and keeps its fast-path limits true. */
#include "region/region.h"

#include "channel/monitor.h"
#include "channel/wait.h"

/* The limits */

/* Not a worker's lock, since the thread that learns of a death may hold one. */
static pthread_mutex_t limits_lock = PTHREAD_MUTEX_INITIALIZER;
static region *open_regions;

static void set_limits(region *self, uint64_t copy, uint64_t update)
{
    atomic_store_explicit(&self->copy_limit, copy, memory_order_release);
    atomic_store_explicit(&self->update_limit, update, memory_order_release);
    atomic_store_explicit(&self->word_limit, update < 8 ? 0 : update - 7, memory_order_release);
}

/* The fast paths touch the caller's buffers with the CPU, and ask nothing about them or about failures. */
static bool must_close(const region *self)
{
    return exposure_may_stage(self->own) || group_has_failed(self->own->group);
}

static void close_limits(region *self)
{
    if (!self->prev) return;
    set_limits(self, 0, 0);
    DL_DELETE(open_regions, self);
    self->prev = NULL;
}

void region_open(region *self)
{
    if (self->route != ROUTE_MAPPED || monitor_sees_all(self->own->group->context->monitor)) return;
    bool updates = !(self->own->flags & RMA_WIN_NIC_ATOMICS);
    pthread_mutex_lock(&limits_lock);
    self->guarded = exposure_may_stage(self->own) && updates;
    if (!must_close(self) && !self->prev) {
        DL_APPEND(open_regions, self);
        set_limits(self, (uint64_t)self->size, updates ? (uint64_t)self->size : 0);
    }
    pthread_mutex_unlock(&limits_lock);
}

void region_close(region *self)
{
    pthread_mutex_lock(&limits_lock);
    self->guarded = false;
    close_limits(self);
    pthread_mutex_unlock(&limits_lock);
}

void regions_close_failed(void)
{
    region *each, *next;
    pthread_mutex_lock(&limits_lock);
    DL_FOREACH_SAFE (open_regions, each, next)
        if (must_close(each)) close_limits(each);
    pthread_mutex_unlock(&limits_lock);
}

/* The route */

/* update_area.check(): the holder of a stripe may have died. The owner will know, and tell. The caller may
 * hold stripes that a request needs, so this neither serves nor waits for a thread that does. */
static rma_status check_owner(void *argument, int64_t *memo)
{
    const region *self = argument;
    const group *members = self->own->group;
    waiter wait = waiter_for(context_main(members->context), members, self->rank,
                             "another update to leave the memory of");
    wait_report_stall(&wait, memo);
    if (!worker_try_lock(wait.worker)) return group_status(members);
    rma_status status = wait_check(&wait);
    worker_alert(wait.worker); /* to send what gets in touch with the owner */
    return worker_leave(wait.worker, status);
}

void region_init_area(region *self, update_area *area, void *base, int64_t bytes)
{
    update_area_init(area, base, bytes, &self->control->updates, self->own->group->rank, check_owner, self);
}

rma_status region_map(const group *members, int rank, const heap_place *place, node_mapping **held,
                      void **address)
{
    TRY(wait_to_map(members, rank, place, held, address));
    members->members[rank]->mapped = true;
    return RMA_OK;
}

rma_status region_map_optional(const group *members, int rank, const heap_place *place, node_mapping **held,
                               void **address)
{
    if (!node_has_spare_mappings(context_main(members->context)->transports[TRANSPORT_NODE]))
        return FAIL(RMA_ERR_NO_MEMORY, "the process has many mappings already");
    return region_map(members, rank, place, held, address);
}

/* Maps the control words of a rank on this node, and its part if that lies in a heap. */
static rma_status map_neighbour(region *self, int64_t window_id, void **base, bool *mapped)
{
    const exposure *own = self->own;
    heap_place place = {window_id, control_bytes(own->group->size), 0, window_id};
    void *words;
    TRY(region_map(own->group, self->rank, &place, &self->control_mapping, &words));
    self->control = words;
    place = self->control->data;
    int holder = self->control->data_rank;
    rma_status status = RMA_OK;
    if (holder == own->group->rank) /* rank 0 holds all parts of a shared window */
        *base = heap_address(&own->group->context->heap, &place);
    else if (own->flavour == FLAVOUR_SHARED && holder == 0 &&
             own->control->data_rank == 0) /* one mapping keeps them adjacent */
        *base = address_at(own->base, place.offset - own->control->data.offset);
    else if (holder >= 0 && place.length)
        status = (own->flavour == FLAVOUR_SHARED ? region_map : region_map_optional)(
            own->group, holder, &place, &self->data_mapping, base);
    *mapped = holder >= 0 && status == RMA_OK && (*base || !place.length);
    /* A part that finds no addresses here is reached as private memory is. */
    return status == RMA_ERR_NO_MEMORY && own->flavour != FLAVOUR_SHARED ? RMA_OK : status;
}

rma_status region_resolve(region *self, exposure *own, int rank, uint64_t window_id, int64_t bytes)
{
    const rma_context *context = own->group->context;
    const peer *owner = own->group->members[rank];
    bool dynamic = own->flavour == FLAVOUR_DYNAMIC, mapped = false;
    void *base = NULL;
    ASSERT_LOCKED(context_main(context));
    *self = (region){.route = ROUTE_MESSAGES,
                     .rank = rank,
                     .size = dynamic ? INT64_MAX : bytes,
                     .owner_checks = dynamic,
                     .own = own};
    if (rank == own->group->rank) {
        self->route = ROUTE_OWN;
        self->control = own->control;
        base = own->base;
        mapped = !dynamic && !own->kind;
    } else {
        if (!dynamic && (context_main(context)->transports[owner->route]->capabilities & CAP_DIRECT))
            self->route = ROUTE_RDMA;
        if (owner->route == TRANSPORT_NODE || own->flavour == FLAVOUR_SHARED)
            TRY(map_neighbour(self, (int64_t)window_id, &base, &mapped));
    }
    if (self->control) region_init_area(self, &self->area, base, bytes);
    self->has_views = dynamic && self->control && self->route != ROUTE_OWN;
    if (mapped) self->route = ROUTE_MAPPED;
    region_open(self);
    return RMA_OK;
}

void region_release(region *self)
{
    region_close(self);
    node_unmap(self->control_mapping);
    (self->lent ? node_unmap_lent : node_unmap)(self->data_mapping);
}
