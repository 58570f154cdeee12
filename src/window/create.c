/* Making windows, and giving a dynamic one its memory. Each rank prepares its part, and one exchange tells
 * every rank of the others'. */
#include "base/options.h"
#include "channel/closing.h"
#include "protocol/nic.h"
#include "team/collective.h"
#include "window/handle.h"

enum { FLAGS_KNOWN = RMA_WIN_NIC_ATOMICS | RMA_WIN_UNORDERED | RMA_WIN_SEPARATE | RMA_WIN_HOST_BUFFERS };

/* What a rank tells the others. */
typedef struct announcement {
    uint64_t id;
    int64_t bytes;
    uint64_t note;
    uint16_t flags;
    uint8_t flavour;
    bool mappable;
    uint32_t observed;
} announcement;

/* A call's arguments. */
typedef struct arguments {
    flavour flavour;
    void *base;
    int64_t bytes;
    rma_win_options options;
} arguments;

static rma_status check_arguments(arguments *wanted, const rma_win_options *options, bool has_outputs)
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
    if (exposure_range_is_null(wanted->base, wanted->bytes) && wanted->flavour == FLAVOUR_CREATED)
        return FAIL(RMA_ERR_ARG, "the window's memory is NULL");
    return RMA_OK;
}

/* Finds the kind of memory that a program gives to a window. */
static rma_status admit(const rma_context *context, const void *base, int64_t bytes, memory_kind *kind)
{
    *kind = MEMORY_HOST;
    if (!context->settings.cuda) return RMA_OK;
    bool had_driver = memory_has_driver();
    memory_look_for_driver();
    if (memory_has_driver() && !had_driver) regions_close_failed();
    return base && memory_has_driver() ? staging_admit(base, bytes, kind) : RMA_OK;
}

static rma_status window_begin(rma_team *team, const arguments *wanted, window **made)
{
    rma_context *context = team->group.context;
    size_t ranks = (size_t)team->group.size;
    window *common = *made = malloc(sizeof *common);
    if (!common) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window");
    *common = (window){.team = team_retain(team),
                       .exposure = {.group = &team->group,
                                    .flavour = wanted->flavour,
                                    .flags = wanted->options.flags,
                                    .base = wanted->base,
                                    .bytes = wanted->bytes,
                                    .regions_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP}};
    exposure *own = &common->exposure;
    static _Atomic uint64_t windows_so_far;
    if (thread_caller.name && !thread_caller.is_library)
        snprintf(common->name, WINDOW_NAME, "#%" PRIu64, ++windows_so_far);
    memory_kind kind;
    TRY(admit(context, own->base, own->bytes, &kind));
    own->kind = kind;
    if (wanted->flavour == FLAVOUR_DYNAMIC || kind || !nic_available(team))
        own->flags &= ~(uint64_t)RMA_WIN_NIC_ATOMICS;

    void *words;
    if (!packed_array_reserve(&common->ids, ranks) || !packed_array_reserve(&common->sizes, ranks) ||
        !packed_array_reserve(&common->notes, ranks))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a window of %zu ranks", ranks);
    TRY(heap_alloc(&context->heap, control_bytes(team->group.size), 2 * (int64_t)CACHE_LINE, true, &words));
    own->control = words;
    own->id = (uint64_t)heap_offset(&context->heap, words);
    return own->id < EXPOSURE_ID_LIMIT ? RMA_OK : FAIL(RMA_ERR_LIMIT, "shared memory has grown past 16 TiB");
}

static rma_status allocate(window *common, int64_t bytes, int64_t alignment)
{
    const group *members = common->exposure.group;
    /* With one rank, a shared window shares nothing. */
    TRY(common->exposure.flavour == FLAVOUR_SHARED && members->size > 1
            ? heap_alloc(&members->context->heap, bytes, alignment, true, &common->allocation)
            : heap_alloc_own(&members->context->heap, bytes, alignment, &common->allocation));
    common->exposure.base = common->allocation;
    return RMA_OK;
}

/* Tells the node's other ranks where they can map the bytes from the part's start, if anywhere. */
static void locate(exposure *own, int64_t bytes, int64_t alignment)
{
    bool in_heap = own->flavour != FLAVOUR_DYNAMIC &&
                   (heap_locate(&own->group->context->heap, own->base, bytes, &own->control->data) || !bytes);
    own->control->data.alignment = alignment;
    own->control->data_rank = in_heap ? own->group->rank : -1;
}

typedef struct share {
    int64_t bytes, alignment;
    uint64_t flags;
} share;

