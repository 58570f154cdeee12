/* Stands in for the calls that make and end windows, their memory and contexts. */
#include "check/lifetime.h"

#include "check/collectives.h"
#include "check/exposed.h"
#include "check/order.h"
#include "check/promises.h"
#include "check/synchronisation.h"

#include <rma/call.h>

/* Making */

static bool expose(checked_window *self, const void *base, int64_t bytes)
{
    flavour kind = self->win->window->exposure.flavour;
    if (bytes && (kind == FLAVOUR_CREATED || kind == FLAVOUR_DYNAMIC)) exposed_watch_frees();
    return exposed_add(&self->memory, base, bytes);
}

/* The ranks of a shared window store to each other's parts, which is not for the owner to answer for. */
static rma_status adopt(rma_status status, rma_win *const *made)
{
    if (status != RMA_OK || session_passes()) return status;
    const exposure *own = &(*made)->window->exposure;
    checked_window *self = check_allocate(sizeof *self);
    *self = (checked_window){.win = *made, .rank = own->group->rank, .size = own->group->size};
    self->book = (ledger){.name = (*made)->window->name, .window = self, .rank = self->rank};
    self->book.compared_at = site_here()->text->id;
    self->memory.book = &self->book;
    session_enter();
    session_add(*made, self);
    if (expose(self, own->base, own->bytes) && own->base && !own->kind && own->flavour != FLAVOUR_SHARED) {
        STATE_LOCKED;
        watch_start(&self->book.memory, own->base, own->bytes);
    }
    session_leave();
    /* If that fails the team has, as its next call will say. */
    if (shadow_open(self) != RMA_OK) return RMA_OK;
    collectives_meet(rma_win_team(*made));
    IN_SESSION;
    shadow_enlist(self);
    return RMA_OK;
}

