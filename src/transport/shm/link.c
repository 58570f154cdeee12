/* The sockets between the processes of a node: greetings, wake-ups and departures. */
#include "transport/shm/link.h"

#include "base/error.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC, EVENTS = 32 };

/* Sent with the descriptor of the sender's heap. */
typedef struct greeting {
    uint64_t id, name;
    int64_t notice, ring; /* offsets in the heap */
} greeting;

typedef union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_message;

/* An abstract name, which leaves no file. */
static socklen_t socket_address(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "librma-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Anyone can reach an abstract socket, and only this user may have the heap. */
static bool is_own_user(int descriptor, pid_t *pid)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &length)) return false;
    *pid = peer.pid;
    if (peer.uid == geteuid()) return true;
    errno = EPERM;
    return false;
}

static bool watch(const shm_transport *self, int descriptor, shm_socket *socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = socket};
    return epoll_ctl(self->transport.descriptor, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* Takes the descriptor, also on failure. */
static shm_socket *socket_add(shm_transport *self, int descriptor, shm_link *link)
{
    shm_socket *socket = calloc(1, sizeof *socket);
    if (!socket || !watch(self, descriptor, socket)) {
        free(socket);
        close(descriptor);
        return NULL;
    }
    socket->descriptor = descriptor;
    socket->link = link;
    DL_APPEND(self->sockets, socket);
    return socket;
}

static void socket_remove(shm_transport *self, shm_socket *socket)
{
    if (socket->link && socket->link->out == socket) socket->link->out = NULL;
    /* Closing alone would leave it watched while a forked child holds a copy. */
    epoll_ctl(self->transport.descriptor, EPOLL_CTL_DEL, socket->descriptor, NULL);
    close(socket->descriptor);
    DL_DELETE(self->sockets, socket);
    free(socket);
}

rma_status links_open(shm_transport *self)
{
    struct sockaddr_un address;
    self->transport.descriptor = epoll_create1(EPOLL_CLOEXEC);
    self->listener = socket(AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);
    if (self->transport.descriptor < 0 || self->listener < 0 ||
        getrandom(&self->name, sizeof self->name, 0) < 0 ||
        bind(self->listener, (struct sockaddr *)&address, socket_address(self->name, &address)) ||
        listen(self->listener, SOMAXCONN) || !watch(self, self->listener, NULL))
        return FAIL(RMA_ERR_SYSTEM, "cannot listen for the node's other processes: %m");
    return RMA_OK;
}

void links_close(shm_transport *self)
{
    shm_socket *socket, *next_socket;
    DL_FOREACH_SAFE (self->sockets, socket, next_socket) socket_remove(self, socket);
    shm_link *link = self->links;
    HASH_CLEAR(hh, self->links);
    for (shm_link *next; link; link = next) {
        next = link->hh.next;
        link_unmap_all(link);
        if (link->file >= 0) close(link->file);
        free(link);
    }
    if (self->listener >= 0) close(self->listener);
    if (self->transport.descriptor >= 0) close(self->transport.descriptor);
}

void node_forsake(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    for (shm_socket *socket = self->sockets; socket; socket = socket->next) close(socket->descriptor);
    for (shm_link *link = self->links; link; link = link->hh.next) {
        if (link->file >= 0) close(link->file);
        link->file = -1;
        link->out = NULL;
    }
    if (self->listener >= 0) close(self->listener);
    close(base->descriptor);
    self->listener = base->descriptor = -1;
    self->readers = NULL;
}

bool node_reaches(uint64_t address)
{
    struct sockaddr_un name;
    int descriptor = socket(AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);
    if (descriptor < 0) return false;
    bool listens =
        connect(descriptor, (struct sockaddr *)&name, socket_address(address, &name)) == 0 || errno == EAGAIN;
    close(descriptor);
    return listens;
}

static bool greeting_send(shm_transport *self, int descriptor, const ring *outgoing)
{
    greeting hello = {self->host->self, self->name, heap_offset(self->host->heap, self->notice),
                      heap_offset(self->host->heap, outgoing)};
    descriptor_message control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &self->host->heap->segments.file, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return sendmsg(descriptor, &message, MSG_NOSIGNAL) == sizeof hello;
}

static rma_status link_greet(shm_transport *self, shm_link *link, uint64_t name)
{
    struct sockaddr_un address;
    int descriptor = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (descriptor < 0) return FAIL(RMA_ERR_SYSTEM, "cannot open a socket to a process on this node: %m");
    /* Watched before the greeting, since the peer takes a hang-up after that for a death. */
    if (!(link->out = socket_add(self, descriptor, link)))
        return FAIL(RMA_ERR_SYSTEM, "cannot watch a socket: %m");
    if (connect(descriptor, (struct sockaddr *)&address, socket_address(name, &address)) == 0 &&
        is_own_user(descriptor, &link->pid) && greeting_send(self, descriptor, link->writer.ring))
        return RMA_OK;
    bool ended = errno == ECONNREFUSED || errno == ECONNRESET || errno == EPIPE;
    error_describe("cannot reach a process on this node: %s",
                   ended ? "it has ended or has no descriptors left" : strerror(errno));
    socket_remove(self, link->out);
    return ended ? RMA_ERR_PEER : RMA_ERR_SYSTEM;
}

static rma_status link_find(shm_transport *self, uint64_t id, shm_link **found)
{
    HASH_FIND_WORD(self->links, id, *found);
    if (*found) return RMA_OK;
    void *outgoing;
    TRY(heap_alloc(self->host->heap, sizeof(ring), _Alignof(ring), false, &outgoing));
    memset(outgoing, 0, offsetof(ring, data));
    shm_link link = {.endpoint.transport = &self->transport, .writer.ring = outgoing, .id = id, .file = -1};
    if ((*found = HASH_INSERT(self->links, id, link))) return RMA_OK;
    heap_free(self->host->heap, outgoing);
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a link");
}

rma_status link_connect(shm_transport *self, uint64_t id, uint64_t name, shm_link **link)
{
    TRY(link_find(self, id, link));
    if ((*link)->out || (*link)->reader.ring) return RMA_OK;
    TRY(link_greet(self, *link, name));
    self->awaited++;
    return RMA_OK;
}

void link_wake(const shm_link *link)
{
    /* A full socket holds wake-ups enough, and a broken one is noticed by its hang-up. */
    if (link->out) send(link->out->descriptor, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void link_reclaim(shm_link *link)
{
    link_reclaim_mappings(link);
    /* A peer that lives, and only failed to take one socket, must see the other end too. */
    for (const shm_socket *socket = link_transport(link)->sockets; socket; socket = socket->next)
        if (socket->link == link) shutdown(socket->descriptor, SHUT_RDWR);
    if (link->file >= 0) close(link->file);
    link->file = -1;
    heap_drop_pages(link->writer.ring->data, sizeof link->writer.ring->data);
}

const char *link_ending(const shm_link *link)
{
    if (!link->notice) return "its process has ended, or lacks the descriptors or memory to answer";
    return atomic_load(&link->notice->closed) ? NULL : "its process has ended";
}

/* A peer that this process fails to take in will count it as dead, so it must count itself so too. */
static bool taken_in(const shm_transport *self, rma_status status)
{
    if (status != RMA_OK && status != RMA_ERR_PEER)
        self->host->lost(self->host->argument, self->host->self, rma_last_error());
    return status == RMA_OK;
}

/* Takes the descriptor of the peer's heap. */
static bool link_accept(shm_transport *self, shm_socket *socket, const greeting *hello, int file)
{
    shm_link *link;
    if (!taken_in(self, link_find(self, hello->id, &link)) || link->file >= 0) {
        close(file);
        return false;
    }
    link->file = file;
    socket->link = link;
    heap_place notice = heap_pooled_place(hello->notice), incoming = heap_pooled_place(hello->ring);
    void *notice_address, *ring_address;
    if (!taken_in(self, node_map(&link->endpoint, &notice, &notice_address)) ||
        !taken_in(self, node_map(&link->endpoint, &incoming, &ring_address)))
        return false;
    link->notice = notice_address;
    link->reader.ring = ring_address;
    link->next_reader = self->readers;
    self->readers = link;
    if (link->gone) return true;
    if (!link->out) return taken_in(self, link_greet(self, link, hello->name));
    self->awaited--;
    return true;
}

/* Reads all that has come. False if the socket is of no more use. */
static bool socket_read(shm_transport *self, shm_socket *socket)
{
    for (;;) {
        greeting hello;
        descriptor_message control;
        struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        ssize_t bytes = recvmsg(socket->descriptor, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (bytes <= 0) return bytes < 0 && errno == EAGAIN;
        if (socket->link) continue;
        if (message.msg_flags & MSG_CTRUNC && !message.msg_controllen)
            return taken_in(self, FAIL(RMA_ERR_SYSTEM, "no descriptor for a peer's memory; raise ulimit -n"));
        int file;
        if (bytes != sizeof hello || message.msg_controllen < CMSG_LEN(sizeof file)) return false;
        memcpy(&file, CMSG_DATA(&control.header), sizeof file);
        if (!link_accept(self, socket, &hello, file)) return false;
    }
}

static void socket_serve(shm_transport *self, shm_socket *socket)
{
    if (socket_read(self, socket)) return;
    shm_link *link = socket->link;
    if (link && !link->gone) {
        self->awaited -= link->out && !link->reader.ring;
        link->gone = true;
    }
    socket_remove(self, socket);
}

static void accept_all(shm_transport *self)
{
    pid_t pid;
    for (int descriptor; (descriptor = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (!is_own_user(descriptor, &pid))
            close(descriptor);
        else if (!socket_add(self, descriptor, NULL))
            taken_in(self, FAIL(RMA_ERR_SYSTEM, "cannot watch a socket: %m"));
    }
    /* The kernel looks for a descriptor before it looks for a caller. */
    if ((errno == EMFILE || errno == ENFILE) && poll(&(struct pollfd){self->listener, POLLIN, 0}, 1, 0) > 0) {
        taken_in(self, FAIL(RMA_ERR_SYSTEM, "no descriptor for a peer's call; raise ulimit -n"));
        /* Peers that call would wait for ever. Without a listener they get an error. */
        epoll_ctl(self->transport.descriptor, EPOLL_CTL_DEL, self->listener, NULL);
        close(self->listener);
        self->listener = -1;
    }
}

bool links_have_events(const shm_transport *self)
{
    struct epoll_event event;
    return epoll_wait(self->transport.descriptor, &event, 1, 0) > 0;
}

bool links_serve(shm_transport *self)
{
    /* Until no event is left: a departed peer's greeting must be read before its hang-up is judged. */
    struct epoll_event events[EVENTS];
    bool any = false;
    for (int count; (count = epoll_wait(self->transport.descriptor, events, EVENTS, 0)) > 0; any = true)
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                socket_serve(self, events[i].data.ptr);
            else
                accept_all(self);
        }
    return any;
}

void node_report_deaths(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    struct epoll_event events[EVENTS];
    int count = epoll_wait(base->descriptor, events, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        const shm_socket *socket = events[i].data.ptr;
        const char *reason =
            socket && socket->link && (events[i].events & EPOLLHUP) ? link_ending(socket->link) : NULL;
        if (reason) self->host->lost(self->host->argument, socket->link->id, reason);
    }
}
