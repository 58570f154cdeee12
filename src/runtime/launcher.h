/* What bootstrap needs of a launcher's protocol. Only abort() may overlap another call. */
#pragma once

#include "base/base.h"

typedef struct launcher {
    const char *variable; /* set in the processes that such a launcher starts */
    rma_status (*join)(int *rank, int *size);
    /* `round` is the same on all ranks and never repeats, since a key can be published only once. */
    rma_status (*allgather)(unsigned round, const void *mine, void *all, size_t bytes);
    rma_status (*abort)(int status);
    /* At exit, after the last bootstrap was closed. A launcher fails a job whose ranks just vanish. */
    void (*leave)(void);
} launcher;

extern const launcher launcher_pmix, launcher_pmi1;

/* Whether PMI_FD names a socket that another process has made. */
bool pmi1_socket_is_live(void);
