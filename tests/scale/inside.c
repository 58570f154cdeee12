/* Reads what the cases on scale cannot learn through the public API. */
#include "inside.h"

#include "channel/receive.h"
#include "protocol/target.h"
#include "transport/shm/link.h"

#include <malloc.h>

int64_t inside_bytes_held(rma_context *context)
{
    struct mallinfo2 facts = mallinfo2();
    heap *shared = &context->heap;
    int64_t bytes = (int64_t)(facts.uordblks + facts.hblkhd);
    worker_lock(context_main(context));
    for (const exposure *each = context->exposures; each; each = each->hh.next)
        bytes += ranges_size(&shared->pooled_space[SEGMENT_COMMON], (intptr_t)each->control);
    worker_unlock(context_main(context));
    return bytes;
}

int64_t inside_queue_bytes(rma_context *context)
{
    const inbox *box = &((shm_transport *)context_main(context)->transports[TRANSPORT_NODE])->inbox;
    const ring_end *last = &box->readers[INBOX_RINGS - 1];
    return (char *)last->ring + ring_size(last->shape) - (char *)box->head;
}

channel_totals inside_channels(rma_context *context)
{
    channel_totals totals = {0};
    worker_lock(context_main(context));
    for (const channel *each = NULL; (each = channel_next(context_main(context), each));) {
        totals.count++;
        totals.request_bytes += (int64_t)channel_written(each);
    }
    worker_unlock(context_main(context));
    return totals;
}

static int64_t delivered;

static void count_and_deliver(void *argument, const void *message, size_t bytes)
{
    delivered++;
    receive_batch(argument, message, bytes);
}

int64_t inside_messages(rma_context *context)
{
    worker_lock(context_main(context));
    context_main(context)->host.deliver = count_and_deliver;
    int64_t count = delivered;
    worker_unlock(context_main(context));
    return count;
}

uint32_t inside_lock_tickets(const rma_win *win)
{
    return atomic_load(&win->window->exposure.control->lock.tickets);
}
