/* Sets links up by datagrams, so that a peer's address is all that it takes. A datagram states its
 * sender's queue pair and how far that is connected. Each end repeats its own until its link is up, and
 * answers any from a link that is not, so loss, repeats and both ends starting at once need no care. */
#include "transport/verbs/verbs.h"

enum { WIREUP_KEY = 0x524d41 };
enum { ROOM_NS = SECOND / 1000, AGAIN_MIN_NS = SECOND / 100, AGAIN_MAX_NS = SECOND / 2 };

typedef struct datagram {
    uint64_t from, to;
    verbs_address address;
    uint32_t number;
    uint32_t state; /* a link_state; LINK_LOST when the sender closes */
} datagram;

typedef struct mailbox {
    struct incoming {
        struct ibv_grh header;
        datagram datagram;
    } in[VERBS_WIREUPS];
    datagram out[VERBS_WIREUPS];
} mailbox;

static int await_datagram(verbs_transport *verbs, uint64_t index)
{
    mailbox *box = verbs->mailbox->addr;
    struct ibv_sge room = {(uintptr_t)&box->in[index], sizeof box->in[index], verbs->mailbox->lkey};
    struct ibv_recv_wr request = {
        .wr_id = index * WORK_KINDS + WORK_WIREUP_IN, .sg_list = &room, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    return ibv_post_recv(verbs->wireup_pair, &request, &refused);
}

rma_status wireup_open(verbs_transport *verbs)
{
    struct ibv_qp_init_attr shape = {
        .send_cq = verbs->completions[0],
        .recv_cq = verbs->completions[0],
        .cap = {.max_send_wr = VERBS_WIREUPS,
                .max_recv_wr = VERBS_WIREUPS,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD,
        .sq_sig_all = 1,
    };
    if (!(verbs->mailbox = memory_create(verbs, sizeof(mailbox), 0)) ||
        !(verbs->wireup_pair = ibv_create_qp(verbs->domain, &shape)))
        return device_failure(verbs, "create a datagram queue pair");
    struct ibv_qp_attr setup = {.qp_state = IBV_QPS_INIT,
                                .port_num = verbs->device.port_number,
                                .pkey_index = verbs->device.partition,
                                .qkey = WIREUP_KEY};
    int error = ibv_modify_qp(verbs->wireup_pair, &setup,
                              IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (uint64_t index = 0; index < VERBS_WIREUPS && !error; index++) error = await_datagram(verbs, index);
    setup.qp_state = IBV_QPS_RTR;
    if (!error) error = ibv_modify_qp(verbs->wireup_pair, &setup, IBV_QP_STATE);
    setup.qp_state = IBV_QPS_RTS;
    if (!error) error = ibv_modify_qp(verbs->wireup_pair, &setup, IBV_QP_STATE | IBV_QP_SQ_PSN);
    verbs->address.wireup_pair = verbs->wireup_pair->qp_num;
    errno = error;
    return error ? device_failure(verbs, "listen for datagrams") : RMA_OK;
}

void wireup_send(verbs_link *link)
{
    verbs_transport *verbs = link_owner(link);
    bool full = verbs->wireups_posted - verbs->wireups_retired == VERBS_WIREUPS;
    int64_t now = clock_ns();
    if (link->wireup_at <= now) {
        int64_t pause = full ? ROOM_NS : max64(AGAIN_MIN_NS, min64(link->unanswered, AGAIN_MAX_NS));
        link->wireup_at = now + pause;
        link->unanswered += pause;
    }
    if (full) return;
    datagram *out = &((mailbox *)verbs->mailbox->addr)->out[verbs->wireups_posted % VERBS_WIREUPS];
    *out = (datagram){verbs->host->self, link->peer, verbs->address, link->pair->qp_num, link->state};
    struct ibv_sge content = {(uintptr_t)out, sizeof *out, verbs->mailbox->lkey};
    struct ibv_send_wr request = {
        .wr_id = WORK_WIREUP_OUT,
        .sg_list = &content,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_SOLICITED,
        .wr.ud = {link->route, link->address.wireup_pair, WIREUP_KEY},
    };
    struct ibv_send_wr *refused = NULL;
    verbs->wireups_posted += ibv_post_send(verbs->wireup_pair, &request, &refused) == 0;
}

static void answer(verbs_transport *verbs, const datagram *in)
{
    verbs_link *link = link_by_peer(verbs, in->from);
    if (in->state >= LINK_FAILED) {
        if (link) link_fail(link, "it has closed the connection");
        return;
    }
    /* A peer that gets no link here asks again, and gives up in the end. */
    if (!link && (verbs->muted || link_get(verbs, in->from, &in->address, &link) != RMA_OK)) return;
    if (link->state == LINK_NEW) link_join(link, in->number);
    if (link->state == LINK_LISTENING && in->state != LINK_NEW) link->state = LINK_UP;
    if (in->state != LINK_UP) wireup_send(link);
    if (link->state == LINK_UP) link_advance(link);
    verbs_watch(link);
}

void wireup_completed(verbs_transport *verbs, const struct ibv_wc *done)
{
    if (done->wr_id == WORK_WIREUP_OUT) {
        verbs->wireups_retired++;
        return;
    }
    uint64_t index = done->wr_id / WORK_KINDS;
    const struct incoming *in = &((mailbox *)verbs->mailbox->addr)->in[index];
    if (done->status == IBV_WC_WR_FLUSH_ERR) return;
    if (done->status == IBV_WC_SUCCESS && done->byte_len == sizeof *in &&
        in->datagram.to == verbs->host->self)
        answer(verbs, &in->datagram);
    await_datagram(verbs, index);
}
