/* Making windows. Each rank prepares its part, and one exchange tells every rank of the others'. */
#include "window/window.h"

#include "window/nic.h"
#include "window/staging.h"

#include <stdlib.h>

enum { FLAGS_KNOWN = RMA_WIN_NIC_ATOMICS | RMA_WIN_UNORDERED | RMA_WIN_SEPARATE | RMA_WIN_HOST_BUFFERS };

/* What a rank tells the others. */
typedef struct announcement {
    uint64_t id;
    int64_t bytes;
    uint64_t note;
    uint16_t flags;
    uint8_t flavour;
    bool mappable;
    uint32_t unused;
} announcement;

/* A call's arguments. */
typedef struct order {
    flavour flavour;
    void *base;
    int64_t bytes;
    rma_win_options options;
} order;

static rma_status check_order(order *wanted, const rma_win_options *options, bool has_outputs)
{
    wanted->options = (rma_win_options)RMA_WIN_OPTIONS_INIT;
    TRY(options_read(&wanted->options, sizeof wanted->options, options));
    if (!has_outputs) return FAIL(RMA_ERR_ARG, "no place for the window or its memory");
    if (wanted->options.flags & ~(uint64_t)FLAGS_KNOWN)
        return FAIL(RMA_ERR_ARG, "unknown window flags in %#" PRIx64, wanted->options.flags);
    int64_t alignment = wanted->options.alignment;
    if (wanted->flavour == FLAVOUR_SHARED && (alignment < 0 || (alignment & (alignment - 1))))
        return FAIL(RMA_ERR_ARG, "alignment %" PRId64 " is not a power of two", alignment);
    if (wanted->bytes < 0 || (uintptr_t)wanted->base > (uintptr_t)(INT64_MAX - wanted->bytes))
        return FAIL(RMA_ERR_COUNT, "a window cannot have %" PRId64 " bytes", wanted->bytes);
    if (window_range_is_null(wanted->base, wanted->bytes) && wanted->flavour == FLAVOUR_CREATED)
        return FAIL(RMA_ERR_ARG, "the window's memory is NULL");
    return RMA_OK;
}

/* update_area.check() while a request is served, when no poll can run that would notice a death. */
static rma_status check_neighbours(void *argument, int64_t *memo)
{
    const window *shared = argument;
    waiter wait = waiter_for(shared->team, shared->team->rank, "another update to leave the memory of");
    wait_report_stall(&wait, memo);
    shm_find_dead(shared->context->transports[TRANSPORT_SHM], peer_lost);
    return team_status(shared->team);
}

static rma_status window_begin(rma_team *team, const order *wanted, window **made)
{
    window *shared = malloc(sizeof *shared);
    if (!shared) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window");
    *shared = (window){.context = team->context,
                       .team = team,
                       .flavour = wanted->flavour,
                       .flags = wanted->options.flags,
                       .base = wanted->base,
                       .bytes = wanted->bytes};
    context_lock(team->context);
    team->references++;
    context_unlock(team->context);
    *made = shared;
    TRY(staging_admit(shared, shared->base, shared->bytes, &shared->kind));
    if (wanted->flavour == FLAVOUR_DYNAMIC || shared->kind || !nic_available(team))
        shared->flags &= ~(uint64_t)RMA_WIN_NIC_ATOMICS;

    void *words;
    if (!column_reserve(&shared->ids, (size_t)team->size) ||
        !column_reserve(&shared->sizes, (size_t)team->size) ||
        !column_reserve(&shared->notes, (size_t)team->size))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window of %d ranks", team->size);
    TRY(heap_alloc(context_heap(team->context), control_bytes(team->size), 2 * (int64_t)CACHE_LINE, true,
                   &words));
    shared->control = words;
    shared->id = (uint64_t)heap_offset(context_heap(team->context), words);
    return shared->id < HANDLE_TAG ? RMA_OK : FAIL(RMA_ERR_LIMIT, "shared memory has grown past 16 TiB");
}

static rma_status allocate(window *shared, int64_t bytes, int64_t alignment)
{
    heap *memory = context_heap(shared->context);
    /* With one rank, a shared window shares nothing. */
    TRY(shared->flavour == FLAVOUR_SHARED && shared->team->size > 1
            ? heap_alloc(memory, bytes, alignment, true, &shared->allocation)
            : heap_alloc_own(memory, bytes, alignment, &shared->allocation));
    shared->base = shared->allocation;
    return RMA_OK;
}