#define CREATION(name, parameters, ...)             \
    static rma_status checked_##name parameters     \
    {                                               \
        return adopt(rma_##name(__VA_ARGS__), win); \
    }
#define OPTIONS const rma_win_options *options

// clang-format off
CREATION(win_allocate, (rma_team *team, int64_t bytes, OPTIONS, void *base, rma_win **win),
         team, bytes, options, base, win)
CREATION(win_allocate_shared, (rma_team *team, int64_t bytes, OPTIONS, void *base, rma_win **win),
         team, bytes, options, base, win)
CREATION(win_create, (rma_team *team, void *base, int64_t bytes, OPTIONS, rma_win **win),
         team, base, bytes, options, win)
CREATION(win_create_dynamic, (rma_team *team, OPTIONS, rma_win **win), team, options, win)
// clang-format on

static rma_status checked_win_stream(rma_win *win, rma_win **stream)
{
    TRY(rma_win_stream(win, stream));
    if (session_passes()) return RMA_OK;
    IN_SESSION;
    session_add(*stream, session_find(win)->window);
    return RMA_OK;
}

/* Memory */

static rma_status checked_win_attach(rma_win *win, void *base, int64_t bytes)
{
    checked_handle *handle = session_checked(win);
    TRY(rma_win_attach(win, base, bytes));
    if (!handle) return RMA_OK;
    IN_SESSION;
    expose(handle->window, base, bytes);
    return RMA_OK;
}

static rma_status checked_win_detach(rma_win *win, const void *base)
{
    checked_handle *handle = session_checked(win);
    TRY(rma_win_detach(win, base));
    if (handle && base) exposed_remove(&handle->window->memory, base);
    return RMA_OK;
}

static rma_status checked_mem_free(rma_context *context, void *memory)
{
    int64_t bytes = context ? heap_lent_bytes(&context->heap, memory) : 0;
    TRY(rma_mem_free(context, memory));
    exposed_check_free("rma_mem_free", memory, (size_t)bytes);
    return RMA_OK;
}

/* Another rank's stores, and a handler's, would look like those of the part's owner. */
static rma_status unwatch(rma_status status, const rma_win *win, int rank, bool needed)
{
    checked_handle *handle = status == RMA_OK && needed ? session_checked(win) : NULL;
    if (!handle) return status;
    IN_SESSION;
    shadow_unwatch(handle->window, rank);
    return RMA_OK;
}

static rma_status checked_win_pointer(rma_win *win, int rank, void *base)
{
    return unwatch(rma_win_pointer(win, rank, base), win, rank, win && rank != win->group->rank);
}

static rma_status checked_win_set_handler(rma_win *win, int index, rma_handler handler, void *argument)
{
    return unwatch(rma_win_set_handler(win, index, handler, argument), win, win ? win->group->rank : 0, true);
}

/* Ending */

/* With the session. The engine frees the shadow with the context, if it is still there. */
static void forget(checked_window *self)
{
    while (self->handles) session_remove(self->handles);
    exposed_remove(&self->memory, NULL);
    promises_forget(self);
    shadow_forget(self);
    free(self);
}

static void complete_window(const checked_window *self)
{
    IN_SESSION;
    for (checked_handle *each = self->handles; each; each = each->next_of_window)
        pending_complete(each, -1, true);
}

static void complete_context(const rma_context *context)
{
    IN_SESSION;
    for (checked_handle *each = session_handles(); each; each = each->hh.next)
        if (each->win->context == context) pending_complete(each, -1, true);
}

static rma_status checked_win_close(rma_win *win)
{
    checked_handle *handle = session_checked(win);
    if (!handle || win->stream) return rma_win_close(win);
    held_error closed = {0};
    complete_window(handle->window);
    synchronisation_arrive(handle);
    error_hold(&closed, rma_win_close(win));
    if (!win->window->closed) { /* it was refused, so the others have not met this rank */
        handle->window->meetings--;
        return error_resume(&closed);
    }
    synchronisation_depart(handle);
    session_enter();
    rma_win *shadow = shadow_detach(handle->window);
    exposed_remove(&handle->window->memory, NULL);
    session_leave();
    rma_win_free(shadow);
    return substitute_status(handle, error_resume(&closed));
}

static rma_status checked_win_free(rma_win *win)
{
    checked_handle *handle = session_passes() ? NULL : session_find(win);
    if (!handle) return rma_win_free(win);
    held_error first = {0};
    if (!win->stream) error_hold(&first, checked_win_close(win));
    if (!win->stream && !win->window->closed) return error_resume(&first);
    session_enter();
    pending_complete(handle, -1, true);
    error_hold(&first, error_resume(&handle->error));
    if (win->stream)
        session_remove(handle);
    else
        forget(handle->window);
    session_leave();
    error_hold(&first, rma_win_free(win));
    return error_resume(&first);
}

static void detach_all(const rma_context *context)
{
    complete_context(context);
    IN_SESSION;
    for (checked_handle *each = session_handles(); each; each = each->hh.next) {
        if (each->win->context != context) continue;
        shadow_detach(each->window);
        exposed_remove(&each->window->memory, NULL);
    }
}

static rma_status checked_context_close(rma_context *context)
{
    if (context && !session_passes()) detach_all(context);
    return rma_context_close(context);
}

/* Once the context is closed, no handler runs. */
static rma_status checked_context_destroy(rma_context *context)
{
    TRY(checked_context_close(context));
    if (!session_passes()) {
        IN_SESSION;
        checked_handle *each, *next;
        HASH_ITER (hh, session_handles(), each, next)
            if (each->win->context == context && each->win->stream) session_remove(each);
        HASH_ITER (hh, session_handles(), each, next)
            if (each->win->context == context) forget(each->window);
    }
    return rma_context_destroy(context);
}

/* The findings are printed between the two barriers, while rank 0 is still there to ask. */
static rma_status checked_finalize(rma_team *world)
{
    if (!world || session_passes()) return rma_finalize(world);
    held_error met = {0};
    rma_context *context = rma_team_context(world);
    complete_context(context);
    collectives_meet(world);
    detach_all(context);
    error_hold(&met, rma_barrier(world));
    checked_context_destroy(context);
    return error_resume(&met);
}

const substitute lifetime_substitutes[] = {SUBSTITUTE(win_allocate),  SUBSTITUTE(win_allocate_shared),
                                           SUBSTITUTE(win_create),    SUBSTITUTE(win_create_dynamic),
                                           SUBSTITUTE(win_stream),    SUBSTITUTE(win_attach),
                                           SUBSTITUTE(win_detach),    SUBSTITUTE(mem_free),
                                           SUBSTITUTE(win_pointer),   SUBSTITUTE(win_set_handler),
                                           SUBSTITUTE(win_close),     SUBSTITUTE(win_free),
                                           SUBSTITUTE(context_close), SUBSTITUTE(context_destroy),
                                           SUBSTITUTE(finalize),      {0}};
