/* What a window tells about itself. */
#include "protocol/target.h"

rma_status rma_win_set_name(rma_win *win, const char *name)
{
    if (!win || !name) return FAIL(RMA_ERR_ARG, "rma_win_set_name: a NULL argument");
    if (*name) snprintf(win->window->name, WINDOW_NAME, "%s", name);
    /* It must not break the lines and quotes that it stands in. */
    for (char *at = win->window->name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '"') *at = '?';
    return RMA_OK;
}

rma_team *rma_win_team(const rma_win *win)
{
    return win ? win->window->team : NULL;
}

uint64_t rma_win_flags(const rma_win *win)
{
    if (!win) return 0;
    return win->window->exposure.flags | (win->window->observed ? RMA_WIN_OBSERVED : 0) |
           (win->window->all_mapped ? RMA_WIN_ALL_MAPPED : 0);
}

rma_status rma_win_size(const rma_win *win, int rank, int64_t *bytes)
{
    if (!bytes) return FAIL(RMA_ERR_ARG, "rma_win_size: a NULL argument");
    TRY(handle_check(win, rank));
    *bytes = (int64_t)packed_array_at(&win->window->sizes, (size_t)rank);
    return RMA_OK;
}

rma_status rma_win_note(const rma_win *win, int rank, uint64_t *note)
{
    if (!note) return FAIL(RMA_ERR_ARG, "rma_win_note: a NULL argument");
    TRY(handle_check(win, rank));
    *note = packed_array_at(&win->window->notes, (size_t)rank);
    return RMA_OK;
}

rma_status rma_win_route(rma_win *win, int rank, rma_route *named)
{
    target *to;
    if (!named) return FAIL(RMA_ERR_ARG, "rma_win_route: a NULL argument");
    TRY(target_get(win, rank, &to));
    *named = to->region.route < ROUTE_MESSAGES ? RMA_ROUTE_MAPPED
                                               : transport_route(win->group->members[rank]->route);
    return RMA_OK;
}

rma_status rma_win_pointer(rma_win *win, int rank, void *base)
{
    target *to;
    if (!base) return FAIL(RMA_ERR_ARG, "rma_win_pointer: a NULL argument");
    TRY(target_get(win, rank, &to));
    if (to->region.route != ROUTE_MAPPED)
        return FAIL(RMA_ERR_NOT_MAPPED, "rank %d's part of the window is not mapped here", rank);
    if (!to->region.lent) to->region.lent = true;
    memcpy(base, &to->region.area.base, sizeof to->region.area.base);
    return RMA_OK;
}
