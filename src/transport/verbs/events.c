/* The adapter's asynchronous events. They are rare, and no loss is reported before a tick, so the ticks read
 * them and they wake nobody. */
#include "transport/verbs/verbs.h"

#include <limits.h>
#include <unistd.h>

/* An event is the cause of any flushed request that has failed the link already. */
static void end_link(verbs_link *link, enum ibv_event_type type)
{
    if (!link || link->state == LINK_LOST) return;
    link_fail(link, "an event");
    snprintf(link->reason, sizeof link->reason, "%s reports: %s",
             ibv_get_device_name(link->pair->context->device), ibv_event_type_str(type));
}

static void take_event(verbs_transport *verbs, const struct ibv_async_event *event)
{
    enum ibv_event_type type = event->event_type;
    switch (type) {
    /* The adapter's retries outlast a short outage, so this ends nothing by itself. */
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
        if (event->element.port_num == verbs->device.port_number)
            verbs->device.down = type == IBV_EVENT_PORT_ERR;
        break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
        if (event->element.qp != verbs->wireup_pair) {
            end_link(link_by_number(verbs, event->element.qp->qp_num), type);
            break;
        }
        /* fall through */
    /* The link to self is among these, and its loss tells the host that this process has failed. */
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_DEVICE_FATAL:
        for (verbs_link *link = verbs->by_peer; link; link = link->by_peer.next) end_link(link, type);
        break;
    default: break;
    }
}

void events_take(verbs_transport *verbs)
{
    struct ibv_async_event event;
    while (ibv_get_async_event(verbs->device.context, &event) == 0) {
        take_event(verbs, &event);
        ibv_ack_async_event(&event);
    }
}

void events_report_loss(const verbs_link *link)
{
    const verbs_transport *verbs = link_owner(link);
    const verbs_device *device = &verbs->device;
    char reason[MODULE_REASON], node[HOST_NAME_MAX + 1] = "";
    if (device->down) {
        gethostname(node, sizeof node); /* since the reason passes from rank to rank */
        snprintf(reason, sizeof reason, "port %d of %s on %s is down", device->port_number,
                 ibv_get_device_name(device->context->device), node);
    }
    verbs->host->lost(verbs->host->argument, link->peer, device->down ? reason : link->reason);
}
