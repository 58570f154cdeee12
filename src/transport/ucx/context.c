/* The UCX transport's life, its endpoints and its progress. */
#include "transport/ucx/ucx.h"

#include <sched.h>

enum {
    /* How long a failed endpoint's requests get to come back before lost() is told all the same. */
    PURGE_NS = 1000000000,
    POLLS_PER_CLOCK = 64, /* even a wait that sleeps polls each millisecond */
};

static void await(ucx_transport *ucx, ucs_status_ptr_t request, int64_t deadline)
{
    if (!UCS_PTR_IS_PTR(request)) return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_ns() < deadline)
        if (!ucp_worker_progress(ucx->worker)) sched_yield();
    ucp_request_free(request);
}

static bool ucx_has_unsent(transport *self)
{
    for (const ucx_endpoint *to = ucx_of(self)->endpoints; to; to = to->next)
        if (to->failure == UCS_OK && to->sending) return true;
    return false;
}

static bool ucx_settle(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    UCX_SCOPE(ucx);
    bool first = !ucx->settle_by, settled = true;
    if (first) ucx->settle_by = clock_ns() + MODULE_CLOSE_NS;
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next) {
        if (first && to->failure == UCS_OK && to->sent)
            to->last_flush = ucp_ep_flush_nbx(to->handle, &(ucp_request_param_t){0});
        settled &=
            !UCS_PTR_IS_PTR(to->last_flush) || ucp_request_check_status(to->last_flush) != UCS_INPROGRESS;
    }
    if (ucx->endpoints && !ucp_worker_progress(ucx->worker) && !settled) sched_yield();
    return settled || clock_ns() >= ucx->settle_by;
}

static void ucx_close(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    while (!ucx_settle(self)) continue;
    UCX_SCOPE(ucx);
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                         .flags = UCP_EP_CLOSE_FLAG_FORCE};
    int64_t deadline = clock_ns() + MODULE_CLOSE_NS;
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next) {
        await(ucx, to->first_flush, 0);
        await(ucx, to->last_flush, 0);
        await(ucx, ucp_ep_close_nbx(to->handle, &at_once), deadline);
    }
    if (ucx->address) ucp_worker_release_address(ucx->worker, ucx->address);
    ucx->armed = false;
    if (ucx->worker) ucp_worker_destroy(ucx->worker);
    ucx_gate_remove(ucx);
    if (ucx->context) ucp_cleanup(ucx->context);
    HASH_CLEAR(hh, ucx->by_peer);
    for (ucx_endpoint *next = NULL; ucx->endpoints; ucx->endpoints = next) {
        next = ucx->endpoints->next;
        free(ucx->endpoints->reserved);
        free(ucx->endpoints->transfers);
        free(ucx->endpoints);
    }
    ucx_messages_free(ucx);
    free(ucx);
}

static rma_status ucx_open(const transport_host *host, transport **opened)
{
    ucx_prepare_process();
    ucx_transport *ucx = calloc(1, sizeof *ucx);
    if (!ucx) return HOST_FAIL(host, RMA_ERR_NO_MEMORY, "no memory for the UCX transport");
    ucx->base.ops = &rma_transport_ops;
    ucx->host = ucx->arrivals.host = host;
    ucx_gate_prepare(ucx);
    UCX_SCOPE(ucx);
    rma_status status = ucx_start_apart(ucx, ucx_start);
    ucx_complaint();
    if (status == RMA_OK)
        *opened = &ucx->base;
    else
        ucx_close(&ucx->base);
    return status;
}

static void ucx_describe(transport *self, transport_fact_fn fact, void *argument)
{
    fact(argument, "version", ucp_get_version_string());
    fact(argument, "resources", ucx_of(self)->resources);
}

static void on_failure(void *argument, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    ucx_endpoint_fail(argument, status);
}

static rma_status ucx_connect(transport *self, uint64_t peer, const void *address, size_t bytes,
                              endpoint **made)
{
    (void)bytes;
    ucx_transport *ucx = ucx_of(self);
    ucx_endpoint *to;
    HASH_FIND_WORD(ucx->by_peer, peer, to);
    if (to) {
        *made = &to->base;
        return RMA_OK;
    }
    to = HASH_INSERT(ucx->by_peer, peer, (ucx_endpoint){.base.transport = self, .peer = peer});
    if (!to) return HOST_FAIL(ucx->host, RMA_ERR_NO_MEMORY, "no memory for a UCX endpoint");
    ucp_ep_params_t wanted = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_failure, to},
    };
    UCX_SCOPE(ucx);
    ucx_complaint();
    ucs_status_t status = ucp_ep_create(ucx->worker, &wanted, &to->handle);
    if (status != UCS_OK) {
        HASH_DEL(ucx->by_peer, to);
        free(to);
        return ucx_failure(ucx, "reach a peer", status);
    }
    to->rdma = (self->capabilities & CAP_DIRECT) && ucx_has_rdma_lane(ucx, to->handle);
    to->next = ucx->endpoints;
    ucx->endpoints = to;
    ucx_wake(ucx);
    *made = &to->base;
    return RMA_OK;
}

/* Waits until UCX has let go of the caller's buffers. */
static void report_failures(ucx_transport *ucx)
{
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next) {
        if (to->failure == UCS_OK || to->reported) continue;
        if (to->sending + to->accessing && clock_ns() - to->failed_at < PURGE_NS) continue;
        char reason[MODULE_REASON];
        ucx_explain_loss(to, reason);
        to->reported = true;
        ucx->unreported--;
        ucx->host->lost(ucx->host->argument, to->peer, reason);
    }
}

static bool ucx_poll(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    UCX_SCOPE(ucx);
    if (UNLIKELY(++ucx->polls % POLLS_PER_CLOCK == 0)) ucx_end_silent_connections(ucx);
    ucx->arrivals.open = true;
    ucx->stirred = false;
    bool moved = ucp_worker_progress(ucx->worker) != 0;
    ucx->stirred |= moved;
    ucx->arrivals.open = false;
    if (LIKELY(!ucx->arrivals.held && !ucx->unreported)) return moved;
    reorder_deliver_held(&ucx->arrivals);
    report_failures(ucx);
    return true;
}

static bool ucx_arm(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    UCX_SCOPE(ucx);
    ucx->armed =
        !ucx->stirred && !ucx->arrivals.held && !ucx->unreported && ucp_worker_arm(ucx->worker) == UCS_OK;
    return ucx->armed;
}

static void ucx_disarm(transport *self)
{
    ucx_of(self)->armed = false;
}

const transport_ops rma_transport_ops = {
    .open = ucx_open,
    .guard = ucx_gate_guard,
    .has_unsent = ucx_has_unsent,
    .settle = ucx_settle,
    .close = ucx_close,
    .describe = ucx_describe,
    .connect = ucx_connect,
    .reserve = ucx_reserve,
    .commit = ucx_commit,
    .poll = ucx_poll,
    .arm = ucx_arm,
    .disarm = ucx_disarm,
    .answers = ucx_answers,
    .direct_threshold = ucx_direct_threshold,
    .register_memory = ucx_register_memory,
    .release_memory = ucx_release_memory,
    .import_key = ucx_import_key,
    .release_key = ucx_release_key,
    .transfer = ucx_transfer,
    .atomic = ucx_atomic,
    .flush = ucx_flush,
};
