/* Put and get in a peer's private memory by cross-memory attach, where the kernel permits it. */
#include "transport/shm/cma.h"

#include "copy/copy.h"
#include "transport/shm/link.h"

#include <stdlib.h>
#include <sys/uio.h>

/* For less, a message costs about as much as a system call, and a burst of them far less. */
enum { THRESHOLD = 512 };
enum { TOGETHER_MAX = 16, BOUNCE_MIN = 8 << 10, BOUNCE_MAX = 96 << 10 };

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

/* The kernel copies with the instruction that may stall. */
static bool needs_bounce(const void *base, transport_block block, bool put)
{
    const void *remote = address_at(base, (int64_t)block.remote);
    return block.bytes >= BOUNCE_MIN &&
           (put ? copy_would_stall(remote, block.local) : copy_would_stall(block.local, remote));
}

/* Through a buffer that starts at the same place in its page as the peer's data. */
static bool copy_bounced(pid_t pid, const void *base, transport_block block, bool put)
{
    char *memory = malloc(BOUNCE_MAX + COPY_PAGE);
    if (!memory) return copy(pid, base, block, put);
    char *buffer = memory + ((uintptr_t)base + block.remote - (uintptr_t)memory) % COPY_PAGE;
    bool good = true;
    for (size_t at = 0; at < block.bytes && good; at += BOUNCE_MAX) {
        size_t bytes = block.bytes - at < BOUNCE_MAX ? block.bytes - at : BOUNCE_MAX;
        if (put) copy_run(buffer, (char *)block.local + at, bytes);
        good = copy(pid, base, (transport_block){buffer, block.remote + at, bytes}, put);
        if (good && !put) copy_run((char *)block.local + at, buffer, bytes);
    }
    free(memory);
    return good;
}

/* Returns how many of the first blocks one system call has copied whole. */
static size_t copy_together(pid_t pid, const void *base, const transport_block *blocks, size_t count,
                            bool put)
{
    struct iovec local[TOGETHER_MAX] = {0}, remote[TOGETHER_MAX] = {0};
    size_t whole = 0, i = 0;
    for (; i < count && i < TOGETHER_MAX && !needs_bounce(base, blocks[i], put); i++) {
        local[i] = (struct iovec){blocks[i].local, blocks[i].bytes};
        remote[i] = (struct iovec){address_at(base, (int64_t)blocks[i].remote), blocks[i].bytes};
    }
    count = i;
    ssize_t done = (put ? process_vm_writev : process_vm_readv)(pid, local, count, remote, count, 0);
    while (whole < count && (done -= (ssize_t)blocks[whole].bytes) >= 0) whole++;
    return whole;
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
    to->peer_polls = !atomic_load_explicit(&link->head->asleep, memory_order_relaxed);
    return THRESHOLD;
}

bool cma_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                  uint64_t *sequence)
{
    shm_link *link = (shm_link *)to;
    size_t first = count > 1 && link->cma == CMA_WORKS && !link->gone
                       ? copy_together(link->address.pid, key, blocks, count, put)
                       : 0;
    for (size_t i = first; i < count && link->cma == CMA_WORKS; i++) {
        bool bounced = needs_bounce(key, blocks[i], put);
        if (link->gone || !(bounced ? copy_bounced : copy)(link->address.pid, key, blocks[i], put))
            link->cma = CMA_REFUSED;
    }
    *sequence = 0;
    return link->cma == CMA_WORKS;
}
