/* Messages with their flow control, and what a link posts next when a completion has made room.
 *
 * A peer gets credit for a fixed number of messages, and each message tells how many its sender has
 * consumed. Many peers at once can still empty the shared receive queue; their adapters then wait and try
 * again. */
#include "transport/verbs/verbs.h"

#include <endian.h>

static int await_message(verbs_transport *verbs, uint64_t index)
{
    const struct ibv_mr *buffers = verbs->receive_buffers;
    struct ibv_sge room = {(uintptr_t)buffers->addr + index * VERBS_BUFFER, VERBS_BUFFER, buffers->lkey};
    struct ibv_recv_wr request = {.wr_id = index * WORK_KINDS + WORK_RECEIVE, .sg_list = &room, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    return ibv_post_srq_recv(verbs->receives, &request, &refused);
}

rma_status receives_open(verbs_transport *verbs)
{
    struct ibv_srq_init_attr shape = {.attr = {.max_wr = verbs->receive_count, .max_sge = 1}};
    if (!(verbs->receive_buffers = memory_create(verbs, (size_t)verbs->receive_count * VERBS_BUFFER, 0)))
        return device_failure(verbs, "register its receive buffers");
    if (!(verbs->receives = ibv_create_srq(verbs->domain, &shape)))
        return device_failure(verbs, "create a shared receive queue");
    for (uint64_t index = 0; index < verbs->receive_count; index++)
        if ((errno = await_message(verbs, index))) return device_failure(verbs, "fill its receive queue");
    return RMA_OK;
}

static bool owes_credit(const verbs_link *link)
{
    return link->consumed - link->granted >= VERBS_CREDITS / 2;
}

void receive_completed(verbs_transport *verbs, const struct ibv_wc *done)
{
    uint64_t index = done->wr_id / WORK_KINDS;
    verbs_link *link = link_by_number(verbs, done->qp_num);
    if (UNLIKELY(!link || link->state == LINK_LOST || done->status != IBV_WC_SUCCESS)) {
        if (link) link_fail(link, "a receive failed: %s", ibv_wc_status_str(done->status));
        await_message(verbs, index);
        return;
    }
    if (UNLIKELY(link->state == LINK_LISTENING)) link->state = LINK_UP; /* it overtook the wire-up */
    link->credited = be32toh(done->imm_data);
    if (done->byte_len) { /* else it only brings credit */
        const char *message = (const char *)verbs->receive_buffers->addr + index * VERBS_BUFFER;
        if (!verbs->muted) verbs->host->deliver(verbs->host->argument, message, done->byte_len);
        link->consumed++;
    }
    await_message(verbs, index);
    if (link->waiting || link->jobs || owes_credit(link)) link_advance(link);
}

void work_completed(verbs_transport *verbs, const struct ibv_wc *done)
{
    verbs_link *link = link_by_number(verbs, done->qp_num);
    if (UNLIKELY(!link || link->state == LINK_LOST)) return;
    if (UNLIKELY(done->status != IBV_WC_SUCCESS)) {
        link_fail(link, "the adapter reports: %s", ibv_wc_status_str(done->status));
        return;
    }
    while (link->retired < done->wr_id / WORK_KINDS) queue_retire(link, true);
    if (link->waiting || link->jobs || owes_credit(link)) link_advance(link);
}

void link_abandon(verbs_link *link)
{
    while (link->retired < link->posted) queue_retire(link, false);
    buffers_give(link_owner(link), link->waiting, &link->message_buffers);
    link->waiting = NULL;
    link->waiting_end = &link->waiting;
    jobs_abandon(link);
}

static struct ibv_send_wr *open_send(verbs_chain *chain, verbs_work **work)
{
    struct ibv_send_wr *request = chain_open(chain, IBV_WR_SEND_WITH_IMM, work);
    chain->link->granted = chain->link->consumed;
    request->send_flags = IBV_SEND_SOLICITED;
    request->imm_data = htobe32(chain->link->granted);
    return request;
}

void link_advance(verbs_link *link)
{
    verbs_transport *verbs = link_owner(link);
    verbs_chain chain;
    verbs_work *work = NULL;
    verbs_buffer *copied = NULL; /* free once posted */
    chain_begin(&chain, link);
    while (link->waiting && link->sent - link->credited < VERBS_CREDITS && queue_has_room(link)) {
        verbs_buffer *message = link->waiting;
        if (!(link->waiting = message->next)) link->waiting_end = &link->waiting;
        struct ibv_send_wr *request = open_send(&chain, &work);
        request->sg_list[request->num_sge++] =
            (struct ibv_sge){(uintptr_t)message->data, message->bytes, message->key};
        if (message->bytes <= link->inline_max) request->send_flags |= IBV_SEND_INLINE;
        verbs_buffer **keeper = request->send_flags & IBV_SEND_INLINE ? &copied : &work->buffers;
        message->next = *keeper;
        *keeper = message;
        link->sent++;
        chain_close(&chain);
    }
    if (owes_credit(link) && queue_has_room(link)) {
        open_send(&chain, &work);
        chain_close(&chain);
    }
    if (link->jobs) jobs_advance(&chain);
    chain_post(&chain);
    buffers_give(verbs, copied, &link->message_buffers);
    if (link->state == LINK_UP && (link->waiting || link->jobs || link->borrowed || owes_credit(link)))
        verbs_watch_sends(link);
}

void *verbs_reserve(endpoint *to)
{
    verbs_link *link = link_of(to);
    if (!link->reserved) link->reserved = buffer_take(link_owner(link), &link->message_buffers);
    if (LIKELY(link->reserved)) return link->reserved->data;
    verbs_watch_sends(link);
    return NULL;
}

void verbs_commit(endpoint *to, size_t bytes, const void *payload, size_t payload_bytes)
{
    (void)payload, (void)payload_bytes;
    verbs_link *link = link_of(to);
    if (UNLIKELY(link->state >= LINK_FAILED || !bytes)) return;
    link->reserved->bytes = (uint32_t)bytes;
    *link->waiting_end = link->reserved;
    link->waiting_end = &link->reserved->next;
    link->reserved = NULL;
    link_advance(link);
}
