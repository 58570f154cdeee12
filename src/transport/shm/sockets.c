/* Notes between the workers of a node, by datagram. */
#include "transport/shm/sockets.h"

#include "base/error.h"

#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_TYPE = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
    NOTE_BYTES = offsetof(note, pid),
    STRANGERS_PER_CALL = 64, /* their notes must not keep a poll from returning */
};

typedef union attachments {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
} attachments;

/* An abstract name, which leaves no file. */
static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "librma-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool watch(const sockets *self, int descriptor)
{
    return epoll_ctl(self->set, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

/* Anyone can reach an abstract socket, so the kernel must say who sent each note. */
static bool listen_on(const sockets *self, int descriptor)
{
    return setsockopt(descriptor, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
           watch(self, descriptor);
}

rma_status sockets_open(sockets *self)
{
    struct sockaddr_un address;
    *self = (sockets){0, -1, -1, -1, -1, {-1, -1}};
    if (getrandom(&self->name, sizeof self->name, 0) < 0 || (self->set = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (self->named = socket(AF_UNIX, SOCKET_TYPE, 0)) < 0 ||
        (self->prober = socket(AF_UNIX, SOCKET_TYPE, 0)) < 0 ||
        (self->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
        bind(self->named, (struct sockaddr *)&address, address_of(self->name |= 1, &address)) ||
        !listen_on(self, self->named) || !watch(self, self->timer))
        return FAIL(RMA_ERR_SYSTEM, "cannot listen for the node's other processes: %m");
    return RMA_OK;
}

void sockets_close(sockets *self)
{
    const int all[] = {self->set,   self->named,      self->prober,
                       self->timer, self->private[0], self -> private[1]};
    for (size_t i = 0; i < LENGTH(all); i++)
        if (all[i] >= 0) close(all[i]);
    *self = (sockets){self->name, -1, -1, -1, -1, {-1, -1}};
}

/* `name` is 0 for a socket that is connected, and `attached` may be -1. */
static int send_note(int through, uint64_t name, note content, int attached)
{
    struct sockaddr_un address;
    attachments control = {.bytes = {0}};
    struct cmsghdr *rights = (struct cmsghdr *)(control.bytes + CMSG_SPACE(sizeof(struct ucred)));
    /* By itself the kernel would name the real user. */
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(struct ucred)), SOL_SOCKET, SCM_CREDENTIALS};
    memcpy(CMSG_DATA(&control.header), &(struct ucred){getpid(), geteuid(), getegid()}, sizeof(struct ucred));
    *rights = (struct cmsghdr){CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &attached, sizeof attached);
    struct msghdr message = {.msg_name = name ? &address : NULL,
                             .msg_namelen = name ? address_of(name, &address) : 0,
                             .msg_iov = &(struct iovec){&content, NOTE_BYTES},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen =
                                 attached < 0 ? CMSG_SPACE(sizeof(struct ucred)) : sizeof control};
    if (sendmsg(through, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return 0;
    if (errno != EINVAL) return errno;
    /* A user namespace may have no number for the user or group, which then cannot be named. */
    message.msg_control = rights;
    message.msg_controllen -= CMSG_SPACE(sizeof(struct ucred));
    return sendmsg(through, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* Unlike a datagram socket, an end of this kind cannot be connected elsewhere by whoever is sent it. */
static int open_private(sockets *self)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair)) return errno;
    int error = listen_on(self, pair[0]) ? 0 : errno;
    for (int end = 0; end < 2; end++) self->private[end] = error ? (close(pair[end]), -1) : pair[end];
    return error;
}

int sockets_send(sockets *self, uint64_t name, note_kind kind)
{
    int error = kind == NOTE_REQUEST && self->private[0] < 0 ? open_private(self) : 0;
    if (error) return error;
    return send_note(self->named, name, (note){.kind = kind, .sender = self->name},
                     kind == NOTE_REQUEST ? self->private[1] : -1);
}

/* A user may have only so many descriptors on their way. */
void sockets_answer(const sockets *self, const note *request, int file)
{
    note answer = {.kind = NOTE_HEAP, .sender = self->name};
    if (send_note(request->descriptor, 0, answer, file)) send_note(request->descriptor, 0, answer, -1);
}

static bool receive_from(int descriptor, note *got)
{
    for (int left = STRANGERS_PER_CALL; left && descriptor >= 0; left--) {
        attachments control;
        struct ucred sender = {.uid = (uid_t)-1};
        struct msghdr message = {.msg_iov = &(struct iovec){got, NOTE_BYTES},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = CMSG_SPACE(sizeof sender) + CMSG_LEN(sizeof(int))};
        ssize_t bytes = recvmsg(descriptor, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (bytes < 0) break;
        got->descriptor = -1;
        for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
            if (part->cmsg_type == SCM_CREDENTIALS) memcpy(&sender, CMSG_DATA(part), sizeof sender);
            if (part->cmsg_type == SCM_RIGHTS) memcpy(&got->descriptor, CMSG_DATA(part), sizeof(int));
        }
        got->pid = sender.pid;
        got->truncated = message.msg_flags & MSG_CTRUNC;
        if (bytes == NOTE_BYTES && sender.uid == geteuid()) return true;
        if (got->descriptor >= 0) close(got->descriptor);
    }
    return false;
}

bool sockets_receive(const sockets *self, note *got)
{
    return receive_from(self->private[0], got) || receive_from(self->named, got);
}

/* Connecting a datagram socket sends nothing, and wakes nobody. */
bool sockets_find(const sockets *self, uint64_t name)
{
    struct sockaddr_un address;
    return connect(self->prober, (struct sockaddr *)&address, address_of(name, &address)) == 0 ||
           errno != ECONNREFUSED;
}

void sockets_set_timer(const sockets *self, int64_t nanoseconds)
{
    timerfd_settime(self->timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

bool sockets_have_events(const sockets *self)
{
    return epoll_wait(self->set, &(struct epoll_event){0}, 1, 0) > 0;
}
