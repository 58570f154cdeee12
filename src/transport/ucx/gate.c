/* Keeps strangers from UCX's TCP ports. Whoever connects there can write to any address of the process, by
 * UCX's emulated put, and UCX asks for no key.
 *
 * So the two calls with which its TCP transport opens a connection are sent here. A connection of librma's
 * starts with its worker's id, which only the team's members know, and one that does not is closed before UCX
 * sees it. The connections of a host MPI that uses the same UCX pass unchanged. */
#include "transport/ucx/ucx.h"

#include "base/hash.h"
#include "linker/object.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

/* Of libucs, which installs no header for them. */
ucs_status_t ucs_socket_accept(int listener, struct sockaddr *address, socklen_t *bytes, int *accepted);
ucs_status_t ucs_socket_send(int connection, const void *data, size_t bytes);

#define OPENING_WORD UINT64_C(0xCAFEBABE12345678) /* the first that UCX sends on a connection */

enum {
    DEFER_S = 3600,    /* for which the kernel holds back a connection that has sent nothing */
    PATIENCE_MS = 100, /* with one that it hands over all the same, as it does when its table is full */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ucx_transport *guarded;
static bool installed;

static ucs_status_t send_with_id(int connection, const void *data, size_t bytes)
{
    const ucx_transport *ucx = ucx_calling();
    char packet[256];
    if (!ucx || ucx->host->settings->trust_network || bytes < sizeof(uint64_t) ||
        bytes > sizeof packet - sizeof ucx->host->self ||
        memcmp(data, &(uint64_t){OPENING_WORD}, sizeof(uint64_t)) != 0)
        return ucs_socket_send(connection, data, bytes);
    memcpy(mempcpy(packet, &ucx->host->self, sizeof ucx->host->self), data, bytes);
    return ucs_socket_send(connection, packet, sizeof ucx->host->self + bytes);
}

/* Finds the host of the transport that has this listener, or NULL. False while that cannot be told. */
static bool find_owner(int listener, const transport_host **host)
{
    bool known = true;
    *host = NULL;
    pthread_mutex_lock(&lock);
    for (const ucx_transport *each = guarded; each; each = each->next_guarded) {
        known &= !each->opening;
        for (int i = 0; !each->opening && i < each->base.listening.count; i++)
            if (each->base.listening.descriptors[i] == listener) *host = each->host;
    }
    pthread_mutex_unlock(&lock);
    return known || *host;
}

/* On UCX's own thread, which the destruction of the listener's worker waits for. */
static ucs_status_t accept_known(int listener, struct sockaddr *address, socklen_t *bytes, int *accepted)
{
    const transport_host *host;
    if (!find_owner(listener, &host)) return UCS_ERR_NO_PROGRESS;
    ucs_status_t status = ucs_socket_accept(listener, address, bytes, accepted);
    if (status != UCS_OK || !host) return status;
    uint64_t id;
    poll(&(struct pollfd){*accepted, POLLIN, 0}, 1, PATIENCE_MS);
    if (recv(*accepted, &id, sizeof id, MSG_DONTWAIT) == sizeof id && host->knows(host->argument, id))
        return UCS_OK;
    close(*accepted);
    return UCS_ERR_NO_PROGRESS;
}

static bool install(void)
{
    loaded_object transports;
    return object_at(dlsym(RTLD_NEXT, "uct_iface_open"), &transports) &&
           object_redirect(&transports, "ucs_socket_send", (void (*)(void))send_with_id) &&
           object_redirect(&transports, "ucs_socket_accept", (void (*)(void))accept_known);
}

void ucx_gate_prepare(ucx_transport *ucx)
{
    if (ucx->host->settings->trust_network) return;
    pthread_mutex_lock(&lock);
    installed = installed || install();
    ucx->opening = true;
    LL_PREPEND2(guarded, ucx, next_guarded);
    pthread_mutex_unlock(&lock);
}

rma_status ucx_gate_guard(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    if (!ucx->opening) return RMA_OK;
    for (int i = 0; i < self->listening.count; i++)
        setsockopt(self->listening.descriptors[i], IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){DEFER_S},
                   sizeof(int));
    pthread_mutex_lock(&lock);
    bool safe = !strstr(ucx->resources, "tcp/") ||
                (installed && self->listening.count > 0 && self->listening.count < LISTENERS_MAX);
    ucx->opening = !safe;
    pthread_mutex_unlock(&lock);
    return safe ? RMA_OK
                : HOST_FAIL(
                      ucx->host, RMA_ERR_TRANSPORT,
                      "UCX's TCP ports cannot be closed to strangers, which needs /proc and UCX as shared "
                      "libraries; use RMA_TRANSPORT=ofi, or RMA_TRUST_NETWORK=on");
}

void ucx_gate_remove(ucx_transport *ucx)
{
    if (ucx->host->settings->trust_network) return;
    pthread_mutex_lock(&lock);
    LL_DELETE2(guarded, ucx, next_guarded);
    pthread_mutex_unlock(&lock);
}
