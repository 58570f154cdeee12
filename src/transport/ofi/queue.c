/* Operations, from their buffers to their completion, and messages. */
#include "transport/ofi/ofi.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdarg.h>
#include <sys/timerfd.h>

enum {
    RECEIVES = 32,
    SPARES_MAX = 64,
    COMPLETIONS = 16,        /* taken at a time */
    BUSY_NS = SECOND / 2000, /* a provider may need polls for what it holds, and not say so */
};

static size_t buffer_bytes(const ofi_transport *ofi)
{
    return sizeof(envelope) + ofi->base.message_max;
}

static ofi_op *op_make(ofi_transport *ofi, bool with_buffer)
{
    size_t bytes = with_buffer ? buffer_bytes(ofi) : 0;
    ofi_op *op = aligned_alloc(CACHE_LINE, (size_t)round_up((int64_t)(sizeof *op + bytes), CACHE_LINE));
    if (!op) return NULL;
    op->region = NULL;
    uint64_t access = FI_SEND | FI_RECV | (ofi->base.capabilities & CAP_DIRECT ? FI_READ | FI_WRITE : 0);
    if (!with_buffer || !ofi_has_mode(ofi, FI_MR_LOCAL) ||
        ofi_register(ofi, op->buffer, bytes, access, &op->region) == 0)
        return op;
    free(op);
    return NULL;
}

ofi_op *ofi_op_take(ofi_transport *ofi, ofi_kind kind, ofi_endpoint *to, bool with_buffer)
{
    ofi_op *op = with_buffer ? ofi->spare : NULL;
    if (op) {
        ofi->spare = op->next;
        ofi->spares--;
    } else if (!(op = op_make(ofi, with_buffer))) {
        return NULL;
    }
    *op = (ofi_op){
        .kind = kind, .to = to, .data = {op->buffer, 0}, .region = op->region, .has_buffer = with_buffer};
    return op;
}

static void op_free(ofi_op *op)
{
    if (op->region) fi_close(&op->region->fid);
    free(op);
}

void ofi_op_give(ofi_transport *ofi, ofi_op *op)
{
    if (!op->has_buffer || ofi->spares == SPARES_MAX) {
        op_free(op);
        return;
    }
    LL_PREPEND(ofi->spare, op);
    ofi->spares++;
}

/* Posting */

