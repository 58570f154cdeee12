/* The NIC atomicity domain. An aligned element of a width that the adapter has is updated by the
 * target's adapter, whoever asks and whatever the op; every other element is left to the CPU domain. */
#include "protocol/nic.h"

#include "atomics/ops.h"
#include "datatype/overlap.h"
#include "protocol/completion.h"
#include "protocol/lock.h"
#include "protocol/rdma.h"

enum { BATCH = 64 /* elements that travel together */ };

/* Elements whose old values the origin must wait for. Values are packed. */
typedef struct batch {
    size_t count;
    int64_t offsets[BATCH];
    bool open[BATCH]; /* not yet updated */
    char operands[BATCH * sizeof(uint64_t)];
    char guesses[BATCH * sizeof(uint64_t)];
    char olds[BATCH * sizeof(uint64_t)];
} batch;

/* One operation on its way through the adapter. */
typedef struct nic_job {
    target *to;
    nic_fallback by_cpu;
    const operation *what;
    size_t width;
    bool native;     /* else it takes a compare-and-swap loop */
    bool one_by_one; /* its target may repeat an element, and their order matters */
    nic_op op;
    uint64_t expected;
    uint64_t sequence; /* of its latest atomic */
} nic_job;

static unsigned adapter_of(const rma_team *team)
{
    return context_main(team->group.context)->transports[team->network]->capabilities;
}

/* A transport that has these has the same further ones on every adapter, so all ranks choose alike. */
bool nic_available(const rma_team *team)
{
    return adapter_of(team) & CAP_ATOMIC64;
}

static bool adapter_takes(unsigned adapter, rma_type type)
{
    element shape = elements[type];
    return shape.size == shape.extent &&
           (shape.size == sizeof(uint64_t) || (shape.size == sizeof(uint32_t) && (adapter & CAP_ATOMIC32)));
}

static bool find_native(unsigned adapter, const operation *what, nic_op *op)
{
    if (what->kind == ACCESS_SWAP) {
        *op = NIC_COMPARE_SWAP;
        return true;
    }
    switch (what->op) {
    case RMA_NO_OP: *op = NIC_ADD; return true; /* of zero */
    case RMA_SUM: *op = NIC_ADD; return word_is_integer(what->type);
    case RMA_REPLACE: *op = NIC_SWAP; break;
    case RMA_BAND: *op = NIC_AND; break;
    case RMA_BOR: *op = NIC_OR; break;
    case RMA_BXOR: *op = NIC_XOR; break;
    default: return false;
    }
    return adapter & CAP_ATOMIC_BITS;
}

static uint64_t word_at(const char *packed, size_t width)
{
    return width == 4 ? word_read(packed, 4).u32 : word_read(packed, 8).u64;
}

static rma_status reach(target *to)
{
    TRY(target_connect(to));
    TRY(rdma_ask_key(to));
    waiter wait = target_waiter(to, "the memory key of");
    while (to->rdma.state == KEY_ASKED) TRY(wait_turn(&wait));
    if (to->rdma.state == KEY_READY &&
        to->rdma.endpoint->transport->ops->direct_threshold(to->rdma.endpoint, true) != SIZE_MAX)
        return RMA_OK;
    return FAIL(RMA_ERR_TRANSPORT,
                "the adapter's atomics cannot reach rank %d; do without RMA_WIN_NIC_ATOMICS",
                to->region.rank);
}

/* Updates of one location apply in the order of their calls, which the adapter does not promise. */
static rma_status await_turn(const nic_job *job, int commuting)
{
    target *to = job->to;
    if (to->region.own->flags & RMA_WIN_UNORDERED) return RMA_OK;
    waiter wait = target_waiter(to, "an earlier atomic to complete on");
    while (to->rdma.endpoint->completed < to->nic.sequence && job->what->low < to->nic.high &&
           to->nic.low < job->what->high && (commuting < 0 || commuting != to->nic.commuting))
        TRY(wait_turn(&wait));
    return RMA_OK;
}

