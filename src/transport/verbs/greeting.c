/* Sets links up by datagrams, so that a peer's address is all that it takes. A greeting states its
 * sender's queue pair and how far that is connected. Each end repeats its own until its link is up, and
 * answers any from a link that is not, so loss, repeats and both ends starting at once need no care. */
#include "transport/verbs/verbs.h"

#include <errno.h>

enum { GREETING_KEY = 0x524d41 };

typedef struct greeting {
    uint64_t from, to;
    verbs_address address;
    uint32_t number;
    uint32_t state; /* a link_state; LINK_LOST when the sender closes */
} greeting;

typedef struct mailbox {
    struct incoming {
        struct ibv_grh header;
        greeting greeting;
    } in[VERBS_GREETINGS];
    greeting out[VERBS_GREETINGS];
} mailbox;

static int await_greeting(verbs_transport *verbs, uint64_t index)
{
    mailbox *box = verbs->mailbox->addr;
    struct ibv_sge room = {(uintptr_t)&box->in[index], sizeof box->in[index], verbs->mailbox->lkey};
    struct ibv_recv_wr request = {
        .wr_id = index * WORK_KINDS + WORK_GREETING_IN, .sg_list = &room, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    return ibv_post_recv(verbs->greeter, &request, &refused);
}

rma_status greeter_open(verbs_transport *verbs)
{
    struct ibv_qp_init_attr shape = {
        .send_cq = verbs->completions[0],
        .recv_cq = verbs->completions[0],
        .cap = {.max_send_wr = VERBS_GREETINGS,
                .max_recv_wr = VERBS_GREETINGS,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD,
        .sq_sig_all = 1,
    };
    if (!(verbs->mailbox = memory_create(verbs, sizeof(mailbox), 0)) ||
        !(verbs->greeter = ibv_create_qp(verbs->domain, &shape)))
        return device_failure(verbs, "create a datagram queue pair");
    struct ibv_qp_attr setup = {.qp_state = IBV_QPS_INIT,
                                .port_num = verbs->device.port_number,
                                .pkey_index = verbs->device.partition,
                                .qkey = GREETING_KEY};
    int error =
        ibv_modify_qp(verbs->greeter, &setup, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (uint64_t index = 0; index < VERBS_GREETINGS && !error; index++) error = await_greeting(verbs, index);
    setup.qp_state = IBV_QPS_RTR;
    if (!error) error = ibv_modify_qp(verbs->greeter, &setup, IBV_QP_STATE);
    setup.qp_state = IBV_QPS_RTS;
    if (!error) error = ibv_modify_qp(verbs->greeter, &setup, IBV_QP_STATE | IBV_QP_SQ_PSN);
    verbs->address.greeter = verbs->greeter->qp_num;
    errno = error;
    return error ? device_failure(verbs, "listen for datagrams") : RMA_OK;
}

void greeting_send(verbs_link *link)
{
    verbs_transport *verbs = link_owner(link);
    if (verbs->greetings_posted - verbs->greetings_retired == VERBS_GREETINGS) return;
    greeting *out = &((mailbox *)verbs->mailbox->addr)->out[verbs->greetings_posted % VERBS_GREETINGS];
    *out = (greeting){verbs->host->self, link->peer, verbs->address, link->pair->qp_num, link->state};
    struct ibv_sge content = {(uintptr_t)out, sizeof *out, verbs->mailbox->lkey};
    struct ibv_send_wr request = {
        .wr_id = WORK_GREETING_OUT,
        .sg_list = &content,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_SOLICITED,
        .wr.ud = {link->route, link->address.greeter, GREETING_KEY},
    };
    struct ibv_send_wr *refused = NULL;
    verbs->greetings_posted += ibv_post_send(verbs->greeter, &request, &refused) == 0;
}

static void answer(verbs_transport *verbs, const greeting *in)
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
    if (in->state != LINK_UP) greeting_send(link);
    if (link->state == LINK_UP) queue_advance(link);
    verbs_watch(link);
}

void greeting_completed(verbs_transport *verbs, const struct ibv_wc *done)
{
    if (done->wr_id == WORK_GREETING_OUT) {
        verbs->greetings_retired++;
        return;
    }
    uint64_t index = done->wr_id / WORK_KINDS;
    const struct incoming *in = &((mailbox *)verbs->mailbox->addr)->in[index];
    if (done->status == IBV_WC_WR_FLUSH_ERR) return;
    if (done->status == IBV_WC_SUCCESS && done->byte_len == sizeof *in &&
        in->greeting.to == verbs->host->self)
        answer(verbs, &in->greeting);
    await_greeting(verbs, index);
}