static void locate(window *shared)
{
    control *block = shared->control;
    bool in_heap = shared->flavour != FLAVOUR_DYNAMIC &&
                   (heap_locate(context_heap(shared->context), shared->base, shared->bytes, &block->data) ||
                    shared->bytes == 0);
    block->data_rank = in_heap ? shared->team->rank : -1;
}

typedef struct share {
    int64_t bytes, alignment;
    uint64_t flags;
} share;

/* Gives a shared window its memory. Unless the parts are separate, rank 0 holds them all. Collective. */
static rma_status place_shared(rma_team *team, window *shared, const order *wanted, rma_status status)
{
    gathering ranks = team_gathering(team);
    for (int rank = 0; rank < team->size && status == RMA_OK; rank++)
        if (team->nodes[rank] != 0)
            status = FAIL(RMA_ERR_NOT_MAPPED, "a shared window needs one node, and ranks 0 and %d are on two",
                          rank);
    share *all;
    TRY(gathering_exchange(&ranks, status,
                           &(share){wanted->bytes, wanted->options.alignment, wanted->options.flags},
                           sizeof *all, &all));
    int64_t before = 0, total = 0, alignment = 0;
    uint64_t flags = UINT64_MAX;
    for (int rank = 0; rank < team->size; rank++) {
        if (rank == team->rank) before = total;
        if (__builtin_add_overflow(total, all[rank].bytes, &total)) total = INT64_MAX;
        flags &= all[rank].flags;
        alignment = max64(alignment, all[rank].alignment);
    }
    free(all);

    bool separate = flags & RMA_WIN_SEPARATE;
    if (separate || team->rank == 0)
        status = allocate(shared, separate ? wanted->bytes : total,
                          separate ? wanted->options.alignment : alignment);
    if (status == RMA_OK && shared->allocation) locate(shared);
    heap_place *places;
    TRY(gathering_exchange(&ranks, status, &shared->control->data, sizeof *places, &places));
    if (!shared->allocation) {
        shared->control->data_rank = 0;
        shared->control->data = places[0];
        shared->control->data.offset += before;
    }
    free(places);
    return RMA_OK;
}

/* Memory that the transport will not take, such as a read-only range or one past ulimit -l, has no key, and
 * so is reached by messages. */
static rma_status register_with(window *shared, transport_kind kind)
{
    transport *carrier = shared->context->transports[kind];
    if (!(carrier->capabilities & CAP_DIRECT) || shared->bytes == 0 || shared->kind ||
        shared->registered[kind])
        return RMA_OK;
    char key[TRANSPORT_KEY_MAX];
    registration made;
    if (!shared->base || carrier->ops->register_memory(carrier, shared->base, (size_t)shared->bytes,
                                                       &made.memory, key, &made.key_bytes) != RMA_OK) {
        if (kind == shared->team->network) shared->flags &= ~(uint64_t)RMA_WIN_NIC_ATOMICS;
        return RMA_OK;
    }
    registration *kept = shared->registered[kind] = malloc(sizeof made + made.key_bytes);
    if (!kept) {
        carrier->ops->release_memory(carrier, made.memory);
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window's key");
    }
    *kept = made;
    memcpy(kept->key, key, made.key_bytes);
    return RMA_OK;
}

/* From here on the window serves requests, which may come before this rank's own call returns. */
static rma_status window_open(window *shared, rma_win **win)
{
    rma_team *team = shared->team;
    if (shared->flavour == FLAVOUR_SHARED && !shared->allocation) {
        void *base;
        TRY(window_map(team, 0, &shared->control->data, &shared->base_source, &base));
        shared->base = base;
    }
    update_area_init(&shared->area, shared->base, shared->bytes, &shared->control->guard, team->rank,
                     check_neighbours, shared);
    TRY(register_with(shared, TRANSPORT_SHM));
    TRY(register_with(shared, team->network));
    TRY(handle_create(shared, win));
    return window_enlist(shared);
}

