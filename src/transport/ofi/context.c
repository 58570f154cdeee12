/* The libfabric transport's life, its endpoints and its progress. */
#include "transport/ofi/ofi.h"

#include "base/thread.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    LOOK_NS = SECOND / 20, /* between looks at the peers, and for a lost one's last messages */
    PURGE_NS = SECOND,     /* for its transfers to come back, before lost() is told all the same */
};

static void report_loss(ofi_transport *ofi, ofi_endpoint *to)
{
    ofi_op *op;
    ofi->outstanding -= to->sending;
    DL_FOREACH (to->accesses, op) {
        ofi->outstanding -= !op->done;
        if (!op->done) fi_cancel(&ofi->port->fid, &op->context);
    }
    to->base.lost = true;
    if (!ofi->settle_by) ofi->host->lost(ofi->host->argument, to->peer, to->reason);
}

/* Without a lifeline, a peer is probed each second, and the provider reports the probe that fails. */
static bool look_after_peers(ofi_transport *ofi, int64_t now)
{
    uint64_t ticks;
    bool probes = !ofi->over_tcp && now >= ofi->probe_at, reported = false;
    int64_t passed = min64(now - ofi->looked_at, SECOND);
    if (ofi->period) (void)!read(ofi->timer, &ticks, sizeof ticks);
    if (ofi->over_tcp) ofi_lifelines_look(ofi);
    ofi->look_at = now + LOOK_NS;
    if (passed < LOOK_NS) return false;
    ofi->looked_at = now;
    if (ofi->over_tcp) ofi_lifelines_judge_shortage(ofi, passed);
    if (probes) ofi->probe_at = now + SECOND;
    for (ofi_endpoint *to = ofi->endpoints; to; to = to->hh.next) {
        if (to->base.lost) continue;
        if (to->lifeline_due) ofi_lifeline_begin(to);
        if (probes && !to->sending) ofi_probe(to);
        if (to->trying) to->tried_for += passed;
        to->trying = !to->connected && !to->lifeline_held && (to->sending || to->accessing);
        if (to->trying && to->tried_for / SECOND >= ofi->host->settings->timeout)
            ofi_endpoint_fail(to,
                              "its process has ended, or it cannot be reached (RMA_TIMEOUT is %" PRId64 " s)",
                              ofi->host->settings->timeout);
        if (!to->failed_at || to->waiting || now - to->failed_at < (to->accessing ? PURGE_NS : LOOK_NS))
            continue;
        report_loss(ofi, to);
        reported = true;
    }
    return reported;
}

static bool ofi_poll(transport *self)
{
    ofi_transport *ofi = ofi_of(self);
    ofi->arrivals.open = true;
    bool moved = ofi_advance(ofi);
    int64_t now = clock_ns();
    return (UNLIKELY(now >= ofi->look_at) && look_after_peers(ofi, now)) || moved;
}

static bool ofi_arm(transport *self)
{
    ofi_transport *ofi = ofi_of(self);
    struct fid *completions = &ofi->completions->fid;
    ofi->look_at = 0; /* the next poll empties what has woken the sleeper */
    ofi_set_period(ofi, ofi_period_needed(ofi));
    return ofi->armed = ofi->wait_descriptor < 0 || fi_trywait(ofi->fabric, &completions, 1) == 0;
}

static void ofi_disarm(transport *self)
{
    ofi_of(self)->armed = false;
}

static rma_status ofi_connect(transport *self, uint64_t peer, const void *packed, size_t bytes,
                              endpoint **made)
{
    ofi_transport *ofi = ofi_of(self);
    ofi_endpoint *to;
    HASH_FIND_WORD(ofi->endpoints, peer, to);
    if (!to) {
        ofi_address address = {0};
        fi_addr_t index;
        memcpy(&address, packed, bytes < sizeof address ? bytes : sizeof address - 1);
        if (address.protocol != ofi->address.protocol ||
            offsetof(ofi_address, name) + address.name_bytes != bytes)
            return HOST_FAIL(ofi->host, RMA_ERR_TRANSPORT,
                             "the ranks use different providers of libfabric; set FI_PROVIDER");
        if (fi_av_insert(ofi->addresses, address.name, 1, &index, 0, NULL) != 1)
            return ofi_failure(ofi, "take a peer's address", -FI_EADDRNOTAVAIL);
        to = HASH_INSERT(
            ofi->endpoints, peer,
            (ofi_endpoint){.base.transport = self, .peer = peer, .address = index, .lifeline = -1});
        if (!to) return HOST_FAIL(ofi->host, RMA_ERR_NO_MEMORY, "no memory for an endpoint");
        to->lifeline_address = ofi_lifeline_address(&address);
        if (ofi->over_tcp) ofi_lifeline_begin(to);
        if (ofi->armed) ofi_set_period(ofi, ofi_period_needed(ofi));
    }
    *made = &to->base;
    return RMA_OK;
}

