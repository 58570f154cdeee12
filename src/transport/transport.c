/* Finds each transport: shared memory is built in, and the network ones are modules beside the library. */
#include "transport/transport.h"

#include "base/error.h"
#include "base/fp.h"
#include "runtime/topology.h"
#include "transport/node.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>

static const char *const names[TRANSPORT_KINDS] = {"shm", "ucx", "verbs", "ofi"};

const char *transport_name(transport_kind kind)
{
    return names[kind];
}

rma_route transport_route(transport_kind kind)
{
    static const rma_route routes[TRANSPORT_KINDS] = {RMA_ROUTE_SHM, RMA_ROUTE_UCX, RMA_ROUTE_VERBS,
                                                      RMA_ROUTE_OFI};
    return routes[kind];
}

transport_host transport_host_for(const settings *values, struct heap *memory, uint64_t self, void *argument)
{
    return (transport_host){.settings = values,
                            .heap = memory,
                            .self = self,
                            .argument = argument,
                            .describe_error = error_describe,
                            .device_distances = topology_device_distances,
                            .visit_descriptors = descriptors_visit};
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

static rma_status open_module(transport_kind kind, const transport_host *host, transport **opened)
{
    const transport_ops *ops;
    listeners known;
    transport *self;
    TRY(load_module(kind, &ops));
    listeners_find(&known, NULL, NULL, 0);
    TRY(ops->open(host, &self));
    listeners_find(&self->listening, &known, self->address, self->address_bytes);
    descriptors_close_on_exec(self->descriptor, &self->listening);
    rma_status status = ops->guard ? ops->guard(self) : RMA_OK;
    if (status == RMA_OK)
        *opened = self;
    else
        ops->close(self);
    return status;
}

/* Some of libfabric's providers take these signals as they load, even if another is then used. */
static rma_status open_keeping_signals(transport_kind kind, const transport_host *host, transport **opened)
{
    static const int numbers[] = {SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};
    struct sigaction before[LENGTH(numbers)], after;
    for (size_t i = 0; i < LENGTH(numbers); i++) sigaction(numbers[i], NULL, &before[i]);
    rma_status status = open_module(kind, host, opened);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        if (sigaction(numbers[i], NULL, &after) == 0 && after.sa_handler != before[i].sa_handler)
            sigaction(numbers[i], &before[i], NULL);
    return status;
}

rma_status transport_open(transport_kind kind, const transport_host *host, transport **opened)
{
    FP_SCOPE;
    if (kind == TRANSPORT_NODE) return node_transport_ops.open(host, opened);
    return kind == TRANSPORT_OFI ? open_keeping_signals(kind, host, opened) : open_module(kind, host, opened);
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