static rma_status window_learn(window *shared, const announcement *all)
{
    const rma_team *team = shared->team;
    bool all_mapped = true;
    uint64_t flags = shared->flags;
    for (int rank = 0; rank < team->size; rank++) {
        if (all[rank].flavour != all[0].flavour)
            return FAIL(RMA_ERR_FLAVOUR, "ranks 0 and %d ask for different flavours of window", rank);
        flags &= all[rank].flags;
        all_mapped &=
            all[rank].mappable && (rank == team->rank || team->members[rank]->route == TRANSPORT_SHM ||
                                   shared->flavour == FLAVOUR_SHARED);
    }
    shared->flags = flags;
    shared->all_mapped = all_mapped && !(flags & RMA_WIN_NIC_ATOMICS);
    column_fill(&shared->ids, &all->id, sizeof *all, (size_t)team->size);
    column_fill(&shared->sizes, &all->bytes, sizeof *all, (size_t)team->size);
    column_fill(&shared->notes, &all->note, sizeof *all, (size_t)team->size);
    return RMA_OK;
}

/* Every part of a shared window is mapped from the start, so that all ranks learn of a failure to map one. */
static rma_status attach_all(rma_win *win)
{
    target *to;
    rma_status status = RMA_OK;
    for (int rank = 0; rank < win->ranks && status == RMA_OK; rank++) status = target_get(win, rank, &to);
    gathering ranks = team_gathering(win->window->team);
    return gathering_agree(&ranks, status);
}

/* Collective. `status` is this rank's so far; `shared` is NULL only if that is an error. */
static rma_status window_build(rma_team *team, window *shared, const order *wanted, rma_status status,
                               rma_win **win)
{
    if (wanted->flavour == FLAVOUR_SHARED) {
        TRY(place_shared(team, shared, wanted, status));
    } else if (status == RMA_OK) {
        if (wanted->flavour == FLAVOUR_ALLOCATED)
            status = allocate(shared, wanted->bytes, wanted->options.alignment);
        if (status == RMA_OK) locate(shared);
    }
    announcement mine = {0}, *all;
    if (status == RMA_OK) {
        context_lock(team->context);
        status = context_leave(team->context, window_open(shared, win));
        mine = (announcement){shared->id,
                              shared->bytes,
                              wanted->options.note,
                              (uint16_t)shared->flags,
                              (uint8_t)shared->flavour,
                              shared->control->data_rank >= 0,
                              0};
    }
    gathering ranks = team_gathering(team);
    TRY(gathering_exchange(&ranks, status, &mine, sizeof mine, &all));
    context_lock(team->context);
    status = context_leave(team->context, window_learn(shared, all));
    free(all);
    return status == RMA_OK && wanted->flavour == FLAVOUR_SHARED ? attach_all(*win) : status;
}

static rma_status window_create(rma_team *team, order *wanted, const rma_win_options *options, void *base,
                                rma_win **made)
{
    if (!team) return FAIL(RMA_ERR_ARG, "the window's team is NULL");
    bool allocates = wanted->flavour == FLAVOUR_ALLOCATED || wanted->flavour == FLAVOUR_SHARED;
    window *shared = NULL;
    rma_win *win = NULL;
    rma_status status = check_order(wanted, options, made && (base || !allocates));
    if (status == RMA_OK) status = window_begin(team, wanted, &shared);
    status = window_build(team, shared, wanted, status, &win);
    if (status == RMA_OK && made && shared) {
        if (base) memcpy(base, &shared->base, sizeof shared->base);
        *made = win;
    } else if (shared) {
        context_lock(team->context);
        held_error first = {0};
        error_hold(&first, status);
        window_retreat(shared); /* others may have got the window, and used it */
        window_destroy(shared);
        error_resume(&first);
        context_unlock(team->context);
    }
    return status;
}

rma_status rma_win_allocate(rma_team *team, int64_t bytes, const rma_win_options *options, void *base,
                            rma_win **win)
{
    return window_create(team, &(order){.flavour = FLAVOUR_ALLOCATED, .bytes = bytes}, options, base, win);
}

rma_status rma_win_allocate_shared(rma_team *team, int64_t bytes, const rma_win_options *options, void *base,
                                   rma_win **win)
{
    return window_create(team, &(order){.flavour = FLAVOUR_SHARED, .bytes = bytes}, options, base, win);
}

rma_status rma_win_create(rma_team *team, void *base, int64_t bytes, const rma_win_options *options,
                          rma_win **win)
{
    return window_create(team, &(order){.flavour = FLAVOUR_CREATED, .base = base, .bytes = bytes}, options,
                         NULL, win);
}

rma_status rma_win_create_dynamic(rma_team *team, const rma_win_options *options, rma_win **win)
{
    return window_create(team, &(order){.flavour = FLAVOUR_DYNAMIC}, options, NULL, win);
}
