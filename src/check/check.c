/* The checker's seam, and the calls of rma/check.h that need no more than it. */
#include "check/check.h"

#include "check/collectives.h"
#include "check/completion.h"
#include "check/lifetime.h"
#include "check/order.h"
#include "check/report.h"
#include "check/synchronisation.h"
#include "window/route.h"

#include <rma/check.h>
#include <sys/random.h>

rma_status check_start(const settings *values)
{
    if (*values->check_suppress) TRY(report_read_suppressions(values->check_suppress));
    if (getrandom(&check_process, sizeof check_process, 0) < 0)
        return FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    check_process |= 1;
    order_tick();
    route_filter = completion_take_over;
    return RMA_OK;
}

void *check_substitute(const char *name)
{
    const substitute *const tables[] = {completion_substitutes, synchronisation_substitutes,
                                        collectives_substitutes, lifetime_substitutes};
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const substitute *row = tables[i]; row->name; row++)
            if (strcmp(row->name, name) == 0) return (void *)row->function;
    return NULL;
}

bool check_is_live(const rma_win *win)
{
    if (session_passes() || session_find(win)) return true;
    rma_check_report(NULL, true, "uses a window that has been freed");
    return false;
}

void rma_check_poll(void)
{
    session_note_poll();
}

bool check_finish(bool aborted)
{
    if (!rma_check_is_on()) return false;
    if (session_enter_last()) {
        if (!aborted) completion_report_requests();
        report_print(NULL);
    }
    return report_has_faults();
}

bool rma_check_is_on(void)
{
    return route_filter != NULL;
}

static void use_mailbox(const rma_win *win, int rank, uint64_t key,
                        void (*step)(checked_window *, int, uint64_t))
{
    checked_handle *handle = rank < 0 ? NULL : session_checked(win);
    if (!handle) return;
    IN_SESSION;
    step(handle->window, rank, key & INT64_MAX);
}

void rma_check_release(rma_win *win, int rank, uint64_t key)
{
    use_mailbox(win, rank, key, order_release);
}

void rma_check_acquire(rma_win *win, int rank, uint64_t key)
{
    use_mailbox(win, rank, key, order_acquire);
}

void rma_check_report(rma_win *win, bool fault, const char *does)
{
    if (!rma_check_is_on() || !does || session_passes()) return;
    checked_handle *handle = session_find(win);
    IN_SESSION;
    if (handle)
        report_here(handle->window, !fault, does, ", in window \"%s\"", handle->window->book.name);
    else
        report_here(NULL, !fault, does, "%s", "");
}
