/* The verbs transport's life, and its progress. A tick retries wire-up datagrams and finds dead peers. */
#include "transport/verbs/verbs.h"

#include <endian.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    KEEPALIVE_NS = SECOND / 2,
    FIRST_SLABS = 2,
    SOFT_ROCE_VENDOR = 0xffffff,
};

static void tick(verbs_transport *verbs, int64_t now)
{
    const transport_host *host = verbs->host;
    bool keepalive = now >= verbs->keepalive_at;
    if (keepalive) verbs->keepalive_at = now + KEEPALIVE_NS;
    events_take(verbs);
    if (keepalive) liveness_answer(verbs);
    verbs_tick_at(verbs, INT64_MAX);
    for (verbs_link *link = verbs->by_peer; link; link = link->by_peer.next) {
        if (link->state < LINK_UP && now >= link->wireup_at &&
            link->unanswered / SECOND >= host->settings->timeout && !liveness_excuses_silence(link, now))
            link_fail(
                link,
                "it has not answered in %lld s (RMA_TIMEOUT); do the ranks' ports and GIDs share a network?",
                (long long)host->settings->timeout);
        if (link->state < LINK_UP && now >= link->wireup_at) wireup_send(link);
        if (link->state == LINK_UP && keepalive && link->peer != host->self && !verbs->muted) {
            if (liveness_peer_has_ended(link, now)) link_fail(link, "its process has ended");
            queue_ping(link);
        }
        if (link->state == LINK_FAILED) {
            link_abandon(link);
            link->state = LINK_LOST;
            link->base.lost = true;
            if (!verbs->muted) events_report_loss(link);
        }
        verbs_watch(link);
    }
}

static void take_completions(verbs_transport *verbs)
{
    if (LIKELY(completions_take(verbs))) return;
    for (verbs_link *link = verbs->by_peer; link; link = link->by_peer.next)
        link_fail(link, "the completion queue has failed");
}

static bool verbs_poll(transport *self)
{
    verbs_transport *verbs = verbs_of(self);
    take_completions(verbs);
    int count = verbs->taken;
    verbs->taken = 0;
    for (const struct ibv_wc *done = verbs->done; done < verbs->done + count; done++) {
        switch (done->wr_id % WORK_KINDS) {
        case WORK_LINK: work_completed(verbs, done); break;
        case WORK_RECEIVE: receive_completed(verbs, done); break;
        default: wireup_completed(verbs, done);
        }
    }
    if (UNLIKELY(verbs->starved && verbs->spare)) {
        verbs->starved = false;
        for (verbs_link *link = verbs->by_peer; link; link = link->by_peer.next) link_advance(link);
    }
    /* A peer's last messages, or its answer, may be among the completions still to come. */
    if (count == VERBS_COMPLETIONS || verbs->tick_at == INT64_MAX) return count > 0;
    int64_t now = clock_ns();
    if (LIKELY(now < verbs->tick_at)) return count > 0;
    tick(verbs, now);
    return true;
}

static bool verbs_arm(transport *self)
{
    verbs_transport *verbs = verbs_of(self);
    struct ibv_cq *queue = NULL;
    void *unused = NULL;
    while (ibv_get_cq_event(verbs->channel, &queue, &unused) == 0) ibv_ack_cq_events(queue, 1);
    const verbs_link *link = verbs->watching_sends ? verbs->by_peer : NULL;
    while (link && link->retired >= link->watched) link = link->by_peer.next;
    verbs->watching_sends = link != NULL;
    completions_notify(verbs);
    take_completions(verbs); /* which came before that request, and raise no event */
    return !verbs->taken && !(verbs->starved && verbs->spare);
}

static rma_status verbs_connect(transport *self, uint64_t peer, const void *packed, size_t bytes,
                                endpoint **made)
{
    verbs_transport *verbs = verbs_of(self);
    verbs_address address;
    if (bytes != sizeof address)
        return HOST_FAIL(verbs->host, RMA_ERR_TRANSPORT, "an address of %zu bytes is not for verbs", bytes);
    memcpy(&address, packed, bytes);
    verbs_link *link = NULL;
    TRY(link_get(verbs, peer, &address, &link));
    if (link->state == LINK_LOST)
        return HOST_FAIL(verbs->host, RMA_ERR_PEER, "a peer is lost: %s", link->reason);
    if (link->state == LINK_NEW && peer == verbs->host->self) {
        link_join(link, link->pair->qp_num);
        if (link->state == LINK_LISTENING) link->state = LINK_UP;
    }
    if (link->state == LINK_NEW) wireup_send(link);
    verbs_watch(link);
    *made = &link->base;
    return RMA_OK;
}