/* Gives a shared window its memory. Unless the parts are separate, rank 0 holds them all. Collective. */
static rma_status place_shared(rma_team *team, window *common, const arguments *wanted, rma_status status)
{
    gathering ranks = team_gathering(team);
    for (int rank = 0; rank < ranks.size && status == RMA_OK; rank++)
        if (team->nodes[rank] != 0)
            status = FAIL(RMA_ERR_NOT_MAPPED,
                          "a shared window needs one node, and ranks 0 and %d are on two, or differ in user "
                          "or network namespace",
                          rank);
    share *all, mine = {wanted->bytes, wanted->options.alignment, wanted->options.flags};
    TRY(gathering_exchange(&ranks, status, &mine, sizeof mine, &all));
    int64_t before = 0;
    share whole = {.flags = UINT64_MAX};
    for (int rank = 0; rank < ranks.size; rank++) {
        if (rank == ranks.rank) before = whole.bytes;
        if (__builtin_add_overflow(whole.bytes, all[rank].bytes, &whole.bytes)) whole.bytes = INT64_MAX;
        whole.flags &= all[rank].flags;
        whole.alignment = max64(whole.alignment, all[rank].alignment);
    }
    free(all);

    control *words = common->exposure.control;
    const share *held = whole.flags & RMA_WIN_SEPARATE ? &mine : ranks.rank == 0 ? &whole : NULL;
    if (held && (status = allocate(common, held->bytes, held->alignment)) == RMA_OK)
        locate(&common->exposure, max64(held->bytes, 1), held->alignment);
    heap_place *places;
    TRY(gathering_exchange(&ranks, status, &words->data, sizeof *places, &places));
    if (!held) {
        words->data_rank = 0;
        words->data = places[0];
        words->data.offset += before;
    }
    free(places);
    return RMA_OK;
}

/* With the main worker's lock held. From here on the window serves requests, which may come before this
 * rank's own call returns. */
static rma_status publish(window *common)
{
    exposure *own = &common->exposure;
    transport_kind network = common->team->network;
    if (own->flavour == FLAVOUR_SHARED && !common->allocation) {
        void *base;
        TRY(region_map(own->group, 0, &own->control->data, &common->base_mapping, &base));
        own->base = base;
    }
    if (own->flavour == FLAVOUR_CREATED && own->control->data_rank < 0) exposure_locate_borrowed(own);
    for (unsigned kinds = team_transports(common->team); kinds; kinds &= kinds - 1)
        TRY(exposure_register(own, (transport_kind)__builtin_ctz(kinds)));
    if (own->bytes && !own->registered[network]) own->flags &= ~(uint64_t)RMA_WIN_NIC_ATOMICS;
    common->last_step = team_spare_step(common->team);
    return exposure_publish(own);
}

static rma_status learn(window *common, const announcement *all)
{
    exposure *own = &common->exposure;
    const group *members = own->group;
    bool all_mapped = true;
    for (int rank = 0; rank < members->size; rank++) {
        if (all[rank].flavour != all[0].flavour)
            return FAIL(RMA_ERR_FLAVOUR, "ranks 0 and %d ask for different flavours of window", rank);
        own->flags &= all[rank].flags;
        common->observed |= all[rank].observed;
        all_mapped &= all[rank].mappable && (rank == members->rank || own->flavour == FLAVOUR_SHARED ||
                                             members->members[rank]->route == TRANSPORT_NODE);
    }
    own->takes_devices = members->context->settings.cuda && !(own->flags & RMA_WIN_HOST_BUFFERS);
    common->all_mapped = all_mapped && !(own->flags & RMA_WIN_NIC_ATOMICS);
    packed_array_fill(&common->ids, &all->id, sizeof *all, (size_t)members->size);
    packed_array_fill(&common->sizes, &all->bytes, sizeof *all, (size_t)members->size);
    packed_array_fill(&common->notes, &all->note, sizeof *all, (size_t)members->size);
    return RMA_OK;
}

/* Every part of a shared window is mapped from the start, so that all ranks learn of a failure to map one. */
static rma_status map_every_part(rma_win *win)
{
    target *to;
    rma_status status = RMA_OK;
    for (int rank = 0; rank < win->ranks && status == RMA_OK; rank++) status = target_get(win, rank, &to);
    gathering ranks = team_gathering(win->window->team);
    return gathering_agree(&ranks, status);
}

/* Collective. `status` is this rank's so far; `common` is NULL only if that is an error. */
static rma_status build(rma_team *team, window *common, const arguments *wanted, rma_status status,
                        rma_win **win)
{
    if (wanted->flavour == FLAVOUR_SHARED) {
        TRY(place_shared(team, common, wanted, status));
    } else if (status == RMA_OK) {
        if (wanted->flavour == FLAVOUR_ALLOCATED)
            status = allocate(common, wanted->bytes, wanted->options.alignment);
        if (status == RMA_OK)
            locate(&common->exposure, wanted->bytes, common->allocation ? wanted->options.alignment : 0);
    }
    announcement mine = {0}, *all;
    if (status == RMA_OK && (status = handle_create(common, win)) == RMA_OK) {
        const exposure *own = &common->exposure;
        worker_lock(context_main(team->group.context));
        status = worker_leave(context_main(team->group.context), publish(common));
        mine = (announcement){own->id,
                              own->bytes,
                              wanted->options.note,
                              (uint16_t)own->flags,
                              (uint8_t)own->flavour,
                              own->control->data_rank >= 0,
                              team->group.context->monitor != NULL};
    }
    gathering ranks = team_gathering(team);
    TRY(gathering_exchange(&ranks, status, &mine, sizeof mine, &all));
    status = learn(common, all);
    free(all);
    return status == RMA_OK && wanted->flavour == FLAVOUR_SHARED ? map_every_part(*win) : status;
}