/* Leaves the job's atomics for a flush, or for a later update of the same place, to wait for. */
static void note_in_flight(const nic_job *job, int commuting)
{
    target *to = job->to;
    uint64_t completed = to->rdma.endpoint->completed;
    if (completed >= job->sequence) return;
    bool alone = completed >= to->nic.sequence;
    to->nic.sequence = job->sequence;
    to->nic.low = alone ? job->what->low : min64(to->nic.low, job->what->low);
    to->nic.high = alone ? job->what->high : max64(to->nic.high, job->what->high);
    to->nic.commuting = alone || to->nic.commuting == commuting ? commuting : -1;
    target_note(to, (sequence){0, job->sequence},
                (sequence){0, operation_reads(job->what) ? job->sequence : 0});
}

/* A flush, and the draining of a failed window, wait for it. */
static void note_posted(nic_job *job, uint64_t number)
{
    rdma_note(job->to->rdma.endpoint, number);
    if (!number) return;
    job->sequence = number;
    target_note(job->to, (sequence){0, number}, (sequence){0, 0});
}

static rma_status post(nic_job *job, nic_op op, int64_t offset, uint64_t operand, uint64_t expected,
                       void *old)
{
    target *to = job->to;
    waiter wait = target_waiter(to, "room for an atomic on");
    uint64_t number;
    for (;;) {
        TRY(group_status(wait.group)); /* the target may be freeing the memory */
        if (to->rdma.endpoint->transport->ops->atomic(to->rdma.endpoint, op, job->width, operand, expected,
                                                      old, (uint64_t)offset, to->rdma.key, &number))
            break;
        TRY(wait_turn(&wait));
    }
    note_posted(job, number);
    return RMA_OK;
}

static rma_status await_posted(const nic_job *job)
{
    waiter wait = target_waiter(job->to, "an atomic to complete on");
    while (job->to->rdma.endpoint->completed < job->sequence) TRY(wait_turn(&wait));
    return RMA_OK;
}

static bool is_aligned(const nic_job *job, int64_t offset)
{
    return (job->to->rdma.misalignment + (uint64_t)offset) % job->width == 0;
}

/* The fast path: adjacent elements at every end and an op that the adapter has. Nothing waits. */
static rma_status run_plain(nic_job *job, int commuting)
{
    const operation *what = job->what;
    for (int64_t at = 0; at < what->bytes; at += (int64_t)job->width) {
        uint64_t operand = operation_payload(what, 1) ? word_at(what->source.address + at, job->width) : 0;
        TRY(post(job, job->op, what->offset + at, operand, job->expected,
                 operation_reads(what) ? what->result.address + at : NULL));
        note_in_flight(job, commuting);
    }
    return RMA_OK;
}

/* One plain read gives a batch of adjacent elements first guesses that mostly hold. */
static rma_status guess(nic_job *job, batch *some)
{
    target *to = job->to;
    size_t bytes = some->count * job->width;
    transport_block all = {some->guesses, (uint64_t)some->offsets[0], bytes};
    uint64_t number = 0;
    memset(some->guesses, 0, bytes);
    TRY(group_status(to->handle->group));
    if (job->what->layout || some->count == 1 ||
        !to->rdma.endpoint->transport->ops->transfer(to->rdma.endpoint, false, &all, 1, to->rdma.key,
                                                     &number))
        return RMA_OK;
    note_posted(job, number);
    return await_posted(job);
}

/* Each round tries every open element at once, and a failure shows the value to try next. */
static rma_status swap_until_done(nic_job *job, batch *some)
{
    size_t width = job->width;
    TRY(guess(job, some));
    for (bool again = true; again;) {
        for (size_t i = 0, at = 0; i < some->count; i++, at += width) {
            if (!some->open[i]) continue;
            char wanted[sizeof(uint64_t)];
            memcpy(wanted, some->guesses + at, width);
            op_combine(job->what->op, job->what->type, wanted, some->operands + at, 1);
            TRY(post(job, NIC_COMPARE_SWAP, some->offsets[i], word_at(wanted, width),
                     word_at(some->guesses + at, width), some->olds + at));
        }
        TRY(await_posted(job));
        again = false;
        for (size_t i = 0, at = 0; i < some->count; i++, at += width) {
            if (!some->open[i]) continue;
            some->open[i] = memcmp(some->guesses + at, some->olds + at, width) != 0;
            memcpy(some->guesses + at, some->olds + at, width);
            again |= some->open[i];
        }
    }
    return RMA_OK;
}

