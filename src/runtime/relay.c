/* The relay, over an abstract socket. Anyone can reach that, so each end checks the other's user. */
#include "runtime/relay.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { TRIES = 100, PAUSE_US = 1000 }; /* for a leader that has the name, but does not listen yet */

static bool is_own_user(int connection)
{
    struct ucred other;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other}) == 0 &&
           other.uid == geteuid();
}

relay relay_join(uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "librma-relay-%016" PRIx64, name);
    int own = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own < 0) return (relay){-1, false};
    if (bind(own, (struct sockaddr *)&address, sizeof address) == 0 && listen(own, SOMAXCONN) == 0)
        return (relay){own, true};
    for (int tries = 0; connect(own, (struct sockaddr *)&address, sizeof address); usleep(PAUSE_US))
        if (errno != ECONNREFUSED || ++tries == TRIES) break;
    if (is_own_user(own) && fcntl(own, F_SETFL, 0) == 0) return (relay){own, false};
    close(own);
    return (relay){-1, false};
}

static bool move_all(int connection, char *data, size_t bytes, bool sending)
{
    for (ssize_t moved; bytes; data += moved, bytes -= (size_t)moved) {
        moved = TEMP_FAILURE_RETRY(sending ? send(connection, data, bytes, MSG_NOSIGNAL)
                                           : recv(connection, data, bytes, 0));
        if (moved <= 0) return false;
    }
    return true;
}

bool relay_receive(const relay *self, void *data, size_t bytes)
{
    return self->socket >= 0 && !self->leads && move_all(self->socket, data, bytes, false);
}

void relay_leave(const relay *self, int followers, const void *data, size_t bytes)
{
    for (int left = self->leads && data ? followers : 0; left > 0; left--) {
        int follower = accept4(self->socket, NULL, NULL, SOCK_CLOEXEC);
        if (follower < 0) break;
        if (is_own_user(follower)) move_all(follower, (char *)data, bytes, true);
        close(follower);
    }
    if (self->socket >= 0) close(self->socket);
}
