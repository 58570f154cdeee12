/* Finds each transport: shared memory is built in, and the network ones are modules beside the library. */
#include "transport/transport.h"

#include "base/error.h"
#include "transport/shm/shm.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

static const char *const names[TRANSPORT_KINDS] = {"shm", "ucx", "verbs"};

const char *transport_name(transport_kind kind)
{
    return names[kind];
}

static rma_status load_module(transport_kind kind, const transport_ops **ops)
{
    /* The loader expands $ORIGIN to the folder of the calling object, as it was when that was loaded. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "$ORIGIN/rma/transport-%s.so", names[kind]);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *ops = module ? dlsym(module, "rma_transport_ops") : NULL;
    if (!*ops) return FAIL(RMA_ERR_TRANSPORT, "the %s module cannot be loaded: %s", names[kind], dlerror());
    return RMA_OK;
}

rma_status transport_open(transport_kind kind, const transport_host *host, transport **opened)
{
    const transport_ops *ops = &shm_transport_ops;
    if (kind != TRANSPORT_SHM) TRY(load_module(kind, &ops));
    return ops->open(host, opened);
}
