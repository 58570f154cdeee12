/* Ends connections that have fallen silent: TCP's whose link has been cut, and RDMA's whose peer has died.
 *
 * The kernel's keep-alive covers only idle connections; with data in flight it tries for a quarter of an
 * hour. TCP_USER_TIMEOUT would shorten that, but also ends a connection whose receiver is merely stopped
 * and has let its window fill. So this asks the kernel whether the other kernel still answers. */
#include "transport/ucx/ucx.h"

#include <fcntl.h>

enum {
    LOOK_NS = 1000000000,
    WIRE_UP_S = 30, /* the least that it gets, as by UCX's default */
};

static bool is_silent(const struct tcp_info *state, int64_t timeout_s)
{
    /* Before the first answer there is only the count of tries, whose pauses start at a second or double. */
    if (state->tcpi_state == TCP_SYN_SENT)
        return max64(state->tcpi_retransmits, state->tcpi_rto / 1000000 - 1) >= timeout_s;
    return state->tcpi_state == TCP_ESTABLISHED && state->tcpi_last_ack_recv >= timeout_s * 1000 &&
           (state->tcpi_retransmits >= MODULE_PROBES || state->tcpi_probes >= MODULE_PROBES);
}

static void inspect(int descriptor, void *argument)
{
    ucx_transport *ucx = argument;
    struct tcp_info state;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state}) != 0) return;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC); /* or a spawned program would hide this one's death */
    /* UCX has only the connections that it begins probed while they are idle, not those that it accepts. */
    int probed = 1;
    getsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &probed, &(socklen_t){sizeof probed});
    if (state.tcpi_state == TCP_ESTABLISHED && !probed)
        module_keep_alive(descriptor, module_probe_seconds(ucx->host));
    /* UCX then reads the end of the stream, as it does when the peer dies. */
    if (is_silent(&state, ucx->host->settings->timeout) && shutdown(descriptor, SHUT_RDWR) == 0)
        ucx->silenced_at = clock_ns();
}

static void probe(const ucx_endpoint *to)
{
    static const char nothing;
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    ucp_am_send_nbx(to->handle, MESSAGE_ID, NULL, 0, &nothing, sizeof nothing, &at_once);
}

bool ucx_answers(endpoint *base)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    UCX_SCOPE(ucx_of(base->transport));
    if (!to->greeted && to->failure == UCS_OK) {
        to->greeted = true;
        probe(to);
        to->first_flush = ucp_ep_flush_nbx(to->handle, &(ucp_request_param_t){0});
    }
    return to->failure == UCS_OK &&
           (!to->first_flush ||
            (UCS_PTR_IS_PTR(to->first_flush) && ucp_request_check_status(to->first_flush) == UCS_OK));
}

/* UCX's own keep-alive goes by datagram, which only a running process answers, and so is given a day. A
 * message goes by the reliable connection, where the peer's adapter answers. If it finds no room, others are
 * under way and serve as well. Wire-up has only the datagrams. */
static void probe_adapters(ucx_transport *ucx)
{
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next) {
        if (!to->rdma || !to->sent || to->failure != UCS_OK) continue;
        if (to->wired)
            probe(to);
        else if (++to->unanswered > max64(WIRE_UP_S, ucx->host->settings->timeout))
            ucx_endpoint_fail(to, UCS_ERR_ENDPOINT_TIMEOUT);
    }
}

void ucx_end_silent_connections(ucx_transport *ucx)
{
    int64_t now = clock_ns();
    if ((ucx->base.capabilities & CAP_DIRECT) && now >= ucx->probe_at) {
        ucx->probe_at = now + LOOK_NS;
        probe_adapters(ucx);
    }
    if (now < ucx->look_at) return;
    ucx->look_at = now + max64(LOOK_NS / 2, ucx->host->settings->timeout * LOOK_NS / 16);
    ucx->host->visit_descriptors(ucx->base.descriptor, inspect, ucx);
}

void ucx_explain_loss(ucx_endpoint *to, char reason[MODULE_REASON])
{
    to->base.lost = true;
    const ucx_transport *ucx = ucx_of(to->base.transport);
    if (ucx->silenced_at && to->failed_at - ucx->silenced_at < LOOK_NS)
        snprintf(reason, MODULE_REASON, "its link has fallen silent (RMA_TIMEOUT is %lld s)",
                 (long long)ucx->host->settings->timeout);
    else
        snprintf(reason, MODULE_REASON, "its process has ended or its link has broken (UCX: %s)",
                 ucs_status_string(to->failure));
}