/* Hands one misaligned element of a batch to the CPU domain. */
static rma_status divert(const nic_job *job, batch *some, size_t index)
{
    operation one = *job->what;
    one.bytes = (int64_t)job->width;
    one.low = one.offset = some->offsets[index];
    one.high = one.low + one.bytes;
    one.count = 1;
    one.layout = NULL;
    one.scale = NULL;
    one.source_kind = one.result_kind = MEMORY_HOST;
    one.source = (side){.address = some->operands + index * job->width};
    one.result = (side){.address = some->olds + index * job->width};
    return job->by_cpu(job->to, &one);
}

static rma_status run_batch(nic_job *job, batch *some, int commuting)
{
    bool diverted = false;
    bool reads = operation_reads(job->what);
    for (size_t i = 0, at = 0; i < some->count; i++, at += job->width) {
        some->open[i] = is_aligned(job, some->offsets[i]);
        if (!some->open[i]) {
            TRY(divert(job, some, i));
            diverted = true;
        } else if (job->native) {
            TRY(post(job, job->op, some->offsets[i], word_at(some->operands + at, job->width), job->expected,
                     reads ? some->olds + at : NULL));
            note_in_flight(job, commuting);
        }
    }
    if (!job->native) TRY(swap_until_done(job, some));
    if (reads || job->one_by_one) TRY(await_posted(job));
    return diverted ? completion_await_local(job->to) : RMA_OK;
}

static rma_status run_batches(nic_job *job, batch *some, int commuting)
{
    const operation *what = job->what;
    const int64_t width = (int64_t)job->width;
    side part = operation_target(what, NULL);
    walker places;
    side_walk(&part, 0, what->bytes, &places);
    job->one_by_one =
        commuting < 0 && what->op != RMA_NO_OP && what->layout && shape_may_overlap(&places.top);
    for (int64_t at = 0, most = job->one_by_one ? width : BATCH * width; at < what->bytes; at += most) {
        int64_t bytes = min64(what->bytes - at, most);
        some->count = (size_t)(bytes / width);
        for (size_t i = 0; i < some->count; i++)
            some->offsets[i] = (intptr_t)walk_next(&places, width).address;
        if (operation_payload(what, 1))
            TRY(staging_pack(&what->source, what->source_kind, at, some->operands, bytes));
        operation_scale(what, some->operands, bytes);
        TRY(run_batch(job, some, commuting));
        if (operation_reads(what))
            TRY(staging_unpack(&what->result, what->result_kind, at, some->olds, bytes));
    }
    return RMA_OK;
}

bool nic_carries(const target *to, const operation *what)
{
    return (to->region.own->flags & RMA_WIN_NIC_ATOMICS) && operation_updates(what) &&
           adapter_takes(adapter_of(to->handle->window->team), what->type) &&
           (what->layout ||
            (to->rdma.misalignment + (uint64_t)what->offset) % elements[what->type].size == 0);
}

rma_status nic_update(target *to, const operation *what, nic_fallback by_cpu)
{
    const rma_team *team = to->handle->window->team;
    unsigned adapter = adapter_of(team);
    if (!adapter_takes(adapter, what->type)) return by_cpu(to, what);
    TRY(lock_before_access(to, 0));
    TRY(reach(to));
    if (!nic_carries(to, what)) return by_cpu(to, what);

    nic_job job = {.to = to, .by_cpu = by_cpu, .what = what, .width = elements[what->type].size};
    if (what->kind == ACCESS_UPDATE && what->op == RMA_NO_OP) return RMA_OK;
    job.native = find_native(adapter, what, &job.op);
    if (what->kind == ACCESS_SWAP) job.expected = word_at(what->source.address + what->bytes, job.width);
    int commuting = job.native && !operation_reads(what) && job.op != NIC_SWAP ? (int)job.op : -1;
    TRY(await_turn(&job, commuting));
    if (job.native && !what->layout && !what->source.layout && !what->result.layout &&
        !operation_is_staged(what) && !what->scale)
        return run_plain(&job, commuting);

    batch *some = calloc(1, sizeof *some);
    if (!some) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a batch of atomics");
    rma_status status = run_batches(&job, some, commuting);
    /* When a third rank's death ends the wait, results may still land in the batch, so it stays. */
    if (status == RMA_OK || (status != RMA_ERR_PEER && to->rdma.endpoint->completed >= job.sequence))
        free(some);
    return status; // NOLINT(clang-analyzer-unix.Malloc)
}
