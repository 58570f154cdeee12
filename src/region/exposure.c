/* What a rank exposes, and the check that keeps every access inside it. */
#include "region/exposure.h"

#include "channel/wait.h"
#include "region/catalogue.h"

/* Regions with data are members of one set. Empty ones are counted in another, under one byte at their
 * address.
 *
 * Where both kinds start at one address, a detach does not say which it means. It takes an empty one, since
 * that harms no access, and leaves the other in doubt. A later attach over that shows that it was meant. */
typedef struct attachment {
    interval range;
    int64_t count;
    bool in_doubt;
    catalogue *listing; /* or NULL */
} attachment;

/* A layout with repeats can name more bytes than are attached, almost without end. */
enum { REPEATS_CHECKED_AHEAD = 64 << 10 };

/* Messages reach a shorter region as quickly, and it would only take the place of a longer one. */
enum { LISTED_PRIVATE_MIN = 1 << 10 };

enum { PROBES_PER_CHECK = 4 };

static worker *main_of(const exposure *self)
{
    return context_main(self->group->context);
}

/* Publishing */

rma_status exposure_register(exposure *self, transport_kind kind)
{
    transport *carrier = main_of(self)->transports[kind];
    char key[TRANSPORT_KEY_MAX];
    registration made;
    if (!(carrier->capabilities & CAP_DIRECT) || !self->base || !self->bytes || self->kind ||
        self->registered[kind] ||
        carrier->ops->register_memory(carrier, self->base, (size_t)self->bytes, &made.memory, key,
                                      &made.key_bytes) != RMA_OK)
        return RMA_OK;
    registration *kept = self->registered[kind] = malloc(sizeof made + made.key_bytes);
    if (!kept) {
        carrier->ops->release_memory(carrier, made.memory);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window's key");
    }
    *kept = made;
    memcpy(kept->key, key, made.key_bytes);
    return RMA_OK;
}

/* update_area.check() while a request is served, when no poll can run that would notice a death. */
static rma_status check_neighbours(void *argument, int64_t *memo)
{
    const exposure *self = argument;
    waiter wait =
        waiter_for(main_of(self), self->group, self->group->rank, "another update to leave the memory of");
    wait_report_stall(&wait, memo);
    static _Thread_local unsigned turn;
    for (int probes = 0, left = self->group->size; left && probes < PROBES_PER_CHECK; left--) {
        peer *other = self->group->members[turn++ % (unsigned)self->group->size];
        probes += other->near;
        if (other->near &&
            node_has_died(wait.worker->transports[TRANSPORT_NODE], other->addresses[TRANSPORT_NODE].bytes))
            peer_fail(self->group->context, other, "its process has ended");
    }
    return group_status(self->group);
}

void exposure_locate_borrowed(exposure *self)
{
    ASSERT_LOCKED(main_of(self));
    const exposure *lender = self->group->context->borrowers;
    while (lender && ((uintptr_t)self->base < (uintptr_t)lender->base ||
                      (uintptr_t)self->base - (uintptr_t)lender->base + (uint64_t)self->bytes >
                          (uint64_t)lender->bytes))
        lender = lender->next;
    for (int rank = 0; lender && rank < self->group->size; rank++) {
        if (self->group->members[rank] != lender->group->members[lender->control->data_rank]) continue;
        self->control->data = lender->control->data;
        self->control->data.offset += self->base - lender->base;
        self->control->data_rank = rank;
    }
}

rma_status exposure_publish(exposure *self)
{
    ASSERT_LOCKED(main_of(self));
    update_area_init(&self->area, self->base, self->bytes, &self->control->updates, self->group->rank,
                     check_neighbours, self);
    if (self->flavour == FLAVOUR_SHARED && self->control->data_rank != self->group->rank)
        DL_PREPEND(self->group->context->borrowers, self);
    HASH_ADD_WORD(self->group->context->exposures, id, self);
    return HASH_ADDED(self) ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a window");
}

/* After a failure a survivor's store may still be under way, so the addresses are not used again. */
static const catalogue_entry *unlist(exposure *self, catalogue *listing, int64_t low)
{
    const catalogue_entry *former = catalogue_remove(listing, low);
    if (group_has_failed(self->group) && listing == self->catalogues[CATALOGUE_SHARED])
        heap_quarantine(&self->group->context->heap, address_at(NULL, low));
    return former;
}

