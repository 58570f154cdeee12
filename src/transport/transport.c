/* Finds each transport: shared memory is built in, and the network ones are modules beside the library. */
#include "transport/transport.h"

#include "base/error.h"
#include "base/fp.h"
#include "transport/node.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>

static const char *const names[TRANSPORT_KINDS] = {"shm", "ucx", "verbs"};

const char *transport_name(transport_kind kind)
{
    return names[kind];
}

rma_route transport_route(transport_kind kind)
{
    static const rma_route routes[TRANSPORT_KINDS] = {RMA_ROUTE_SHM, RMA_ROUTE_UCX, RMA_ROUTE_VERBS};
    return routes[kind];
}

int transport_networks(const settings *values, transport_kind kinds[TRANSPORT_KINDS])
{
    bool forced = transport_forces_network(values->transport);
    kinds[0] = forced ? (transport_kind)(values->transport - 1) : TRANSPORT_VERBS;
    kinds[1] = TRANSPORT_UCX;
    return forced ? 1 : 2;
}

static char folder[PATH_MAX];

/* At load time, since the loader may name the library relative to a working directory that changes. */
__attribute__((constructor)) static void find_folder(void)
{
    Dl_info library;
    if (dladdr(names, &library) && realpath(library.dli_fname, folder)) *strrchr(folder, '/') = '\0';
}

static rma_status load_module(transport_kind kind, const transport_ops **ops)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/rma/transport-%s.so", folder, names[kind]);
    stack_t signal_stack; /* which loading UCX replaces */
    sigaltstack(NULL, &signal_stack);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    sigaltstack(&signal_stack, NULL);
    *ops = module ? dlsym(module, "rma_transport_ops") : NULL;
    if (!*ops) return FAIL(RMA_ERR_TRANSPORT, "the %s module cannot be loaded: %s", names[kind], dlerror());
    return RMA_OK;
}

rma_status transport_open(transport_kind kind, const transport_host *host, transport **opened)
{
    FP_SCOPE;
    if (kind == TRANSPORT_NODE) return node_transport_ops.open(host, opened);
    const transport_ops *ops;
    listeners known;
    TRY(load_module(kind, &ops));
    listeners_find(&known, NULL, NULL, 0);
    TRY(ops->open(host, opened));
    transport *self = *opened;
    listeners_find(&self->listening, &known, self->address, self->address_bytes);
    descriptors_close_on_exec(self->descriptor, &self->listening);
    return RMA_OK;
}

rma_status transport_connect(transport *self, uint64_t peer, const void *address, size_t bytes,
                             endpoint **made)
{
    TRY(self->ops->connect(self, peer, address, bytes, made));
    transport_note_connection(self);
    return RMA_OK;
}

/* A library that listens opens and accepts sockets too. A walk visits every socket, so after the first few
 * the walks thin out as the connections grow. */
void transport_note_connection(transport *self)
{
    if (!self->listening.count || ++self->connections < self->next_walk) return;
    self->next_walk = self->connections + self->connections / 32;
    descriptors_close_on_exec(self->descriptor, &self->listening);
}

void transport_forsake(transport *self)
{
    if (self->capabilities & CAP_MAPPING)
        node_forsake(self);
    else
        descriptors_let_go(self->descriptor, &self->listening);
}
