/* Describes operations to the context's monitor: their route, and why it was not a faster one. */
#include "window/observe.h"

#include "window/nic.h"

static detour detour_of(const target *to, const peer *owner)
{
    const window *shared = to->handle->window;
    if (owner->near && owner->route != TRANSPORT_SHM) return DETOUR_FORCED;
    if (!owner->near && !(shared->context->transports[owner->route]->capabilities & CAP_DIRECT))
        return DETOUR_EMULATED;
    if (shared->flavour == FLAVOUR_DYNAMIC) return DETOUR_DYNAMIC;
    /* A window on a device's memory has no faster route to advise. */
    return owner->near && !shared->kind ? DETOUR_PRIVATE : DETOUR_NONE;
}

void observe_operation(const target *to, const operation *what, const char *name, int64_t start)
{
    static const char *const names[] = {[ACCESS_PUT] = "put",
                                        [ACCESS_GET] = "get",
                                        [ACCESS_UPDATE] = "accumulate",
                                        [ACCESS_FETCH] = "get_accumulate",
                                        [ACCESS_SWAP] = "compare_swap"};
    const rma_team *team = to->handle->window->team;
    const peer *owner = team->members[to->rank];
    bool by_adapter = nic_carries(to, what), mapped = !by_adapter && (to->mapped || to->own);
    transport_kind route = by_adapter ? team->network : mapped ? TRANSPORT_SHM : owner->route;
    trace_slice slice = {.name = name ? name : names[what->kind],
                         .route = mapped ? "mapped" : transport_name(route),
                         .start = start,
                         .end = monitor_clock(team->context->monitor),
                         .bytes = what->bytes,
                         .rank = to->rank};
    monitor_access(team->context->monitor, &slice, route,
                   by_adapter || mapped ? DETOUR_NONE : detour_of(to, owner));
}
