/* Put and get in a peer's private memory by cross-memory attach, where the kernel permits it. */
#include "transport/shm/cma.h"

#include "copy/copy.h"
#include "transport/shm/link.h"

#include <stdlib.h>
#include <sys/uio.h>

/* For less, a message costs about as much as a system call, and a burst of them far less. */
enum { THRESHOLD = 512 };
/* One system call moves less than 2 GiB. */
enum { PIECES_MAX = 16, PIECE_BYTES_MAX = 64 << 20, BOUNCE_BYTES = 96 << 10 };

/* What one system call copies. The kernel uses the instruction that may stall, so a piece on which it would
 * goes through a buffer, at the same place in a cache line as the peer's data. */
typedef struct batch {
    struct iovec local[PIECES_MAX], remote[PIECES_MAX];
    char *own[PIECES_MAX]; /* the caller's memory, which is `local` unless the piece is bounced */
    size_t count, bytes, bounced;
    char *buffer;
} batch;

/* Returns how many of the bytes the new piece has. */
static size_t batch_add(batch *self, char *own, char *remote, size_t bytes, bool put)
{
    char *local = own;
    if (bytes > PIECE_BYTES_MAX) bytes = PIECE_BYTES_MAX;
    if (bytes >= THRESHOLD && copy_would_stall(put ? remote : own, put ? own : remote) &&
        (self->buffer || (self->buffer = malloc(BOUNCE_BYTES + CACHE_LINE)))) {
        if (bytes > BOUNCE_BYTES - self->bounced) bytes = BOUNCE_BYTES - self->bounced;
        local = self->buffer + self->bounced;
        local += ((uintptr_t)remote - (uintptr_t)local) % CACHE_LINE;
        self->bounced = (size_t)(local - self->buffer) + bytes;
        if (put) copy_run(local, own, bytes);
    }
    self->own[self->count] = own;
    self->local[self->count] = (struct iovec){local, bytes};
    self->remote[self->count++] = (struct iovec){remote, bytes};
    self->bytes += bytes;
    return bytes;
}

static bool batch_copy(batch *self, pid_t pid, bool put)
{
    bool good = (put ? process_vm_writev : process_vm_readv)(pid, self->local, self->count, self->remote,
                                                             self->count, 0) == (ssize_t)self->bytes;
    for (size_t i = 0; good && !put && i < self->count; i++)
        if (self->local[i].iov_base != self->own[i])
            copy_run(self->own[i], self->local[i].iov_base, self->local[i].iov_len);
    self->count = self->bytes = self->bounced = 0;
    return good;
}

static bool copy(pid_t pid, const void *base, const transport_block *blocks, size_t count, bool put)
{
    batch next = {0};
    bool good = true;
    for (const transport_block *block = blocks; block < blocks + count; block++)
        for (size_t at = 0; good && at < block->bytes;) {
            at += batch_add(&next, (char *)block->local + at, address_at(base, (int64_t)(block->remote + at)),
                            block->bytes - at, put);
            if (next.count == PIECES_MAX || next.bounced >= BOUNCE_BYTES) good = batch_copy(&next, pid, put);
        }
    if (next.count) good = batch_copy(&next, pid, put);
    free(next.buffer);
    return good;
}

/* Reading the peer's name shows that the kernel permits this, and that the pid means the peer here. */
static cma_state probe(const shm_link *link)
{
    uint64_t name = 0;
    bool works = link_transport(link)->host->settings->cma &&
                 copy(link->address.pid, NULL, &(transport_block){&name, link->head->address, sizeof name}, 1,
                      false) &&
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
    if (link->cma == CMA_WORKS && (link->gone || !copy(link->address.pid, key, blocks, count, put)))
        link->cma = CMA_REFUSED;
    *sequence = 0;
    return link->cma == CMA_WORKS;
}
