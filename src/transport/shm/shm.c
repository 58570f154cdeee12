/* The shared-memory transport: messages through rings, between the processes of one node. */
#include "base/error.h"
#include "transport/shm/cma.h"
#include "transport/shm/link.h"

enum {
    POLLS_PER_LOOK = 512, /* a look at the sockets is a system call */
    OVERLAP_BYTES = 1024,
    REFUSALS_PER_PROBE = 16,
};

static void shm_close(transport *self)
{
    links_close((shm_transport *)self);
    free(self);
}

static rma_status shm_transport_open(const transport_host *host, transport **opened)
{
    shm_transport *self = aligned_alloc(_Alignof(shm_transport), sizeof *self);
    if (!self) return FAIL(RMA_ERR_NO_MEMORY, "no memory for the shared-memory transport");
    memset(self, 0, offsetof(shm_transport, stages));
    self->host = host;
    self->transport = (transport){
        .ops = &node_transport_ops,
        .capabilities = CAP_MESSAGES | CAP_MAPPING | (host->settings->cma ? CAP_DIRECT : 0),
        .descriptor = -1,
        .copies_at_once = true,
        .message_max = INBOX_MESSAGE_MAX,
        .address = &self->address,
        .address_bytes = sizeof self->address,
    };
    rma_status status = links_open(self);
    if (status == RMA_OK)
        *opened = &self->transport;
    else
        shm_close(&self->transport);
    return status;
}

static void shm_describe(transport *self, transport_fact_fn fact, void *argument)
{
    char text[24];
    snprintf(text, sizeof text, "%d", INBOX_RINGS >> ((shm_transport *)self)->inbox.head->shift);
    fact(argument, "rings", text);
}

static rma_status shm_connect(transport *self, uint64_t peer, const void *packed, size_t bytes,
                              endpoint **made)
{
    shm_address address;
    shm_link *link;
    if (bytes != sizeof address)
        return FAIL(RMA_ERR_TRANSPORT, "a shared-memory address of %zu bytes", bytes);
    memcpy(&address, packed, sizeof address);
    TRY(link_connect((shm_transport *)self, peer, &address, &link));
    *made = &link->endpoint;
    return RMA_OK;
}

/* A turn lasts from reserve() to commit(). That of a sender which has died meanwhile is taken over. */
static NOINLINE void *reserve_shared(shm_link *link)
{
    const sockets *own = &link_transport(link)->sockets;
    uint64_t holder = atomic_load_explicit(&link->writer.ring->holder, memory_order_relaxed);
    if (holder && holder != own->name && (++link->refusals % REFUSALS_PER_PROBE || sockets_find(own, holder)))
        return NULL;
    if (!ring_take_turn(&link->writer, holder, own->name)) return NULL;
    /* The dead one may not have announced its last message, which could be what fills the ring. */
    if (holder && inbox_announce(link->head, link->seat.number)) link_wake(link);
    void *room = ring_reserve(&link->writer);
    if (!room) ring_end_turn(&link->writer);
    return room;
}

static void *shm_reserve(endpoint *to)
{
    shm_link *link = (shm_link *)to;
    if (UNLIKELY(!link->writer.ring)) return NULL;
    void *room = link->seat.shared ? reserve_shared(link) : ring_reserve(&link->writer);
    shm_transport *self = link_transport(link);
    int stage = __builtin_ctz(~self->stages_taken);
    if (!room || stage == STAGES) return room;
    self->stages_taken |= 1U << stage;
    return link->stage = self->stages[stage];
}

/* Frees the link's stage, and moves a long message from there into the ring. Returns whether the ring's next
 * lines are worth asking for. */
static bool unstage(shm_link *link, size_t bytes)
{
    shm_transport *self = link_transport(link);
    const char *message = link->stage;
    self->stages_taken ^= 1U << (message - self->stages[0]) / INBOX_MESSAGE_MAX;
    link->stage = NULL;
    if (bytes >= STREAM_MIN)
        return !stream_copy(&link->streaming, ring_data(&link->writer), message,
                            (size_t)round_up((int64_t)bytes, CACHE_LINE));
    if (bytes > RING_INLINE) memcpy(ring_data(&link->writer), message, bytes);
    return true;
}

static void shm_commit(endpoint *to, size_t bytes, const void *payload, size_t payload_bytes)
{
    (void)payload, (void)payload_bytes;
    shm_link *link = (shm_link *)to;
    const char *message = link->stage ? link->stage : ring_data(&link->writer);
    bool cached = !link->stage || unstage(link, bytes);
    ring_commit(&link->writer, message, bytes);
    bool asleep = inbox_announce(link->head, link->seat.number);
    if (link->seat.shared) ring_end_turn(&link->writer);
    to->overlap_bytes = asleep ? 0 : OVERLAP_BYTES;
    if (asleep)
        link_wake(link);
    else
        ring_prepare(&link->writer, cached ? bytes : 0);
}

static NOINLINE bool look_at_sockets(shm_transport *self)
{
    self->polls = POLLS_PER_LOOK;
    if (!sockets_have_events(&self->sockets)) return false;
    links_serve(self);
    return true;
}

static bool shm_poll(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    bool worked = UNLIKELY(self->polls-- == 0 || self->asking) && look_at_sockets(self);
    return inbox_poll(&self->inbox) || worked;
}

bool node_seems_quiet(const transport *self)
{
    return inbox_seems_empty(&((const shm_transport *)self)->inbox);
}

static bool shm_arm(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    if (sockets_have_events(&self->sockets)) {
        self->polls = 0;
        return false;
    }
    atomic_store_explicit(&self->inbox.head->asleep, true, memory_order_relaxed);
    full_fence();
    return inbox_seems_empty(&self->inbox);
}

static void shm_disarm(transport *base)
{
    atomic_store_explicit(&((shm_transport *)base)->inbox.head->asleep, false, memory_order_relaxed);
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

static bool shm_flush(endpoint *to, uint64_t *sequence)
{
    (void)to;
    *sequence = 0;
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
