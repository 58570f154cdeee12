/* A link's send queue. Requests complete in order, so one that signals retires all before it. */
#include "transport/verbs/verbs.h"

#include <endian.h>

struct ibv_send_wr *chain_open(verbs_chain *chain, enum ibv_wr_opcode opcode, verbs_work **work)
{
    verbs_link *link = chain->link;
    struct ibv_send_wr *request = &chain->requests[chain->count];
    *work = &link->work[link->posted % VERBS_DEPTH];
    **work = (verbs_work){.opcode = opcode};
    request->wr_id = (link->posted + 1) * WORK_KINDS + WORK_LINK;
    request->next = NULL;
    request->sg_list = chain->lists[chain->count];
    request->num_sge = 0;
    request->opcode = opcode;
    request->send_flags = 0;
    return request;
}

void chain_close(verbs_chain *chain)
{
    verbs_link *link = chain->link;
    struct ibv_send_wr *request = &chain->requests[chain->count];
    const verbs_work *work = &link->work[link->posted++ % VERBS_DEPTH];
    if (work->buffers || work->memory || work->sequence || link->posted - link->signalled >= link->depth / 2)
        request->send_flags |= IBV_SEND_SIGNALED;
    if (request->send_flags & IBV_SEND_SIGNALED) link->signalled = link->posted;
    if (chain->count) request[-1].next = request;
    if (++chain->count == VERBS_CHAIN) chain_post(chain);
}

void chain_post(verbs_chain *chain)
{
    struct ibv_send_wr *refused = NULL;
    int error = chain->count ? ibv_post_send(chain->link->pair, chain->requests, &refused) : 0;
    if (UNLIKELY(error)) link_fail(chain->link, "the adapter refused a request: %s", strerror(error));
    chain->count = 0;
}

void queue_retire(verbs_link *link, bool succeeded)
{
    verbs_transport *verbs = link_owner(link);
    const verbs_work *work = &link->work[link->retired++ % VERBS_DEPTH];
    bool atomic = work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    for (const verbs_buffer *buffer = work->buffers; buffer && succeeded; buffer = buffer->next) {
        uint64_t *word = (void *)buffer->data;
        if (atomic && verbs->swapped_atomics) *word = be64toh(*word);
        if (buffer->copy_to) memcpy(buffer->copy_to, buffer->data, buffer->bytes);
    }
    buffers_give(verbs, work->buffers,
                 work->opcode == IBV_WR_SEND_WITH_IMM ? &link->message_buffers : &link->bounce_buffers);
    memory_drop(work->memory);
    if (work->sequence && succeeded) link->base.completed = work->sequence;
}

void queue_ping(verbs_link *link)
{
    if (link->signalled > link->retired || !queue_has_room(link)) return;
    verbs_chain chain;
    verbs_work *work = NULL;
    chain_begin(&chain, link);
    struct ibv_send_wr *request = chain_open(&chain, IBV_WR_RDMA_WRITE, &work);
    request->wr.rdma.remote_addr = link->address.probe.base;
    request->wr.rdma.rkey = (uint32_t)link->address.probe.remote;
    request->send_flags = IBV_SEND_SIGNALED;
    chain_close(&chain);
    chain_post(&chain);
}