void exposure_withdraw(exposure *self)
{
    rma_context *context = self->group->context;
    for (int kind = 0; kind < CATALOGUES; kind++) {
        catalogue *listing = self->catalogues[kind];
        while (listing && listing->attached)
            unlist(self, listing, listing->entries[catalogue_find(listing, INT64_MAX)].low);
        if (listing && !group_has_failed(self->group)) heap_free(&context->heap, listing);
    }
    context->latest_exposure = NULL;
    if (self->prev) DL_DELETE(context->borrowers, self);
    if (HASH_ADDED(self)) HASH_DEL(context->exposures, self);
    for (int kind = 0; kind < TRANSPORT_KINDS; kind++) {
        transport *carrier = main_of(self)->transports[kind];
        if (self->registered[kind]) carrier->ops->release_memory(carrier, self->registered[kind]->memory);
        free(self->registered[kind]);
    }
    intervals_clear(&self->regions, free);
    intervals_clear(&self->empty_regions, free);
}

exposure *exposure_search(rma_context *context, uint64_t id)
{
    exposure *found;
    HASH_FIND_WORD(context->exposures, id, found);
    return context->latest_exposure = found;
}

/* Attaching */

static attachment *attachment_at(intervals *set, uintptr_t low)
{
    interval *found = intervals_find(set, low);
    return found && found->low == low ? (attachment *)found : NULL;
}

/* Gives the entry that it had in a catalogue, or NULL. */
static const catalogue_entry *attachment_drop(exposure *self, intervals *set, attachment *dropped)
{
    const catalogue_entry *former = NULL;
    if (--dropped->count) return NULL;
    if (set == &self->regions) self->attached -= (int64_t)(dropped->range.high - dropped->range.low);
    assert(self->attached >= 0);
    if (dropped->listing && !self->group->context->forked)
        former = unlist(self, dropped->listing, (int64_t)dropped->range.low);
    intervals_remove(set, &dropped->range);
    free(dropped);
    return former;
}

/* `found` gets the one that was in the way, or NULL. */
static rma_status attachment_add(intervals *set, uintptr_t low, int64_t bytes, attachment **found)
{
    attachment *added = malloc(sizeof *added);
    if (added) *added = (attachment){{low, low + (uintptr_t)bytes}, 1, false, NULL};
    *found = added ? (attachment *)intervals_add(set, &added->range) : NULL;
    bool no_memory = !*found;
    if (*found == added)
        *found = NULL;
    else
        free(added);
    return no_memory ? FAIL(RMA_ERR_NO_MEMORY, "no memory for a region") : RMA_OK;
}

static rma_status attach_empty(exposure *self, uintptr_t low)
{
    attachment *found;
    TRY(attachment_add(&self->empty_regions, low, 1, &found));
    if (found) found->count++;
    return RMA_OK;
}

static catalogue *catalogue_of_kind(exposure *self, int kind)
{
    heap *memory = &self->group->context->heap;
    heap_place place;
    void *made;
    if (self->catalogues[kind] || heap_alloc(memory, sizeof(catalogue), 0, false, &made) != RMA_OK)
        return self->catalogues[kind];
    self->catalogues[kind] = memset(made, 0, offsetof(catalogue, order));
    if (heap_locate(memory, made, sizeof(catalogue), &place))
        self->control->catalogues[kind] = place.offset + 1;
    return made;
}

/* Offers a region to the node's other ranks. Gives the catalogue that has taken it, or NULL. */
static catalogue *list(exposure *self, uintptr_t low, int64_t bytes)
{
    rma_context *context = self->group->context;
    heap_place place = {0};
    bool shared = heap_locate(&context->heap, address_at(NULL, (int64_t)low), bytes, &place);
    if (context->forked || (!shared && (self->kind || bytes < LISTED_PRIVATE_MIN))) return NULL;
    catalogue *listing = catalogue_of_kind(self, shared ? CATALOGUE_SHARED : CATALOGUE_PRIVATE);
    return listing && catalogue_add(listing, (int64_t)low, bytes, place.offset) ? listing : NULL;
}

