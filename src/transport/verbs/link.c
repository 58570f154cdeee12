/* The life of a link's queue pair: made, joined to the peer's, failed and destroyed. */
#include "transport/verbs/verbs.h"

#include <stdarg.h>

enum {
    RETRIES_FOR_ROOM = 7, /* without end: a peer with a full receive queue is alive */
    PAUSE_FOR_ROOM = 12,  /* 0.64 ms */
    SEQUENCE_MASK = 0xffffff,
    SHORT_DEPTH = 16,
    SHORT_GATHER = 2,
    SHORT_INLINE = 64,
};

verbs_link *link_by_peer(verbs_transport *verbs, uint64_t peer)
{
    verbs_link *link = NULL;
    HASH_FIND(by_peer, verbs->by_peer, &peer, sizeof peer, link);
    return link;
}

verbs_link *link_by_number(verbs_transport *verbs, uint64_t number)
{
    verbs_link *link = NULL;
    HASH_FIND(by_number, verbs->by_number, &number, sizeof number, link);
    return link;
}

static bool remember(verbs_transport *verbs, verbs_link *link)
{
    HASH_ADD(by_peer, verbs->by_peer, peer, sizeof link->peer, link);
    if (!link->by_peer.tbl) return false;
    HASH_ADD(by_number, verbs->by_number, number, sizeof link->number, link);
    if (link->by_number.tbl) return true;
    HASH_DELETE(by_peer, verbs->by_peer, link);
    return false;
}

/* A full send queue locks about 72 KiB. A rank with thousands of peers keeps few requests on each link. */
static void shape_queue(const verbs_transport *verbs, verbs_link *link)
{
    bool full = verbs->links < VERBS_FULL_LINKS;
    link->depth = (uint32_t)min64(verbs->depth, full ? VERBS_DEPTH : SHORT_DEPTH);
    link->gather = (uint32_t)min64(verbs->gather, full ? VERBS_GATHER : SHORT_GATHER);
    link->inline_max = (uint32_t)min64(verbs->inline_max, full ? VERBS_INLINE : SHORT_INLINE);
}

static struct ibv_qp *create_pair(verbs_transport *verbs, verbs_link *link)
{
    /* No query tells how much a device takes inline, so the first link finds out. */
    for (;; link->inline_max /= 2) {
        struct ibv_qp_init_attr shape = {
            .send_cq = verbs->completions[verbs->queues - 1],
            .recv_cq = verbs->completions[0],
            .srq = verbs->receives,
            .cap = {.max_send_wr = link->depth,
                    .max_send_sge = link->gather,
                    .max_inline_data = link->inline_max},
            .qp_type = IBV_QPT_RC,
        };
        struct ibv_qp *pair = ibv_create_qp(verbs->domain, &shape);
        /* Some drivers, such as Omni-Path's, grant less instead of refusing. */
        if (pair) link->inline_max = (uint32_t)min64(link->inline_max, shape.cap.max_inline_data);
        if (!verbs->links) verbs->inline_max = link->inline_max;
        if (pair || verbs->links || !link->inline_max) return pair;
    }
}

rma_status link_get(verbs_transport *verbs, uint64_t peer, const verbs_address *address, verbs_link **found)
{
    if ((*found = link_by_peer(verbs, peer))) return RMA_OK;
    if (address->link_layer != verbs->address.link_layer)
        return HOST_FAIL(
            verbs->host, RMA_ERR_TRANSPORT,
            "one rank uses InfiniBand and another RoCE: choose alike devices with RMA_VERBS_DEVICE");
    TRY(completions_reserve(verbs, verbs->links < VERBS_FULL_LINKS ? verbs->depth : SHORT_DEPTH));
    verbs_link *link = calloc(1, sizeof *link);
    if (!link) return HOST_FAIL(verbs->host, RMA_ERR_NO_MEMORY, "no memory for a connection");
    link->base.transport = &verbs->base;
    link->peer = peer;
    shape_queue(verbs, link);
    link->address = *address;
    link->liveness.socket = -1;
    link->waiting_end = &link->waiting;
    link->jobs_end = &link->jobs;

    struct ibv_ah_attr path = device_path(&verbs->device, address);
    link->route = ibv_create_ah(verbs->domain, &path);
    if (link->route) link->pair = create_pair(verbs, link);
    if (link->pair) link->number = link->pair->qp_num;
    if (link->pair && remember(verbs, link)) {
        verbs->links++;
        *found = link;
        return RMA_OK;
    }
    rma_status status = device_failure(verbs, link->route ? "create a queue pair" : "find a route to a peer");
    if (link->pair) ibv_destroy_qp(link->pair);
    if (link->route) ibv_destroy_ah(link->route);
    free(link);
    return status;
}

void link_join(verbs_link *link, uint32_t number)
{
    verbs_transport *verbs = link_owner(link);
    const verbs_device *device = &verbs->device;
    bool atomics = device->limits.atomic_cap != IBV_ATOMIC_NONE;
    /* Sequence numbers start from the random ids, so that a former job's packets do not fit. */
    struct ibv_qp_attr setup = {
        .port_num = device->port_number,
        .pkey_index = device->partition,
        .qp_access_flags =
            IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
        .ah_attr = device_path(device, &link->address),
        .path_mtu = (enum ibv_mtu)min64(verbs->address.mtu, link->address.mtu),
        .dest_qp_num = number,
        .rq_psn = link->peer & SEQUENCE_MASK,
        .max_dest_rd_atomic = verbs->address.reads,
        .min_rnr_timer = PAUSE_FOR_ROOM,
        .sq_psn = verbs->host->self & SEQUENCE_MASK,
        .timeout = module_ack_exponent(verbs->host),
        .retry_cnt = MODULE_RETRIES,
        .rnr_retry = RETRIES_FOR_ROOM,
        .max_rd_atomic = (uint8_t)min64(device->limits.max_qp_init_rd_atom, link->address.reads),
    };
    static const struct {
        enum ibv_qp_state state;
        int fields;
    } steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC},
    };
    link->state = LINK_LISTENING;
    for (size_t i = 0; i < LENGTH(steps) && link->state == LINK_LISTENING; i++) {
        setup.qp_state = steps[i].state;
        int error = ibv_modify_qp(link->pair, &setup, IBV_QP_STATE | steps[i].fields);
        if (error) link_fail(link, "the queue pair cannot be connected: %s", strerror(error));
    }
    if (link->state == LINK_LISTENING && link->peer != verbs->host->self) liveness_begin(link);
}

void link_fail(verbs_link *link, const char *format, ...)
{
    if (link->state >= LINK_FAILED) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link->reason, sizeof link->reason, format, arguments);
    va_end(arguments);
    link->state = LINK_FAILED;
    liveness_forget(link);
    /* The pair stays, since completions that name it may still be queued. */
    ibv_modify_qp(link->pair, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    verbs_tick_by(link_owner(link), clock_ns());
}