/* Adapters differ in the byte order of atomics, and no query tells it. This tries one over the link to
 * self, which a window's owner needs for its own updates anyway. */
static rma_status try_atomics(verbs_transport *verbs)
{
    endpoint *self = NULL;
    TRY(verbs_connect(&verbs->base, verbs->host->self, &verbs->address, sizeof verbs->address, &self));
    if (verbs->device.limits.atomic_cap == IBV_ATOMIC_NONE) return RMA_OK;
    const uint64_t before = 0xff;
    volatile uint64_t *word = verbs->probe->addr;
    uint64_t old = 0;
    uint64_t sequence = 1;
    *word = before;
    verbs_atomic(self, NIC_ADD, sizeof old, 1, 0, &old, 0, &verbs->address.probe, &sequence);
    /* The adapter's own retries bound this wait. */
    verbs->muted = true;
    while (self->completed < sequence && link_of(self)->state != LINK_LOST)
        if (!verbs_poll(&verbs->base)) sched_yield();
    verbs->muted = false;
    verbs->swapped_atomics = old != before;
    if (*word == before + 1 && (old == before || be64toh(old) == before))
        verbs->base.capabilities |= CAP_ATOMIC64;
    return RMA_OK;
}

static rma_status open_descriptor(verbs_transport *verbs)
{
    struct epoll_event readable = {.events = EPOLLIN};
    if ((verbs->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
        (verbs->base.descriptor = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        !(verbs->channel = ibv_create_comp_channel(verbs->device.context)) ||
        fcntl(verbs->channel->fd, F_SETFL, O_NONBLOCK) != 0 ||
        fcntl(verbs->device.context->async_fd, F_SETFL, O_NONBLOCK) != 0 ||
        epoll_ctl(verbs->base.descriptor, EPOLL_CTL_ADD, verbs->timer, &readable) != 0 ||
        epoll_ctl(verbs->base.descriptor, EPOLL_CTL_ADD, verbs->channel->fd, &readable) != 0)
        return device_failure(verbs, "create a completion channel");
    return RMA_OK;
}

static rma_status start(verbs_transport *verbs)
{
    TRY(device_open(verbs->host, &verbs->device));
    const verbs_device *device = &verbs->device;
    const struct ibv_device_attr *limits = &device->limits;
    verbs->depth = (uint32_t)min64(VERBS_DEPTH, limits->max_qp_wr);
    verbs->gather = (uint32_t)max64(1, min64(VERBS_GATHER, min64(limits->max_sge, limits->max_sge_rd)));
    verbs->receive_count = (uint32_t)min64(VERBS_RECEIVES, limits->max_srq_wr);
    verbs->inline_max = VERBS_INLINE;
    verbs->fork_moves_pages = ibv_is_fork_initialized() == IBV_FORK_DISABLED;

    TRY(open_descriptor(verbs));
    if (!(verbs->domain = ibv_alloc_pd(device->context)))
        return device_failure(verbs, "create a protection domain");
    TRY(completions_open(verbs));
    unsigned access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    if (limits->atomic_cap != IBV_ATOMIC_NONE) access |= IBV_ACCESS_REMOTE_ATOMIC;
    bool registered = (verbs->probe = memory_create(verbs, sizeof(uint64_t), access));
    for (int i = 0; i < FIRST_SLABS && registered; i++) registered = buffers_grow(verbs);
    if (!registered) return device_failure(verbs, "register its send buffers");
    TRY(receives_open(verbs));

    verbs->address = (verbs_address){
        .probe = {(uintptr_t)verbs->probe->addr, verbs->probe->rkey},
        .lid = device->port.lid,
        .mtu = (uint8_t)device->port.active_mtu,
        .reads = (uint8_t)min64(limits->max_qp_rd_atom, UINT8_MAX),
        .link_layer = device->port.link_layer == IBV_LINK_LAYER_ETHERNET,
        .acks_placement = limits->vendor_id == SOFT_ROCE_VENDOR,
    };
    verbs->base.had_choice = device->one_of_several;
    memcpy(verbs->address.gid, device->gid.gid.raw, sizeof verbs->address.gid);
    liveness_open(verbs);
    TRY(wireup_open(verbs));
    return try_atomics(verbs);
}

/* Whether a link has yet to get its messages to the peer's adapter. */
static bool drain(verbs_link *link)
{
    if (link->state >= LINK_FAILED || (!link->waiting && link->retired == link->posted)) return false;
    if (!link->waiting) queue_ping(link);
    return true;
}

/* The farewell spares a peer that closes later the wait for an adapter that no longer answers. */
static void take_leave(verbs_transport *verbs)
{
    int64_t deadline = clock_ns() + MODULE_CLOSE_NS;
    verbs->muted = true;
    for (verbs_link *link = verbs->by_peer; link; link = link->by_peer.next) {
        if (link->peer == verbs->host->self) continue;
        while (drain(link) && clock_ns() < deadline)
            if (!verbs_poll(&verbs->base)) sched_yield();
        if (link->state >= LINK_FAILED) continue;
        link_fail(link, "this end closes");
        wireup_send(link);
        while (verbs->wireups_retired < verbs->wireups_posted && clock_ns() < deadline)
            verbs_poll(&verbs->base);
    }
}

static void links_close(verbs_transport *verbs)
{
    verbs_link *link = verbs->by_peer;
    HASH_CLEAR(by_number, verbs->by_number);
    HASH_CLEAR(by_peer, verbs->by_peer);
    for (verbs_link *next = NULL; link; link = next) {
        next = link->by_peer.next;
        ibv_destroy_qp(link->pair);
        ibv_destroy_ah(link->route);
        link_abandon(link);
        liveness_forget(link);
        free(link);
    }
}

static void verbs_close(transport *self)
{
    verbs_transport *verbs = verbs_of(self);
    take_leave(verbs);
    if (verbs->wireup_pair) ibv_destroy_qp(verbs->wireup_pair);
    links_close(verbs);
    if (verbs->receives) ibv_destroy_srq(verbs->receives);
    completions_close(verbs);
    if (verbs->channel) ibv_destroy_comp_channel(verbs->channel);
    memory_destroy(verbs->mailbox);
    memory_destroy(verbs->receive_buffers);
    memory_destroy(verbs->probe);
    memory_close(verbs);
    if (verbs->domain) ibv_dealloc_pd(verbs->domain);
    if (verbs->device.context) ibv_close_device(verbs->device.context);
    if (verbs->listener >= 0) close(verbs->listener);
    if (verbs->timer >= 0) close(verbs->timer);
    if (self->descriptor >= 0) close(self->descriptor);
    free(verbs);
}

static rma_status verbs_open(const transport_host *host, transport **opened)
{
    verbs_transport *verbs = malloc(sizeof *verbs);
    if (!verbs) return HOST_FAIL(host, RMA_ERR_NO_MEMORY, "no memory for the verbs transport");
    *verbs = (verbs_transport){
        .base = {.ops = &rma_transport_ops,
                 .capabilities = CAP_MESSAGES | CAP_REMOTE | CAP_DIRECT,
                 .descriptor = -1,
                 .message_max = VERBS_BUFFER,
                 .address = &verbs->address,
                 .address_bytes = sizeof verbs->address},
        .host = host,
        .timer = -1,
        .listener = -1,
        .tick_at = INT64_MAX,
        .keepalive_at = clock_ns() + KEEPALIVE_NS,
    };
    rma_status status = start(verbs);
    if (status == RMA_OK)
        *opened = &verbs->base;
    else
        verbs_close(&verbs->base);
    return status;
}

static void verbs_describe(transport *self, transport_fact_fn fact, void *argument)
{
    const verbs_transport *verbs = verbs_of(self);
    device_describe(&verbs->device, fact, argument);
    module_number_fact(fact, argument, "inline_bytes", verbs->inline_max);
    module_number_fact(fact, argument, "gather_entries", verbs->gather);
    module_number_fact(fact, argument, "send_queue", verbs->depth);
    module_number_fact(fact, argument, "receive_queue", verbs->receive_count);
}

const transport_ops rma_transport_ops = {
    .open = verbs_open,
    .close = verbs_close,
    .describe = verbs_describe,
    .connect = verbs_connect,
    .reserve = verbs_reserve,
    .commit = verbs_commit,
    .poll = verbs_poll,
    .arm = verbs_arm,
    .answers = verbs_answers,
    .direct_threshold = verbs_direct_threshold,
    .register_memory = verbs_register_memory,
    .release_memory = verbs_release_memory,
    .import_key = verbs_import_key,
    .release_key = module_free_key,
    .transfer = verbs_transfer,
    .atomic = verbs_atomic,
    .flush = verbs_flush,
};