static rma_status create(rma_team *team, arguments *wanted, const rma_win_options *options, void *base,
                         rma_win **made)
{
    if (!team) return FAIL(RMA_ERR_ARG, "the window's team is NULL");
    TRY(refuse_in_handler());
    bool allocates = wanted->flavour == FLAVOUR_ALLOCATED || wanted->flavour == FLAVOUR_SHARED;
    window *common = NULL;
    rma_win *win = NULL;
    rma_status status = check_arguments(wanted, options, made && (base || !allocates));
    if (status == RMA_OK) status = window_begin(team, wanted, &common);
    status = build(team, common, wanted, status, &win);
    if (status == RMA_OK && made && common) {
        if (base) memcpy(base, &common->exposure.base, sizeof common->exposure.base);
        *made = win;
    } else if (common) {
        held_error first = {0};
        error_hold(&first, status);
        window_drain_failed(common); /* others may have got the window, and used it */
        window_destroy(common);
        error_resume(&first);
    }
    return status;
}

rma_status rma_win_allocate(rma_team *team, int64_t bytes, const rma_win_options *options, void *base,
                            rma_win **win)
{
    return create(team, &(arguments){.flavour = FLAVOUR_ALLOCATED, .bytes = bytes}, options, base, win);
}

rma_status rma_win_allocate_shared(rma_team *team, int64_t bytes, const rma_win_options *options, void *base,
                                   rma_win **win)
{
    return create(team, &(arguments){.flavour = FLAVOUR_SHARED, .bytes = bytes}, options, base, win);
}

rma_status rma_win_create(rma_team *team, void *base, int64_t bytes, const rma_win_options *options,
                          rma_win **win)
{
    return create(team, &(arguments){.flavour = FLAVOUR_CREATED, .base = base, .bytes = bytes}, options, NULL,
                  win);
}

rma_status rma_win_create_dynamic(rma_team *team, const rma_win_options *options, rma_win **win)
{
    return create(team, &(arguments){.flavour = FLAVOUR_DYNAMIC}, options, NULL, win);
}

static rma_status check_dynamic(const rma_win *win, const char *call)
{
    if (!win) return FAIL(RMA_ERR_ARG, "%s: the window is NULL", call);
    if (win->window->exposure.flavour != FLAVOUR_DYNAMIC)
        return FAIL(RMA_ERR_FLAVOUR, "%s: the window is not dynamic", call);
    return refuse_in_handler();
}

rma_status rma_win_attach(rma_win *win, void *base, int64_t bytes)
{
    TRY(check_dynamic(win, "rma_win_attach"));
    if (bytes < 0 || (uintptr_t)base >= (uintptr_t)(INT64_MAX - bytes))
        return FAIL(RMA_ERR_COUNT, "cannot attach %" PRId64 " bytes at %p", bytes, base);
    if (exposure_range_is_null(base, bytes))
        return FAIL(RMA_ERR_ARG, "cannot attach %" PRId64 " bytes at NULL", bytes);
    memory_kind kind;
    TRY(admit(win->context, base, bytes, &kind));
    return exposure_attach(&win->window->exposure, base, bytes, kind);
}

/* A copier needs no link with this rank, so its death shows only if it is looked for. */
static rma_status await_copiers(const rma_win *win, const catalogue_entry *former)
{
    const update_area *own = &win->window->exposure.area;
    waiter wait = handle_word_waiter(win, -1, "a neighbour to finish its copy");
    for (int64_t memo = 0; former->copiers;) {
        TRY(wait_turn_unlocked(&wait));
        if (!wait.pace.spun) continue;
        worker_lock(wait.worker);
        TRY(worker_leave(wait.worker, own->check(own->argument, &memo)));
    }
    return RMA_OK;
}

rma_status rma_win_detach(rma_win *win, const void *base)
{
    TRY(check_dynamic(win, "rma_win_detach"));
    const catalogue_entry *former;
    TRY(exposure_detach(&win->window->exposure, base, &former));
    rma_status status = former ? await_copiers(win, former) : RMA_OK;
    if (status != RMA_OK) closing_drain_if_failed(win->group); /* a survivor may still copy */
    return status;
}
