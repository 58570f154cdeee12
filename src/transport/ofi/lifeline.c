/* Tells a dead peer from a stopped one on TCP, where the provider only ever says "try again" of both.
 *
 * Beside its messages, each endpoint keeps a connection to the peer on which no byte is sent. The peer's
 * kernel accepts it and answers its keep-alive probes while the process is stopped, and closes it when that
 * ends. */
#include "transport/ofi/ofi.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { EVENTS = 32 };

/* A peer's lifeline, which this end only holds. */
typedef struct ofi_held {
    int socket;
    struct ofi_held *prev, *next;
} ofi_held;

/* An event's word is NULL for the listener, an endpoint, or with this bit one that is held. */
enum { HELD_BIT = 1 };

/* Both families have the port in the same place. */
struct sockaddr_in6 ofi_lifeline_address(const ofi_address *owner)
{
    struct sockaddr_in6 address = {0};
    memcpy(&address, owner->name, owner->name_bytes < sizeof address ? owner->name_bytes : sizeof address);
    address.sin6_port = owner->lifeline_port;
    return address;
}

static int open_socket(const struct sockaddr_in6 *address)
{
    return socket(address->sin6_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool watch(const ofi_transport *ofi, int change, int socket, uint32_t events, uintptr_t word)
{
    return epoll_ctl(ofi->lifelines, change, socket, &(struct epoll_event){events, {.u64 = word}}) == 0;
}

rma_status ofi_lifelines_open(ofi_transport *ofi)
{
    struct sockaddr_in6 address = ofi_lifeline_address(&ofi->address);
    if ((ofi->lifelines = epoll_create1(EPOLL_CLOEXEC)) < 0 || (ofi->listener = open_socket(&address)) < 0 ||
        bind(ofi->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(ofi->listener, SOMAXCONN) != 0 ||
        getsockname(ofi->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        !watch(ofi, EPOLL_CTL_ADD, ofi->listener, EPOLLIN | EPOLLET, 0))
        return ofi_failure(ofi, "listen", -errno);
    ofi->address.lifeline_port = address.sin6_port;
    return RMA_OK;
}

/* A lifeline that was never made may have met a firewall, so the messages' own time-out judges that peer. */
static void end(ofi_endpoint *to, int error)
{
    const ofi_transport *ofi = ofi_of(to->base.transport);
    watch(ofi, EPOLL_CTL_DEL, to->lifeline, 0, 0);
    close(to->lifeline);
    to->lifeline = -1;
    bool ended = !error || error == ECONNRESET;
    if (ended) ofi_endpoint_fail(to, "its process has ended");
    if (to->lifeline_held)
        ofi_endpoint_fail(to, "its link has fallen silent (RMA_TIMEOUT is %" PRId64 " s)",
                          ofi->host->settings->timeout);
    if (error == ECONNREFUSED)
        to->tried_for = max64(to->tried_for, (ofi->host->settings->timeout - 1) * SECOND);
}

void ofi_lifeline_begin(ofi_endpoint *to)
{
    const ofi_transport *ofi = ofi_of(to->base.transport);
    struct sockaddr_in6 address = to->lifeline_address;
    to->lifeline = open_socket(&address);
    if ((to->lifeline_due = to->lifeline < 0)) return;
    module_keep_alive(to->lifeline, module_probe_seconds(ofi->host));
    if ((connect(to->lifeline, (struct sockaddr *)&address, sizeof address) != 0 && errno != EINPROGRESS) ||
        !watch(ofi, EPOLL_CTL_ADD, to->lifeline, EPOLLIN | EPOLLOUT, (uintptr_t)to))
        end(to, errno);
}

static void accept_all(ofi_transport *ofi)
{
    for (ofi_held *held; (held = malloc(sizeof *held));) {
        if ((held->socket = accept4(ofi->listener, NULL, NULL, SOCK_CLOEXEC)) < 0) {
            ofi->callers += errno == EMFILE || errno == ENFILE;
            free(held);
            return;
        }
        module_keep_alive(held->socket, module_probe_seconds(ofi->host));
        watch(ofi, EPOLL_CTL_ADD, held->socket, EPOLLIN, (uintptr_t)held | HELD_BIT);
        DL_APPEND(ofi->held, held);
        ofi->callers++;
    }
}

static void let_go(ofi_transport *ofi, ofi_held *held)
{
    watch(ofi, EPOLL_CTL_DEL, held->socket, 0, 0);
    close(held->socket);
    DL_DELETE(ofi->held, held);
    free(held);
}

void ofi_lifelines_look(ofi_transport *ofi)
{
    struct epoll_event events[EVENTS];
    for (int i = 0, count = epoll_wait(ofi->lifelines, events, EVENTS, 0); i < count; i++) {
        ofi_endpoint *to = events[i].data.ptr;
        int error = 0;
        if (!to) {
            accept_all(ofi);
        } else if (events[i].data.u64 & HELD_BIT) {
            let_go(ofi, (ofi_held *)address_at(to, -HELD_BIT));
        } else if (events[i].events == EPOLLOUT) {
            to->lifeline_held = watch(ofi, EPOLL_CTL_MOD, to->lifeline, EPOLLIN, (uintptr_t)to);
        } else {
            getsockopt(to->lifeline, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
            end(to, error);
        }
    }
}

/* The provider tries for ever to make a connection that it has no descriptor for, and the peer takes this
 * process for a stopped one. So it ends all lifelines, as a death would. */
void ofi_lifelines_judge_shortage(ofi_transport *ofi, int64_t passed)
{
    bool due = ofi->callers > reorder_senders(&ofi->arrivals);
    for (const ofi_endpoint *to = ofi->endpoints; to && !due; to = to->hh.next)
        due = !to->connected && !to->failed_at && to->sending;
    int spare = due && ofi->listener >= 0 ? fcntl(ofi->listener, F_DUPFD_CLOEXEC, 0) : -1;
    ofi->starved_for = due && ofi->listener >= 0 && spare < 0 ? ofi->starved_for + passed : 0;
    if (spare >= 0) close(spare);
    if (ofi->starved_for < SECOND / 2) return;
    const char *reason = "this process has no descriptor left for a connection; raise `ulimit -n`";
    if (!ofi->settle_by) ofi->host->lost(ofi->host->argument, ofi->host->self, reason);
    for (ofi_endpoint *to = ofi->endpoints; to; to = to->hh.next) ofi_endpoint_fail(to, "%s", reason);
    while (ofi->held) let_go(ofi, ofi->held);
    close(ofi->listener);
    ofi->listener = -1;
}

void ofi_lifelines_close(ofi_transport *ofi)
{
    while (ofi->held) let_go(ofi, ofi->held);
    for (const ofi_endpoint *to = ofi->endpoints; to; to = to->hh.next)
        if (to->lifeline >= 0) close(to->lifeline);
    if (ofi->listener >= 0) close(ofi->listener);
    if (ofi->lifelines >= 0) close(ofi->lifelines);
}