static bool ofi_answers(endpoint *base)
{
    ofi_endpoint *to = ofi_endpoint_of(base);
    if (!to->answered) ofi_probe(to);
    return to->answered;
}

static bool ofi_has_unsent(transport *self)
{
    for (const ofi_endpoint *to = ofi_of(self)->endpoints; to; to = to->hh.next)
        if (!to->failed_at && to->sending > to->probing) return true;
    return false;
}

/* On TCP a message is complete when the kernel has it, and a close may cut it off. A probe follows it. */
static bool ofi_settle(transport *self)
{
    ofi_transport *ofi = ofi_of(self);
    bool first = !ofi->settle_by, settled = true;
    if (first) ofi->settle_by = clock_ns() + MODULE_CLOSE_NS;
    for (ofi_endpoint *to = ofi->endpoints; to; to = to->hh.next) {
        if (first && ofi->over_tcp && to->sent) ofi_probe(to);
        settled &= to->failed_at || !to->sending;
    }
    ofi->look_at = 0;
    if (ofi->endpoints && !ofi_poll(self) && !settled) sched_yield();
    return settled || clock_ns() >= ofi->settle_by;
}

static void ofi_close(transport *self)
{
    ofi_transport *ofi = ofi_of(self);
    while (!ofi_settle(self)) continue;
    ofi_ops_free(ofi);
    ofi_stop(ofi);
    ofi_lifelines_close(ofi);
    HASH_DESTROY(ofi->endpoints, free);
    reorder_free(&ofi->arrivals);
    if (ofi->timer >= 0) close(ofi->timer);
    if (self->descriptor >= 0) close(self->descriptor);
    free(ofi);
}

static rma_status start(ofi_transport *ofi)
{
    TRY(ofi_start(ofi));
    TRY(ofi_receives_open(ofi));
    if (ofi->over_tcp) TRY(ofi_lifelines_open(ofi));
    if ((ofi->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
        (ofi->base.descriptor = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return ofi_failure(ofi, "get a descriptor", -errno);
    const int sources[] = {ofi->timer, ofi->wait_descriptor, ofi->lifelines};
    for (size_t i = 0; i < LENGTH(sources); i++)
        if (sources[i] >= 0 && epoll_ctl(ofi->base.descriptor, EPOLL_CTL_ADD, sources[i],
                                         &(struct epoll_event){.events = EPOLLIN}))
            return ofi_failure(ofi, "watch a descriptor", -errno);
    return RMA_OK;
}

static rma_status ofi_open(const transport_host *host, transport **opened)
{
    ofi_transport *ofi = malloc(sizeof *ofi);
    if (!ofi) return HOST_FAIL(host, RMA_ERR_NO_MEMORY, "no memory for the libfabric transport");
    *ofi = (ofi_transport){.base = {.ops = &rma_transport_ops, .descriptor = -1},
                           .host = host,
                           .arrivals.host = host,
                           .wait_descriptor = -1,
                           .timer = -1,
                           .lifelines = -1,
                           .listener = -1};
    sigset_t mask = thread_block_signals(); /* for the threads that a provider starts */
    rma_status status = start(ofi);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (status == RMA_OK)
        *opened = &ofi->base;
    else
        ofi_close(&ofi->base);
    return status;
}

static void ofi_describe(transport *self, transport_fact_fn fact, void *argument)
{
    const ofi_transport *ofi = ofi_of(self);
    char version[24];
    snprintf(version, sizeof version, "%u.%u", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
    fact(argument, "library_version", version);
    fact(argument, "provider", ofi->info->fabric_attr->prov_name);
    fact(argument, "device", ofi->info->domain_attr->name);
    fact(argument, "wakes_sleepers", ofi->wait_descriptor >= 0 ? "yes" : "no");
}

const transport_ops rma_transport_ops = {
    .open = ofi_open,
    .has_unsent = ofi_has_unsent,
    .settle = ofi_settle,
    .close = ofi_close,
    .describe = ofi_describe,
    .connect = ofi_connect,
    .reserve = ofi_reserve,
    .commit = ofi_commit,
    .poll = ofi_poll,
    .arm = ofi_arm,
    .disarm = ofi_disarm,
    .answers = ofi_answers,
    .direct_threshold = ofi_direct_threshold,
    .register_memory = ofi_register_memory,
    .release_memory = ofi_release_memory,
    .import_key = ofi_import_key,
    .release_key = module_free_key,
    .transfer = ofi_transfer,
    .flush = ofi_flush,
};