static ssize_t post(const ofi_transport *ofi, ofi_op *op)
{
    void *descriptor = op->region ? fi_mr_desc(op->region) : NULL;
    struct fi_msg message = {
        &op->data, &descriptor, 1, op->to ? op->to->address : FI_ADDR_UNSPEC, &op->context, 0};
    struct fi_rma_iov there = {op->remote, op->data.iov_len, op->key};
    struct fi_msg_rma access = {&op->data, &descriptor, 1, message.addr, &there, 1, &op->context, 0};
    switch (op->kind) {
    case OFI_RECEIVE: return fi_recvmsg(ofi->port, &message, FI_COMPLETION);
    /* On TCP an acknowledgement is a message of its own, and the lifeline tells of deaths. */
    case OFI_SEND:
        return fi_sendmsg(ofi->port, &message,
                          FI_COMPLETION | (ofi->over_tcp ? FI_INJECT_COMPLETE : FI_TRANSMIT_COMPLETE));
    case OFI_PROBE: return fi_sendmsg(ofi->port, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
    case OFI_WRITE: return fi_writemsg(ofi->port, &access, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    default: return fi_readmsg(ofi->port, &access, FI_COMPLETION);
    }
}

void ofi_set_period(ofi_transport *ofi, int64_t period)
{
    if (period == ofi->period) return;
    struct timespec every = {period / SECOND, period % SECOND};
    timerfd_settime(ofi->timer, 0, &(struct itimerspec){every, every}, NULL);
    ofi->period = period;
}

int64_t ofi_period_needed(const ofi_transport *ofi)
{
    if (ofi->outstanding || ofi->unposted_receives) return BUSY_NS;
    return ofi->endpoints || ofi->callers || ofi->nap_max < SECOND / 2 ? ofi->nap_max : 0;
}

void ofi_endpoint_fail(ofi_endpoint *to, const char *format, ...)
{
    if (to->failed_at) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->reason, sizeof to->reason, format, arguments);
    va_end(arguments);
    to->failed_at = clock_ns();
}

/* A transfer's number is complete when all up to its last operation are. */
static void retire(ofi_transport *ofi, ofi_op *op)
{
    ofi_endpoint *to = op->to;
    ofi->outstanding -= !to->base.lost;
    to->posted -= op->posted;
    if (op->kind < OFI_WRITE) {
        to->probing &= op->kind != OFI_PROBE;
        to->sending--;
        DL_DELETE(to->sends, op);
        ofi_op_give(ofi, op);
        return;
    }
    if (op->copy_to && !to->failed_at) memcpy(op->copy_to, op->buffer, op->data.iov_len);
    for (op->done = true; (op = to->accesses) && op->done; ofi_op_give(ofi, op)) {
        if (op->sequence && !to->failed_at) to->base.completed = op->sequence;
        to->accessing--;
        DL_DELETE(to->accesses, op);
    }
}

static bool post_waiting(ofi_transport *ofi, ofi_endpoint *to)
{
    bool moved = false;
    for (ofi_op *op; (op = to->waiting); moved = true) {
        /* The provider's queue serves all peers, so a stopped one must not fill it. */
        bool fits = to->posted <= ofi->info->tx_attr->size / 4;
        ssize_t error = to->failed_at ? -FI_ECANCELED : fits ? post(ofi, op) : -FI_EAGAIN;
        if (error == -FI_EAGAIN) break;
        to->waiting = op->next_waiting;
        to->posted += op->posted = !error;
        if (error) ofi_endpoint_fail(to, "libfabric refuses to reach it: %s", fi_strerror((int)-error));
        if (error) retire(ofi, op);
    }
    if (to->waiting && !to->blocked) LL_PREPEND2(ofi->blocked, to, next_blocked);
    to->blocked |= to->waiting != NULL;
    return moved;
}

void ofi_submit(ofi_op *op)
{
    ofi_endpoint *to = op->to;
    ofi_transport *ofi = ofi_of(to->base.transport);
    if (op->kind < OFI_WRITE) {
        DL_APPEND(to->sends, op);
        to->sending++;
    } else {
        DL_APPEND(to->accesses, op);
        to->accessing++;
    }
    ofi->outstanding++;
    *(to->waiting ? &to->last_waiting->next_waiting : &to->waiting) = op;
    to->last_waiting = op;
    if (!to->blocked) post_waiting(ofi, to);
    if (UNLIKELY(ofi->armed)) ofi_set_period(ofi, BUSY_NS);
}

void ofi_probe(ofi_endpoint *to)
{
    ofi_op *op =
        to->probing || to->failed_at ? NULL : ofi_op_take(ofi_of(to->base.transport), OFI_PROBE, to, true);
    if (!op) return;
    uint64_t self = ofi_of(to->base.transport)->host->self;
    memcpy(op->buffer, &self, op->data.iov_len = sizeof self); /* only the start of an envelope */
    to->probing = true;
    ofi_submit(op);
}

/* Messages */

void *ofi_reserve(endpoint *base)
{
    ofi_endpoint *to = ofi_endpoint_of(base);
    if (!to->reserved && to->sending < OFI_BUFFERS_HELD)
        to->reserved = ofi_op_take(ofi_of(base->transport), OFI_SEND, to, true);
    return to->reserved ? to->reserved->buffer + sizeof(envelope) : NULL;
}

void ofi_commit(endpoint *base, size_t bytes, const void *payload, size_t payload_bytes)
{
    (void)payload, (void)payload_bytes;
    ofi_endpoint *to = ofi_endpoint_of(base);
    if (UNLIKELY(to->failed_at)) return;
    ofi_op *op = to->reserved;
    to->reserved = NULL;
    memcpy(op->buffer, &(envelope){ofi_of(base->transport)->host->self, to->sent++}, sizeof(envelope));
    op->data.iov_len = sizeof(envelope) + bytes;
    ofi_submit(op);
}

static ssize_t post_receives(ofi_transport *ofi)
{
    for (ofi_op *op = ofi->receives; op && ofi->unposted_receives; op = op->next) {
        ssize_t error = op->posted ? 0 : post(ofi, op);
        if (error) return error;
        ofi->unposted_receives -= !op->posted;
        op->posted = true;
    }
    return 0;
}

rma_status ofi_receives_open(ofi_transport *ofi)
{
    for (; ofi->unposted_receives < RECEIVES && ofi->unposted_receives < ofi->info->rx_attr->size;
         ofi->unposted_receives++) {
        ofi_op *op = ofi_op_take(ofi, OFI_RECEIVE, NULL, true);
        if (!op) return ofi_failure(ofi, "get its buffers (is `ulimit -l` high enough?)", -FI_ENOMEM);
        op->data.iov_len = buffer_bytes(ofi);
        DL_APPEND(ofi->receives, op);
    }
    ssize_t error = post_receives(ofi);
    return error && error != -FI_EAGAIN ? ofi_failure(ofi, "receive", error) : RMA_OK;
}

/* Completions */

static void complete(ofi_transport *ofi, ofi_op *op, size_t bytes, int error)
{
    if (op->kind == OFI_RECEIVE) {
        if (!error && !ofi->settle_by) reorder_take(&ofi->arrivals, op->buffer, bytes);
        op->posted = post(ofi, op) == 0;
        ofi->unposted_receives += !op->posted;
        return;
    }
    if (UNLIKELY(error))
        ofi_endpoint_fail(op->to, "its process has ended or its link has broken (libfabric: %s)",
                          fi_strerror(error));
    op->to->connected |= !error;
    op->to->answered |= !error && op->kind != OFI_SEND;
    retire(ofi, op);
}

bool ofi_advance(ofi_transport *ofi)
{
    struct fi_cq_msg_entry done[COMPLETIONS];
    ssize_t count = fi_cq_read(ofi->completions, done, COMPLETIONS);
    bool moved = count > 0;
    for (ssize_t i = 0; i < count; i++) complete(ofi, done[i].op_context, done[i].len, 0);
    if (UNLIKELY(count == -FI_EAVAIL)) {
        struct fi_cq_err_entry failure = {0};
        moved = fi_cq_readerr(ofi->completions, &failure, 0) > 0;
        if (moved && failure.op_context)
            complete(ofi, failure.op_context, 0, failure.err ? failure.err : FI_EIO);
    }
    if (UNLIKELY(ofi->unposted_receives)) post_receives(ofi);
    ofi_endpoint *blocked = ofi->blocked;
    ofi->blocked = NULL;
    for (ofi_endpoint *next; UNLIKELY(blocked); blocked = next) {
        next = blocked->next_blocked;
        blocked->blocked = false;
        moved |= post_waiting(ofi, blocked);
    }
    return moved;
}

/* A provider may want its regions closed before its endpoint or after, so this is tried at both times. */
static void release_all(ofi_op *list, bool freeing)
{
    for (ofi_op *next; list; list = next) {
        next = list->next;
        if (list->region && fi_close(&list->region->fid) == 0) list->region = NULL;
        if (freeing) free(list);
    }
}

void ofi_ops_free(ofi_transport *ofi)
{
    for (bool freeing = !ofi->port || fi_close(&ofi->port->fid) == 0;; freeing = true) {
        release_all(ofi->receives, freeing);
        release_all(ofi->spare, freeing);
        for (ofi_endpoint *to = ofi->endpoints; to; to = to->hh.next) {
            release_all(to->reserved, freeing);
            release_all(to->sends, freeing);
            release_all(to->accesses, freeing);
        }
        if (freeing) return;
        fi_close(&ofi->port->fid);
    }
}
