/* Finds each transport: shared memory is built in, and the network ones are modules beside the library. */
#include "transport/transport.h"

#include "base/error.h"
#include "base/fp.h"
#include "transport/shm/shm.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const names[TRANSPORT_KINDS] = {"shm", "ucx", "verbs"};

const char *transport_name(transport_kind kind)
{
    return names[kind];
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
    const transport_ops *ops = &shm_transport_ops;
    if (kind != TRANSPORT_SHM) TRY(load_module(kind, &ops));
    return ops->open(host, opened);
}
