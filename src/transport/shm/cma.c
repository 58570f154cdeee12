/* Put and get in a peer's private memory by cross-memory attach, where the kernel permits it. */
#include "transport/shm/cma.h"

#include "transport/shm/link.h"

#include <sys/uio.h>

/* Messages cost a second copy, but no system call, and the two copies overlap if the target is polling. Which
 * wins then depends on the two cores and on the kernel, so it is measured. A sleeping target would have to
 * wake and give up its core. */
enum { THRESHOLD_ASLEEP = 4 << 10, THRESHOLD_POLLING = 32 << 10 };

/* The way that is not used seems cheaper and cheaper, so that it is tried again after tens of MiB. One
 * interrupted sample changes little. */
void cma_note_cost(endpoint *to, bool attached, size_t bytes, int64_t nanoseconds)
{
    _Atomic int32_t *costs = ((shm_link *)to)->costs;
    int64_t cost = atomic_load_explicit(&costs[attached], memory_order_relaxed);
    int64_t other = atomic_load_explicit(&costs[!attached], memory_order_relaxed);
    int64_t sample = min64((min64(nanoseconds, INT32_MAX) << 20) / (int64_t)bytes, cost ? 3 * cost : 1 << 20);
    other -= other * min64((int64_t)bytes, 1 << 20) >> 26;
    atomic_store_explicit(&costs[attached], (int32_t)min64(cost ? (3 * cost + sample) / 4 : sample, 1 << 24),
                          memory_order_relaxed);
    atomic_store_explicit(&costs[!attached], (int32_t)other, memory_order_relaxed);
}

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
    shm_link *link = (shm_link *)to;
    if (!link->head || link->gone) return SIZE_MAX;
    if (link->cma == CMA_UNTRIED) link->cma = probe(link);
    if (link->cma != CMA_WORKS) return SIZE_MAX;
    if (!(to->peer_polls = !atomic_load_explicit(&link->head->asleep, memory_order_relaxed)))
        return THRESHOLD_ASLEEP;
    /* Messages must be clearly cheaper, since they take the target's time too. Only puts give samples, so a
     * get, which would never find out that it is wrong, asks for more. */
    int32_t attached = link->costs[true], sent = link->costs[false];
    bool by_message = put ? 3 * attached > 4 * sent : sent && attached > 2 * sent;
    return by_message ? SIZE_MAX - 1 : THRESHOLD_POLLING;
}

bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence)
{
    shm_link *link = (shm_link *)to;
    int64_t began = put && blocks->bytes >= THRESHOLD_POLLING ? clock_ns() : 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count && link->cma == CMA_WORKS; bytes += blocks[i++].bytes)
        if (link->gone || !copy(link->address.pid, key, blocks[i], put)) link->cma = CMA_REFUSED;
    if (began && bytes) cma_note_cost(to, true, bytes << to->assisted, clock_ns() - began);
    *sequence = 0;
    return link->cma == CMA_WORKS;
}
