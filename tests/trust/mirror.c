/* The mock network, and the guarded memory of the context that it serves. */
#include "mirror.h"

#include "require.h"

#include <sanitizer/asan_interface.h>

enum { GUARD = 64, GUARD_BYTE = 0xa5, GUARDS_MAX = 16, DIRECT_MIN = 512 };

mirror_state mirror;

typedef struct echo {
    struct echo *prev, *next;
    size_t bytes;
    char batch[];
} echo;

static struct {
    transport transport;
    endpoint endpoint;
    const transport_host *host;
    char *reserved;
    echo *echoes;
} network;

/* At a fixed address, so that a saved input finds the regions again. */
static struct {
    _Alignas(GUARD) char created[GUARD + MIRROR_LARGE + GUARD];
    char touching[GUARD + 2 * MIRROR_PART + GUARD], apart[GUARD + MIRROR_PART + GUARD];
    char result[GUARD + MIRROR_PART + GUARD], foreign[MIRROR_PART];
} arena;

static struct guarded {
    char *start;
    size_t bytes;
} guards[GUARDS_MAX];
static int guard_count;
static bool region_detached;

/* AddressSanitizer reports a load from these bytes too. */
static void guard_raise(char *start, size_t bytes)
{
    REQUIRE(guard_count < GUARDS_MAX);
    guards[guard_count++] = (struct guarded){memset(start, GUARD_BYTE, bytes), bytes};
    ASAN_POISON_MEMORY_REGION(start, bytes);
}

static void guard_lift(void)
{
    struct guarded last = guards[--guard_count];
    ASAN_UNPOISON_MEMORY_REGION(last.start, last.bytes);
    REQUIRE(last.start[0] == (char)GUARD_BYTE && memcmp(last.start, last.start + 1, last.bytes - 1) == 0);
}

/* Returns the `bytes` between two guards. */
static char *guard_around(char *start, size_t bytes)
{
    guard_raise(start, GUARD);
    guard_raise(start + GUARD + bytes, GUARD);
    return start + GUARD;
}

/* Turns the context's words into the peer's. */
static void reflect(char *data, size_t bytes)
{
    for (char *id; (id = memmem(data, bytes, &network.host->self, sizeof(uint64_t)));)
        memcpy(id, &(uint64_t){MIRROR_KEY}, sizeof(uint64_t));
}

static void network_close(transport *self)
{
    (void)self;
    free(network.reserved);
    echo *each, *next;
    DL_FOREACH_SAFE (network.echoes, each, next) free(each);
}

static rma_status network_connect(transport *self, uint64_t id, const void *address, size_t bytes,
                                  endpoint **made)
{
    (void)self, (void)address, (void)bytes;
    *made = &network.endpoint;
    return id == MIRROR_KEY ? RMA_OK : FAIL(RMA_ERR_TRANSPORT, "the mirror reaches only its peer");
}

static void *network_reserve(endpoint *to)
{
    if (!network.reserved) network.reserved = malloc(to->transport->message_max);
    return mirror.stalled ? NULL : network.reserved;
}

static void network_commit(endpoint *to, size_t bytes, const void *payload, size_t payload_bytes)
{
    REQUIRE(bytes + payload_bytes <= to->transport->message_max);
    echo *copy = malloc(sizeof *copy + bytes + payload_bytes);
    REQUIRE(copy);
    copy->bytes = bytes + payload_bytes;
    memcpy(copy->batch, network.reserved, bytes);
    if (payload_bytes) memcpy(copy->batch + bytes, payload, payload_bytes);
    mirror.sent++;
    memcpy(mirror.latest, copy->batch, copy->bytes);
    if (mirror.reflecting)
        DL_APPEND(network.echoes, copy);
    else
        free(copy);
}

void mirror_deliver(const void *batch, size_t bytes)
{
    char *copy = malloc(1 + bytes);
    REQUIRE(copy);
    network.host->deliver(network.host->argument, memcpy(copy + 1, batch, bytes), bytes);
    free(copy);
}

static bool network_poll(transport *self)
{
    (void)self;
    echo *first = network.echoes;
    if (!first) return mirror.poll && mirror.poll();
    DL_DELETE(network.echoes, first);
    reflect(first->batch, first->bytes);
    if (mirror.overhear) mirror.overhear(first->batch, first->bytes);
    mirror_deliver(first->batch, first->bytes);
    free(first);
    return true;
}

static size_t network_threshold(endpoint *to, bool put)
{
    (void)to;
    return put ? DIRECT_MIN : SIZE_MAX;
}

static rma_status network_import_key(endpoint *to, const void *packed, size_t bytes, transport_key **key)
{
    (void)to;
    char copy[TRANSPORT_KEY_MAX];
    REQUIRE(bytes <= sizeof copy);
    memcpy(copy, packed, bytes);
    *key = NULL;
    return RMA_OK;
}

static bool network_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count,
                             transport_key *key, uint64_t *sequence)
{
    (void)to, (void)put, (void)blocks, (void)count, (void)key;
    *sequence = 0;
    return true;
}

/* The peer's heap is this context's own, too. */
static rma_status connect_to_self(transport *self, uint64_t id, const void *address, size_t bytes,
                                  endpoint **made)
{
    (void)id;
    return node_transport_ops.connect(self, network.host->self, address, bytes, made);
}

/* The linker sends the library's calls of these here. */

