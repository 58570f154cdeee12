/* Holds the program to its assertions. */
#include "check/promises.h"

#include "check/order.h"
#include "check/report.h"
#include "check/session.h"

#include <rma/check.h>

typedef struct promise {
    int64_t rank;
    use how;
    const site *site;
    vclock *start;
    UT_hash_handle hh;
} promise;

static void destroy(promise *gone)
{
    vclock_drop(gone->start);
    free(gone);
}

void promise_open(checked_window *self, use how, int rank)
{
    int64_t key = how == USE_NO_PUT ? PROMISE_OWN_PART : max64(rank, -1);
    promise_close(self, (int)key);
    CHECK_INSERT(
        self->promises, rank,
        (promise){.rank = key, .how = how, .site = site_here(), .start = vclock_retain(order_now())});
}

use promise_close(checked_window *self, int rank)
{
    promise *found;
    HASH_FIND_WORD(self->promises, (int64_t){rank}, found);
    if (!found) return USE_GET;
    use how = found->how;
    blocks where = {(block[]){how == USE_NO_PUT ? (block){0, INT64_MAX} : LOCK_BLOCK}, 1, 1};
    if (how == USE_NO_PUT) rank = self->rank;
    for (int each = rank < 0 ? 0 : rank; each < (rank < 0 ? self->size : rank + 1); each++)
        shadow_note(self, each, (access_note){.done = order_next(), .use = (uint8_t)how}, found->site->text,
                    found->start, &where);
    order_tick();
    HASH_DEL(self->promises, found);
    destroy(found);
    return how;
}

void promises_forget(checked_window *self)
{
    HASH_DESTROY(self->promises, destroy);
}

static void check_complete(const checked_handle *handle)
{
    const site *open = pending_any(handle);
    if (!open) return;
    finding found = {{open->text->id, NULL},
                     "has not been completed before",
                     {site_here()->text->id, NULL},
                     .window = handle->window};
    STATE_LOCKED;
    report_add(
        found,
        ", in window \"%s\": a flush or the end of its epoch is missing, or MPI_MODE_NOPRECEDE is false",
        handle->window->book.name);
}

static void check_no_store(checked_window *self)
{
    order_find_stores(self);
    pthread_mutex_lock(&check_state_lock);
    bool stored = self->book.stored;
    pthread_mutex_unlock(&check_state_lock);
    if (stored)
        report_here(self, false, "follows stores to the rank's own part",
                    ", in window \"%s\": MPI_MODE_NOSTORE is false", self->book.name);
}

void rma_check_promise(rma_win *win, rma_promise promised, int rank, const char *call)
{
    checked_handle *handle = session_checked(win);
    if (!handle || !call || rank >= handle->window->size) return;
    IN_SESSION;
    const char *outer = thread_caller.name;
    thread_caller.name = call;
    switch (promised) {
    case RMA_PROMISE_COMPLETE: check_complete(handle); break;
    case RMA_PROMISE_NO_STORE: check_no_store(handle->window); break;
    case RMA_PROMISE_NO_PUT: promise_open(handle->window, USE_NO_PUT, rank); break;
    case RMA_PROMISE_ATOMIC: shadow_unwatch(handle->window, handle->window->rank); break;
    case RMA_PROMISE_SHARED: promise_open(handle->window, USE_UNTAKEN_SHARED, rank); break;
    case RMA_PROMISE_EXCLUSIVE: promise_open(handle->window, USE_UNTAKEN_EXCLUSIVE, rank); break;
    case RMA_PROMISE_UNLOCKED:
        if (promise_close(handle->window, (int)max64(rank, -1)) == USE_GET) break;
        order_find_stores(handle->window);
        order_forget_stores(handle->window);
        break;
    }
    thread_caller.name = outer;
}
