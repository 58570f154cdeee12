/* Ordered messages on UCX's active messages, which promise no order. */
#include "transport/ucx/ucx.h"

#include "base/hash.h"

enum {
    /* Of the buffers that UCX holds for each peer, so that a slow one holds up no other. More would only
     * put data through copies that it could skip by waiting. */
    SENDING_BYTES = 512 << 10,
    SPARES_MAX = 64,
};

/* UCX's own header would cost a copy and would lie behind the data, so the envelope leads the message. */
struct ucx_buffer {
    ucx_buffer *next;
    ucx_endpoint *to;
    envelope envelope;
    char message[];
};

void *ucx_reserve(endpoint *base)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    ucx_transport *ucx = ucx_of(base->transport);
    if (to->sending * ucx->base.message_max >= SENDING_BYTES) return NULL;
    if (!to->reserved && ucx->spare) {
        to->reserved = ucx->spare;
        ucx->spare = ucx->spare->next;
        ucx->spares--;
    }
    if (!to->reserved) to->reserved = malloc(sizeof(ucx_buffer) + ucx->base.message_max);
    return to->reserved ? to->reserved->message : NULL;
}

static void recycle(ucx_transport *ucx, ucx_buffer *buffer)
{
    if (ucx->spares == SPARES_MAX) {
        free(buffer);
        return;
    }
    LL_PREPEND(ucx->spare, buffer);
    ucx->spares++;
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    ucx_buffer *buffer = argument;
    ucx_endpoint *to = buffer->to;
    ucp_request_free(request);
    to->sending--;
    to->wired = true;
    recycle(ucx_of(to->base.transport), buffer);
    if (status != UCS_OK) ucx_endpoint_fail(to, status);
}

/* UCX writes to a socket without a copy only from one block, and puts its header behind that. So the block
 * starts before the payload, and the receiver lays the header over that part. False if it must wait. */
static bool send_in_place(ucx_endpoint *to, const envelope *front, size_t front_bytes, const char *payload,
                          size_t payload_bytes, ucs_status_ptr_t *outcome)
{
    const ucp_request_param_t at_once = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL,
        .flags = UCP_AM_SEND_FLAG_EAGER,
    };
    *outcome = ucp_am_send_nbx(to->handle, MESSAGE_ID, front, front_bytes, payload - front_bytes,
                               front_bytes + payload_bytes, &at_once);
    return UCS_PTR_RAW_STATUS(*outcome) != UCS_ERR_NO_RESOURCE;
}

void ucx_commit(endpoint *base, size_t bytes, const void *payload, size_t payload_bytes)
{
    ucx_endpoint *to = ucx_endpoint_of(base);
    ucx_transport *ucx = ucx_of(base->transport);
    if (UNLIKELY(to->failure != UCS_OK)) return;
    ucx_buffer *buffer = to->reserved;
    to->reserved = NULL;
    buffer->to = to;
    buffer->envelope = (envelope){ucx->host->self, to->sent++};

    ucp_request_param_t how = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .cb.send = on_sent,
        .user_data = buffer,
    };
    size_t front = sizeof(envelope) + bytes;
    ucs_status_ptr_t request = NULL;
    UCX_SCOPE(ucx);
    if (!payload_bytes || !send_in_place(to, &buffer->envelope, front, payload, payload_bytes, &request)) {
        if (payload_bytes) memcpy(buffer->message + bytes, payload, payload_bytes);
        request =
            ucp_am_send_nbx(to->handle, MESSAGE_ID, NULL, 0, &buffer->envelope, front + payload_bytes, &how);
    }
    if (UCS_PTR_IS_PTR(request)) {
        to->sending++;
        ucx_wake(ucx);
        return;
    }
    recycle(ucx, buffer);
    to->wired = true;
    if (UNLIKELY(request)) ucx_endpoint_fail(to, UCS_PTR_STATUS(request));
}

static ucs_status_t on_message(void *argument, const void *header, size_t header_bytes, void *data,
                               size_t bytes, const ucp_am_recv_param_t *how)
{
    ucx_transport *ucx = argument;
    if (UNLIKELY(header_bytes > bytes || (how->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))) return UCS_OK;
    if (header_bytes) memcpy(data, header, header_bytes);
    reorder_take(&ucx->arrivals, data, bytes);
    if (UNLIKELY(ucx->arrivals.held)) ucx_wake(ucx);
    return UCS_OK;
}

ucs_status_t ucx_messages_listen(ucx_transport *ucx)
{
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = MESSAGE_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
        .arg = ucx,
    };
    return ucp_worker_set_am_recv_handler(ucx->worker, &handler);
}

void ucx_messages_free(ucx_transport *ucx)
{
    ucx_buffer *spare, *next;
    LL_FOREACH_SAFE (ucx->spare, spare, next) free(spare);
    reorder_free(&ucx->arrivals);
}
