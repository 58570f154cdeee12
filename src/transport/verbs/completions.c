/* The completion queues. One serves all links, and grows with them; where the driver cannot enlarge it, or it
 * has reached the device's limit, further links complete their sends in another. */
#include "transport/verbs/verbs.h"

enum { FIRST_ENTRIES = 2047 }; /* drivers add one and round up to a power of two */

static rma_status add_queue(verbs_transport *verbs, int64_t entries)
{
    if (verbs->queues == VERBS_QUEUES)
        return HOST_FAIL(verbs->host, RMA_ERR_LIMIT, "the device's completion queues serve only %zu peers",
                         verbs->links);
    struct ibv_cq *added = ibv_create_cq(
        verbs->device.context, (int)min64(entries, verbs->device.limits.max_cqe), NULL, verbs->channel, 0);
    if (!added) return device_failure(verbs, "create a completion queue");
    verbs->completions[verbs->queues++] = added;
    verbs->promised = 0;
    ibv_req_notify_cq(added, !verbs->watching_sends); /* a thread may be asleep already */
    return RMA_OK;
}

rma_status completions_open(verbs_transport *verbs)
{
    TRY(add_queue(verbs, FIRST_ENTRIES));
    verbs->promised = VERBS_RECEIVES + 2L * VERBS_WIREUPS;
    return RMA_OK;
}

/* A link that fails completes every request, signalled or not, and an overrun would end all links. */
rma_status completions_reserve(verbs_transport *verbs, uint32_t depth)
{
    struct ibv_cq *last = verbs->completions[verbs->queues - 1];
    int64_t needed = verbs->promised + depth, larger = 2 * (int64_t)last->cqe + 1;
    if (needed > last->cqe &&
        (larger > verbs->device.limits.max_cqe || ibv_resize_cq(last, (int)larger) != 0))
        TRY(add_queue(verbs, larger));
    verbs->promised += depth;
    return RMA_OK;
}

bool completions_take(verbs_transport *verbs)
{
    if (verbs->taken) return true;
    for (unsigned left = verbs->queues; left && verbs->taken < VERBS_COMPLETIONS; left--) {
        int count = ibv_poll_cq(verbs->completions[verbs->next_queue], VERBS_COMPLETIONS - verbs->taken,
                                verbs->done + verbs->taken);
        if (++verbs->next_queue == verbs->queues) verbs->next_queue = 0;
        if (UNLIKELY(count < 0)) return false;
        verbs->taken += count;
    }
    return true;
}

void completions_notify(const verbs_transport *verbs)
{
    for (unsigned i = 0; i < verbs->queues; i++)
        ibv_req_notify_cq(verbs->completions[i], !verbs->watching_sends);
}

void completions_close(verbs_transport *verbs)
{
    while (verbs->queues) ibv_destroy_cq(verbs->completions[--verbs->queues]);
}
