/* Asks a silent peer's kernel what has become of the process. An adapter drops packets for a dead process
 * just as a broken fabric does, and a stopped process answers no wire-up.
 *
 * On RoCE a GID is an IP address, at which each process listens on a TCP port. No byte is ever sent or read.
 *
 *   The connection is         The process
 *   refused                   has ended, if an earlier one got through and so no firewall refuses it
 *   made, and then closed     runs
 *   made, and left open       is stopped
 *   not answered              is unknown */
#include "transport/verbs/verbs.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    PATIENCE_NS = 1500000000, /* a process that runs closes a connection at its next tick */
    ASKING_MAX = 32,          /* each takes a descriptor */
};

typedef enum answer { ANSWER_PENDING, ANSWER_NONE, ANSWER_REFUSED, ANSWER_CLOSED, ANSWER_OPEN } answer;

/* An IPv6 socket takes the mapped IPv4 addresses of GIDs too, but a kernel may lack IPv6. */
typedef union ip_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} ip_address;

static int open_socket(const verbs_transport *verbs, const verbs_address *owner, ip_address *address)
{
    *address = (ip_address){.six = {.sin6_family = AF_INET6,
                                    .sin6_port = owner->liveness_port,
                                    .sin6_scope_id = verbs->device.gid.ndev_ifindex}};
    memcpy(&address->six.sin6_addr, owner->gid, sizeof owner->gid);
    if (IN6_IS_ADDR_V4MAPPED(&address->six.sin6_addr))
        address->four = (struct sockaddr_in){.sin_family = AF_INET,
                                             .sin_port = owner->liveness_port,
                                             .sin_addr = {address->six.sin6_addr.s6_addr32[3]}};
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void liveness_open(verbs_transport *verbs)
{
    ip_address address;
    if (!verbs->address.link_layer || (verbs->listener = open_socket(verbs, &verbs->address, &address)) < 0)
        return;
    if (bind(verbs->listener, &address.any, sizeof address) == 0 && listen(verbs->listener, SOMAXCONN) == 0 &&
        getsockname(verbs->listener, &address.any, &(socklen_t){sizeof address}) == 0) {
        /* It wakes nobody. A forked child closes what it finds in the set. */
        epoll_ctl(verbs->base.descriptor, EPOLL_CTL_ADD, verbs->listener, &(struct epoll_event){0});
        verbs->address.liveness_port = address.four.sin_port; /* both families have it there */
        return;
    }
    close(verbs->listener);
    verbs->listener = -1;
}

void liveness_answer(const verbs_transport *verbs)
{
    for (int left = SOMAXCONN; left && verbs->listener >= 0; left--) {
        int question = accept4(verbs->listener, NULL, NULL, SOCK_CLOEXEC);
        if (question < 0) return;
        close(question);
    }
}

void liveness_forget(verbs_link *link)
{
    if (link->liveness.socket < 0) return;
    close(link->liveness.socket);
    link->liveness.socket = -1;
    link_owner(link)->asking--;
}

static answer conclude(verbs_link *link, int error)
{
    liveness_forget(link);
    if (error == ECONNREFUSED) return ANSWER_REFUSED;
    if (error && error != ECONNRESET) return ANSWER_NONE;
    link->liveness.reachable = true;
    return ANSWER_CLOSED;
}

static answer begin_question(verbs_link *link, int64_t now)
{
    verbs_transport *verbs = link_owner(link);
    verbs_liveness *state = &link->liveness;
    ip_address address;
    if (!link->address.liveness_port || (state->socket = open_socket(verbs, &link->address, &address)) < 0)
        return ANSWER_NONE;
    verbs->asking++;
    state->asked_at = now;
    state->tried = true;
    /* A connection that is left open must not outlast its link by long. */
    module_keep_alive(state->socket, module_probe_seconds(verbs->host));
    if (connect(state->socket, &address.any, sizeof address) == 0 || errno == EINPROGRESS)
        return ANSWER_PENDING;
    return conclude(link, errno);
}

/* Begins a question, or looks at the one under way. */
static answer ask(verbs_link *link, int64_t now)
{
    verbs_liveness *state = &link->liveness;
    if (state->socket < 0) return begin_question(link, now);
    struct pollfd question = {state->socket, POLLIN | POLLOUT, 0};
    poll(&question, 1, 0);
    if (question.revents & ~POLLOUT) {
        int error = 0;
        getsockopt(state->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
        return conclude(link, error);
    }
    state->reachable |= question.revents != 0;
    if (now - state->asked_at < PATIENCE_NS) return ANSWER_PENDING;
    return question.revents ? ANSWER_OPEN : conclude(link, ETIMEDOUT);
}

void liveness_begin(verbs_link *link)
{
    if (link->liveness.socket < 0 && link_owner(link)->asking < ASKING_MAX) begin_question(link, clock_ns());
}

bool liveness_peer_has_ended(verbs_link *link, int64_t now)
{
    verbs_liveness *state = &link->liveness;
    bool silent = link->signalled > link->retired && link->retired == state->retired;
    state->retired = link->retired;
    if (state->socket < 0 &&
        (link_owner(link)->asking >= ASKING_MAX || (state->tried && !(silent && state->reachable))))
        return false;
    answer found = ask(link, now);
    if (!silent && state->reachable) liveness_forget(link);
    return found == ANSWER_REFUSED && state->reachable;
}

bool liveness_excuses_silence(verbs_link *link, int64_t now)
{
    verbs_liveness *state = &link->liveness;
    if (!state->stopped && now - state->asked_at > 2LL * PATIENCE_NS)
        liveness_forget(link); /* its answer is old */
    answer found = ask(link, now);
    bool resumed = found == ANSWER_CLOSED && state->stopped;
    if (resumed) link->unanswered = 0;
    state->stopped = found == ANSWER_OPEN;
    return resumed || found == ANSWER_OPEN || found == ANSWER_PENDING;
}
