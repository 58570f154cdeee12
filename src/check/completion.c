/* Stands in for the calls that start and complete operations. */
#include "check/completion.h"

#include "check/order.h"
#include "check/report.h"

#include <rma/call.h>

static checked_request *requests;

bool completion_take_over(const target *to, const operation *what, rma_request **request, rma_status *status)
{
    checked_handle *handle = session_checked(to->handle);
    if (!handle) return false;
    session_enter();
    checked_request *made = NULL;
    if (request && !what->notified) {
        made = check_allocate(sizeof *made);
        made->key = made;
        HASH_ADD_WORD(requests, key, made);
        check_got(made->hh.tbl);
    }
    if (request) *request = (rma_request *)made;
    if (what->notifies)
        pending_complete_writes(to->handle->context, handle->window->members[to->region.rank].process);
    pending_start(handle, to, what, made);
    session_leave();
    /* No signal may follow data that the target has refused. */
    *status = what->notified ? substitute_status(handle, RMA_OK) : RMA_OK;
    return true;
}

/* Flushes */

static checked_handle *complete(rma_win *win, int rank, bool remotely)
{
    checked_handle *handle = session_checked(win);
    if (!handle || !handle->has_work) return handle;
    IN_SESSION;
    pending_complete(handle, rank, remotely);
    return handle;
}

/* The engine's own call follows, for its checks and its memory fence. */
#define FLUSHES(one, all, remotely)                                               \
    static rma_status checked_##one(rma_win *win, int rank)                       \
    {                                                                             \
        checked_handle *handle = rank < 0 ? NULL : complete(win, rank, remotely); \
        rma_status status = rma_##one(win, rank);                                 \
        return handle ? substitute_status(handle, status) : status;               \
    }                                                                             \
    static rma_status checked_##all(rma_win *win)                                 \
    {                                                                             \
        checked_handle *handle = complete(win, -1, remotely);                     \
        rma_status status = rma_##all(win);                                       \
        return handle ? substitute_status(handle, status) : status;               \
    }
FLUSHES(flush, flush_all, true)
FLUSHES(flush_local, flush_local_all, false)

static rma_status checked_order(rma_context *context)
{
    if (!session_passes()) {
        IN_SESSION;
        pending_complete_writes(context, 0);
    }
    return rma_order(context);
}

/* A handler may pass on what any caller knew, and what its own rank has written. */
static rma_status checked_call(rma_win *win, int rank, int index, const void *payload, int64_t bytes,
                               const rma_reply *reply, rma_request **request)
{
    checked_handle *handle = rank < 0 ? NULL : complete(win, rank, true);
    if (!handle || rank >= handle->window->size)
        return rma_call(win, rank, index, payload, bytes, reply, request);
    held_error called = {0};
    session_enter();
    order_release(handle->window, rank, key_of(KEY_CALL, 0));
    error_hold(&called, rma_call(win, rank, index, payload, bytes, reply, request));
    order_acquire(handle->window, rank, key_of(KEY_CALL, 0));
    session_leave();
    return error_resume(&called);
}

/* Requests */

/* With the session: NULL for one of the engine's own, as from a remote call. */
static checked_request *find(const rma_request *request)
{
    checked_request *found;
    HASH_FIND_WORD(requests, request, found);
    return found;
}

/* Ends a request, with its operation's local completion or without. False if it is not the checker's. */
static bool end(rma_request *request, held_error *outcome)
{
    if (!request || session_passes()) return false;
    IN_SESSION;
    checked_request *found = find(request);
    if (!found) return false;
    if (outcome) pending_await(found);
    if (outcome) *outcome = found->error;
    pending_disown(found);
    HASH_DEL(requests, found);
    free(found);
    return true;
}

static rma_status checked_request_wait(rma_request **request)
{
    held_error outcome;
    if (!request || !end(*request, &outcome)) return rma_request_wait(request);
    *request = NULL;
    return error_resume(&outcome);
}

/* A test completes the operation, since the program may test until it is. False if it is not the checker's.
 */
static bool make_ready(const rma_request *request)
{
    if (!request || session_passes()) return false;
    IN_SESSION;
    checked_request *found = find(request);
    if (found) pending_await(found);
    return found != NULL;
}

static rma_status checked_request_test(rma_request **request, bool *done)
{
    if (!request || !done || !make_ready(*request)) return rma_request_test(request, done);
    *done = true;
    return checked_request_wait(request);
}

static bool checked_request_is_ready(const rma_request *request)
{
    return make_ready(request) || rma_request_is_ready(request);
}

/* Once the process is ending, one that is left stays. */
static void checked_request_free(rma_request *request)
{
    if (!session_passes() && !end(request, NULL)) rma_request_free(request);
}

void completion_report_requests(void)
{
    STATE_LOCKED;
    for (const checked_request *each = requests; each; each = each->hh.next)
        report_add((finding){.first = {each->site->text->id, NULL},
                             .verb = "has a request that is never completed or freed"},
                   ": a wait is missing");
}

const substitute completion_substitutes[] = {SUBSTITUTE(flush),
                                             SUBSTITUTE(flush_all),
                                             SUBSTITUTE(flush_local),
                                             SUBSTITUTE(flush_local_all),
                                             SUBSTITUTE(order),
                                             SUBSTITUTE(call),
                                             SUBSTITUTE(request_wait),
                                             SUBSTITUTE(request_test),
                                             SUBSTITUTE(request_is_ready),
                                             SUBSTITUTE(request_free),
                                             {0}};