rma_status __wrap_transport_open(transport_kind kind, const transport_host *host, transport **opened)
{
    static transport_ops near, far;
    if (kind == TRANSPORT_NODE) {
        near = node_transport_ops;
        near.connect = connect_to_self;
        TRY(near.open(host, opened));
        (*opened)->ops = &near;
        return RMA_OK;
    }
    far = node_transport_ops; /* for its registration and flush, which do nothing */
    far.close = network_close;
    far.connect = network_connect;
    far.reserve = network_reserve;
    far.commit = network_commit;
    far.poll = network_poll;
    far.disarm = NULL;
    far.direct_threshold = network_threshold;
    far.import_key = network_import_key;
    far.transfer = network_transfer;
    memset(&network, 0, sizeof network);
    network.host = host;
    network.transport = (transport){.ops = &far,
                                    .capabilities = CAP_MESSAGES | CAP_REMOTE | CAP_ZERO_COPY | CAP_DIRECT,
                                    .message_max = TRANSPORT_MESSAGE_MIN,
                                    .address = "mirror",
                                    .address_bytes = sizeof "mirror"};
    *opened = network.endpoint.transport = &network.transport;
    return RMA_OK;
}

rma_status __wrap_progress_start(progress_thread *self, progress_outcome (*serve)(void *), void *argument)
{
    (void)serve, (void)argument;
    self->ticking = true; /* so that nobody sets its timer */
    return RMA_OK;
}

rma_status __wrap_progress_watch(progress_thread *self, int descriptor)
{
    (void)self, (void)descriptor;
    return RMA_OK;
}

void __wrap_progress_stop(progress_thread *self)
{
    (void)self;
}

static int gather_twice(const void *mine, void *all, size_t bytes, void *argument)
{
    (void)argument;
    memcpy(all, mine, bytes);
    memcpy((char *)all + bytes, mine, bytes);
    if (network.host) reflect((char *)all + bytes, bytes);
    return 0;
}

static int gather_once(const void *mine, void *all, size_t bytes, void *argument)
{
    (void)argument;
    memcpy(all, mine, bytes);
    return 0;
}

/* The library gives no room for guards, so they are cut from the part that it has allocated. */
static void narrow(int kind)
{
    exposure *shared = &mirror.windows[kind]->window->exposure;
    shared->area.base = shared->base = mirror.parts[kind] = guard_around(shared->base, MIRROR_PART);
    shared->bytes = MIRROR_PART;
}

static void open_dynamic(rma_win **made)
{
    SUCCEEDS(rma_win_create_dynamic(mirror.team, NULL, made));
    mirror.parts[FLAVOUR_DYNAMIC] = mirror.regions[0] = guard_around(arena.touching, 2 * (size_t)MIRROR_PART);
    mirror.regions[1] = mirror.regions[0] + MIRROR_PART;
    mirror.regions[2] = guard_around(arena.apart, MIRROR_PART);
    for (int i = 0; i < MIRROR_REGIONS; i++) SUCCEEDS(rma_win_attach(*made, mirror.regions[i], MIRROR_PART));
}

static void open_window(int kind)
{
    rma_team *alone;
    rma_win **made = &mirror.windows[kind];
    char **part = &mirror.parts[kind];
    if (kind == FLAVOUR_DYNAMIC) {
        open_dynamic(made);
    } else if (kind == FLAVOUR_CREATED) {
        *part = guard_around(arena.created, MIRROR_LARGE);
        SUCCEEDS(rma_win_create(mirror.team, *part, MIRROR_LARGE, NULL, made));
    } else if (kind == MIRROR_FOREIGN) {
        SUCCEEDS(rma_team_create(mirror.context, 0, 1, gather_once, NULL, &alone));
        SUCCEEDS(rma_win_create(alone, *part = arena.foreign, MIRROR_PART, NULL, made));
        guard_raise(*part, MIRROR_PART);
        return;
    } else {
        SUCCEEDS((kind == FLAVOUR_SHARED ? rma_win_allocate_shared : rma_win_allocate)(
            mirror.team, GUARD + MIRROR_PART + GUARD, NULL, part, made));
        narrow(kind);
    }
    memset(*part, 0, MIRROR_PART);
}

void mirror_open(unsigned kinds)
{
    mirror = (mirror_state){.reflecting = true, .result = guard_around(arena.result, MIRROR_PART)};
    region_detached = false;
    setenv("RMA_TRANSPORT", "ucx", 1);
    SUCCEEDS(rma_context_create(NULL, &mirror.context));
    mirror.worker = context_main(mirror.context);
    network.host = &mirror.worker->host;
    SUCCEEDS(rma_team_create(mirror.context, 0, 2, gather_twice, NULL, &mirror.team));
    mirror.team->group.id = 1; /* not random, so that a saved input's letters are read */
    for (int kind = 0; kind < MIRROR_WINDOWS; kind++)
        if (kinds >> kind & 1) open_window(kind);
    while (rma_progress(mirror.context)) {
    }
}

void mirror_toggle_region(void)
{
    rma_win *win = mirror.windows[FLAVOUR_DYNAMIC];
    char *last = mirror.regions[MIRROR_REGIONS - 1];
    if (!win) return;
    region_detached = !region_detached;
    SUCCEEDS(region_detached ? rma_win_detach(win, last) : rma_win_attach(win, last, MIRROR_PART));
    if (region_detached)
        guard_raise(last, MIRROR_PART);
    else
        guard_lift();
}

void mirror_hang_up(void)
{
    /* One that has said goodbye may still hold a lock. */
    peer *other = mirror.team->group.members[MIRROR_PEER];
    if (other->state == PEER_LEFT) other->state = PEER_PRESENT;
    peer_lost(mirror.context, MIRROR_KEY, "the test is over");
}

void mirror_close(void)
{
    mirror.poll = NULL;
    worker_lock(mirror.worker);
    mirror_hang_up();
    worker_unlock(mirror.worker);
    while (guard_count) guard_lift();
    SUCCEEDS(rma_context_destroy(mirror.context));
}
