/* The shared-memory transport: messages through rings, between the processes of one node. */
#include "base/error.h"
#include "transport/shm/link.h"

enum {
    POLLS_PER_LOOK = 512, /* a look at the sockets is a system call */
    OVERLAP_BYTES = 1024,
    MESSAGES_PER_POLL = 8, /* from one peer, so that none starves the others or delays the replies */
};

static void shm_close(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    if (self->notice) atomic_store(&self->notice->closed, true);
    links_close(self);
    free(self);
}

static rma_status shm_start(shm_transport *self)
{
    void *notice;
    TRY(heap_alloc(self->host->heap, 2 * (int64_t)CACHE_LINE, 2 * (int64_t)CACHE_LINE, true, &notice));
    self->notice = notice;
    self->notice->id = self->host->self;
    self->notice->address = (uintptr_t)&self->notice->id;
    return links_open(self);
}

static rma_status shm_transport_open(const transport_host *host, transport **opened)
{
    shm_transport *self = malloc(sizeof *self);
    if (!self) return FAIL(RMA_ERR_NO_MEMORY, "no memory for the shared-memory transport");
    *self = (shm_transport){.host = host, .listener = -1};
    self->transport = (transport){
        .ops = &node_transport_ops,
        .capabilities = CAP_MESSAGES | CAP_MAPPING | (host->settings->cma ? CAP_DIRECT : 0),
        .descriptor = -1,
        .copies_at_once = true,
        .message_max = RING_MESSAGE_MAX,
        .address = &self->name,
        .address_bytes = sizeof self->name,
    };
    rma_status status = shm_start(self);
    if (status == RMA_OK)
        *opened = &self->transport;
    else
        shm_close(&self->transport);
    return status;
}

static void shm_describe(transport *self, transport_fact_fn fact, void *argument)
{
    (void)self;
    char text[32];
    snprintf(text, sizeof text, "%d", RING_BYTES);
    fact(argument, "ring_bytes", text);
}

static rma_status shm_connect(transport *self, uint64_t peer, const void *address, size_t bytes,
                              endpoint **made)
{
    uint64_t name;
    shm_link *link;
    if (bytes != sizeof name) return FAIL(RMA_ERR_TRANSPORT, "a shared-memory address of %zu bytes", bytes);
    memcpy(&name, address, sizeof name);
    TRY(link_connect((shm_transport *)self, peer, name, &link));
    *made = &link->endpoint;
    return RMA_OK;
}

static void *shm_reserve(endpoint *to)
{
    return ring_reserve(&((shm_link *)to)->writer);
}

static void shm_commit(endpoint *to, size_t bytes, const void *tail, size_t tail_bytes)
{
    (void)tail, (void)tail_bytes;
    shm_link *link = (shm_link *)to;
    ring_commit(&link->writer, bytes);
    /* Pairs with the fence in shm_arm(): the peer sees the message, or we see that it sleeps. */
    full_fence();
    shm_notice *notice = link->notice;
    bool asleep = !notice || (atomic_load_explicit(&notice->asleep, memory_order_relaxed) &&
                              atomic_exchange(&notice->asleep, false));
    to->overlap_bytes = asleep ? 0 : OVERLAP_BYTES;
    if (asleep)
        link_wake(link);
    else
        ring_prepare(&link->writer, bytes);
}

/* Takes one message and returns its size, or 0. */
static ALWAYS_INLINE size_t receive(const shm_transport *self, shm_link *link)
{
    size_t bytes;
    const void *message = ring_peek(&link->reader, &bytes);
    if (!message) return 0;
    self->host->deliver(self->host->argument, message, bytes);
    ring_consume(&link->reader, bytes);
    return bytes ? bytes : 1;
}

static NOINLINE bool look_at_sockets(shm_transport *self)
{
    self->polls = POLLS_PER_LOOK;
    if (!links_serve(self)) return false;
    for (shm_link *link = self->links; link; link = link->hh.next) {
        if (!link->gone || link->reported) continue;
        link->reported = true;
        for (int count = 0; link->reader.ring && count < RING_CELLS && receive(self, link);) count++;
        self->host->lost(self->host->argument, link->id, link_ending(link));
        link_reclaim(link);
    }
    return true;
}

static bool shm_poll(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    bool worked = UNLIKELY(self->polls-- == 0 || self->awaited) && look_at_sockets(self);
    for (shm_link *link = self->readers; link; link = link->next_reader) {
        /* A short message mostly comes alone, and a look at the next cell would take that from its writer. */
        size_t bytes = receive(self, link);
        worked |= bytes != 0;
        for (int count = 1; bytes > RING_INLINE && count < MESSAGES_PER_POLL; count++)
            bytes = receive(self, link);
    }
    return worked;
}

bool node_seems_quiet(const transport *self)
{
    for (const shm_link *link = ((const shm_transport *)self)->readers; link; link = link->next_reader)
        if (!ring_seems_empty(&link->reader)) return false;
    return true;
}

static bool shm_arm(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    if (links_have_events(self)) {
        self->polls = 0;
        return false;
    }
    atomic_store_explicit(&self->notice->asleep, true, memory_order_relaxed);
    full_fence();
    size_t bytes;
    for (shm_link *link = self->readers; link; link = link->next_reader)
        if (ring_peek(&link->reader, &bytes)) return false;
    return true;
}

static void shm_disarm(transport *base)
{
    atomic_store_explicit(&((shm_transport *)base)->notice->asleep, false, memory_order_relaxed);
}

/* Cross-memory attach needs no registration, and is complete on return. A key is the base address. */

static rma_status shm_register(transport *self, void *base, size_t bytes, transport_memory **memory,
                               void *key, size_t *key_bytes)
{
    (void)self, (void)bytes;
    *memory = NULL;
    memcpy(key, &base, *key_bytes = sizeof base);
    return RMA_OK;
}

static void shm_release_memory(transport *self, transport_memory *memory)
{
    (void)self, (void)memory;
}

static rma_status shm_import_key(endpoint *to, const void *packed, size_t bytes, transport_key **key)
{
    (void)to;
    if (bytes != sizeof(void *)) return FAIL(RMA_ERR_TRANSPORT, "a key of %zu bytes is no address", bytes);
    memcpy(key, packed, bytes);
    return RMA_OK;
}

static void shm_release_key(endpoint *to, transport_key *key)
{
    (void)to, (void)key;
}

static bool shm_flush(endpoint *to, uint64_t *ticket)
{
    (void)to;
    *ticket = 0;
    return true;
}

const transport_ops node_transport_ops = {
    .open = shm_transport_open,
    .close = shm_close,
    .describe = shm_describe,
    .connect = shm_connect,
    .reserve = shm_reserve,
    .commit = shm_commit,
    .poll = shm_poll,
    .arm = shm_arm,
    .disarm = shm_disarm,
    .direct_threshold = cma_threshold,
    .register_memory = shm_register,
    .release_memory = shm_release_memory,
    .import_key = shm_import_key,
    .release_key = shm_release_key,
    .transfer = cma_transfer,
    .flush = shm_flush,
};
