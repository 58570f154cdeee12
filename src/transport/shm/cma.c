/* Put and get in a peer's private memory by cross-memory attach, where the kernel permits it. */
#include "transport/shm/cma.h"

#include "transport/shm/link.h"

#include <sys/uio.h>

/* The ring costs a second copy, but no system call, and its two copies overlap if the target is polling,
 * which wins again once the pipeline is long. A sleeping target would have to wake and give up its core. */
enum { THRESHOLD_ASLEEP = 4 << 10, THRESHOLD_POLLING = 32 << 10, CEILING_POLLING = 256 << 10 };

static bool copy(pid_t pid, const void *base, transport_block block, bool put)
{
    while (block.bytes) {
        struct iovec local = {block.local, block.bytes},
                     remote = {address_at(base, (int64_t)block.remote), block.bytes};
        ssize_t done = (put ? process_vm_writev : process_vm_readv)(pid, &local, 1, &remote, 1, 0);
        if (done <= 0) return false;
        block = (transport_block){(char *)block.local + done, block.remote + (size_t)done,
                                  block.bytes - (size_t)done};
    }
    return true;
}

/* Reading the peer's name shows that the kernel permits this, and that the pid means the peer here. */
static cma_state probe(const shm_link *link)
{
    uint64_t name = 0;
    bool works =
        link_transport(link)->host->settings->cma &&
        copy(link->address.pid, NULL, (transport_block){&name, link->head->address, sizeof name}, false) &&
        name == link->address.name;
    return works ? CMA_WORKS : CMA_REFUSED;
}

size_t cma_threshold(endpoint *to, bool put)
{
    (void)put;
    shm_link *link = (shm_link *)to;
    if (!link->head || link->gone) return SIZE_MAX;
    if (link->cma == CMA_UNTRIED) link->cma = probe(link);
    if (link->cma != CMA_WORKS) return SIZE_MAX;
    bool asleep = atomic_load_explicit(&link->head->asleep, memory_order_relaxed);
    to->direct_ceiling = asleep ? 0 : CEILING_POLLING;
    return asleep ? THRESHOLD_ASLEEP : THRESHOLD_POLLING;
}

bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence)
{
    shm_link *link = (shm_link *)to;
    for (size_t i = 0; i < count && link->cma == CMA_WORKS; i++)
        if (link->gone || !copy(link->address.pid, key, blocks[i], put)) link->cma = CMA_REFUSED;
    *sequence = 0;
    return link->cma == CMA_WORKS;
}