static rma_status attach(exposure *self, uintptr_t low, int64_t bytes)
{
    if (!bytes) return attach_empty(self, low);
    for (attachment *found;; attachment_drop(self, &self->regions, found)) {
        TRY(attachment_add(&self->regions, low, bytes, &found));
        if (!found) break;
        if (!found->in_doubt)
            return FAIL(RMA_ERR_ATTACH,
                        "%" PRId64 " bytes at %#" PRIxPTR " overlap the %" PRIuPTR " attached at %#" PRIxPTR,
                        bytes, low, found->range.high - found->range.low, found->range.low);
        TRY(attach_empty(self, found->range.low));
    }
    self->attached += bytes;
    catalogue *listing = list(self, low, bytes);
    if (listing) attachment_at(&self->regions, low)->listing = listing;
    return RMA_OK;
}

static rma_status detach(exposure *self, const void *base, const catalogue_entry **former)
{
    attachment *full = attachment_at(&self->regions, (uintptr_t)base),
               *empty = attachment_at(&self->empty_regions, (uintptr_t)base);
    if (!full && !empty) return FAIL(RMA_ERR_ATTACH, "no attached region starts at %p", base);
    if (full) full->in_doubt = true;
    *former = attachment_drop(self, empty ? &self->empty_regions : &self->regions, empty ? empty : full);
    return RMA_OK;
}

static void begin_change(exposure *self)
{
    pthread_rwlock_wrlock(&self->regions_lock);
    worker_lock(main_of(self));
}

static rma_status end_change(exposure *self, rma_status status)
{
    worker_unlock(main_of(self));
    pthread_rwlock_unlock(&self->regions_lock);
    return status;
}

rma_status exposure_attach(exposure *self, const void *base, int64_t bytes, memory_kind kind)
{
    begin_change(self);
    if (kind) self->kind = kind;
    return end_change(self, attach(self, (uintptr_t)base, bytes));
}

rma_status exposure_detach(exposure *self, const void *base, const catalogue_entry **former)
{
    begin_change(self);
    return end_change(self, detach(self, base, former));
}

/* Checking and applying */

/* Adjacent regions count as one. */
static bool is_attached(exposure *self, uintptr_t low, int64_t bytes)
{
    for (uintptr_t at = low; at - low < (uintptr_t)bytes;) {
        const interval *found = intervals_find(&self->regions, at);
        if (!found) return false;
        at = found->high;
    }
    return true;
}

rma_status exposure_check(exposure *self, const operation *what, int64_t position, int64_t bytes)
{
    if (LIKELY(what->low >= 0 && exposure_holds(self, what->low, what->high - what->low))) return RMA_OK;
    if (self->flavour != FLAVOUR_DYNAMIC) return operation_out_of_range(what, self->group->rank, self->bytes);
    walker walk;
    side part = operation_target(what, NULL);
    side_walk(&part, position, bytes, &walk);
    while (bytes > 0) {
        walk_run run = walk_next(&walk, bytes);
        bytes -= run.length * run.count;
        for (int64_t i = 0; i < (run.stride ? run.count : 1); i++) {
            uintptr_t block = (uintptr_t)address_at(run.address, i * run.stride);
            if (!is_attached(self, block, run.length))
                return FAIL(RMA_ERR_RANGE,
                            "%" PRId64 " bytes at %#" PRIxPTR " are not inside rank %d's attached regions",
                            run.length, block, self->group->rank);
        }
    }
    return RMA_OK;
}

rma_status exposure_check_ahead(exposure *self, const operation *what, int64_t bytes, int64_t capacity)
{
    return exposure_check(self, what, 0,
                          max64(bytes, min64(capacity, self->attached + REPEATS_CHECKED_AHEAD)));
}

rma_status exposure_apply(const exposure *self, const update_area *area, const operation *what,
                          int64_t position, int64_t bytes)
{
    memory_kind kind = atomic_load_explicit(&self->kind, memory_order_relaxed);
    if (UNLIKELY(kind) && !self->bytes) { /* regions may be of several kinds, also within one operation */
        side part = operation_target(what, NULL);
        kind = staging_search(&part, position, bytes);
    }
    return staging_apply_any(what, area, kind, position, bytes);
}

rma_status exposure_access(exposure *self, const update_area *area, const operation *what)
{
    pthread_rwlock_rdlock(&self->regions_lock);
    rma_status status = exposure_check(self, what, 0, what->bytes);
    if (status == RMA_OK) status = exposure_apply(self, area, what, 0, what->bytes);
    pthread_rwlock_unlock(&self->regions_lock);
    return status;
}
