/* Reads what the cases on scale cannot learn through the public API. */
#include "inside.h"

#include "window/window.h"

#include <malloc.h>

int64_t inside_bytes_held(rma_context *context)
{
    struct mallinfo2 facts = mallinfo2();
    heap *shared = context_heap(context);
    int64_t bytes = (int64_t)(facts.uordblks + facts.hblkhd);
    context_lock(context);
    for (const window *each = context->windows ? context->windows->by_id : NULL; each; each = each->hh.next)
        bytes += ranges_size(&shared->pooled_space[SEGMENT_COMMON], (intptr_t)each->control);
    context_unlock(context);
    return bytes;
}

channel_totals inside_channels(rma_context *context)
{
    channel_totals totals = {0};
    context_lock(context);
    for (const channel *each = context->channels; each; each = each->next) {
        totals.count++;
        totals.request_bytes += (int64_t)each->written;
    }
    context_unlock(context);
    return totals;
}

static int64_t delivered;

static void count_and_deliver(void *argument, const void *message, size_t bytes)
{
    delivered++;
    channel_deliver(argument, message, bytes);
}

int64_t inside_messages(rma_context *context)
{
    context_lock(context);
    context->host.deliver = count_and_deliver;
    int64_t count = delivered;
    context_unlock(context);
    return count;
}

uint32_t inside_lock_tickets(const rma_win *win)
{
    return atomic_load(&win->window->control->lock.tickets);
}
