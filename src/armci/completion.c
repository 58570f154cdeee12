/* Location consistency, the requests of non-blocking calls, and fences. */
#include "completion.h"

armci_hdl_t completion_blocking;

/* Order and fences */

static allocation *unfenced;

void completion_order(const place *to, action kind, int64_t low, int64_t high)
{
    allocation *in = to->in;
    part *at = to->part;
    if (!in->is_unfenced) {
        in->next_unfenced = unfenced;
        in->is_unfenced = true;
        unfenced = in;
    }
    bool written = at->round == in->round;
    if (written && low < at->high && at->low < high && !(kind == UPDATE && at->only_updates)) {
        must(kind == GET ? rma_flush(in->win, to->rank) : rma_order(job.context));
        if (kind == GET) at->round = 0;
    }
    if (kind == GET) {
        at->read_low = at->read_high && at->read_low < low ? at->read_low : low;
        at->read_high = at->read_high > high ? at->read_high : high;
        return;
    }
    if (low < at->read_high && at->read_low < high) {
        must(rma_flush_local(in->win, to->rank));
        at->read_high = 0;
    }
    at->only_updates = kind == UPDATE && (!written || at->only_updates);
    at->low = written && at->low < low ? at->low : low;
    at->high = written && at->high > high ? at->high : high;
    at->round = in->round;
}

CALL(void, Fence, int process)
{
    job_check_process(process);
    job_lock();
    for (allocation *in = unfenced; in; in = in->next_unfenced) {
        int rank = in->members->handle.abs_to_grp[process];
        if (rank < 0) continue;
        must(rma_flush(in->win, rank));
        in->parts[rank].round = 0;
    }
    job_unlock();
    PARMCI_Access_end(NULL);
}

CALL(void, AllFence, void)
{
    job_check_running();
    job_lock();
    for (; unfenced; unfenced = unfenced->next_unfenced) {
        must(rma_flush_all(unfenced->win));
        unfenced->is_unfenced = false;
        unfenced->round++;
    }
    job_unlock();
    PARMCI_Access_end(NULL);
}

CALL(void, Access_begin, void *memory)
{
    PARMCI_Access_end(memory);
}

CALL(void, Access_end, void *memory)
{
    (void)memory;
    atomic_thread_fence(memory_order_seq_cst);
}

/* Handles. Requests are numbered as they are issued, and a handle is a range of numbers, so it is plain data
 * that the program may copy or drop. Waiting for it also waits for other handles' requests within that range.
 */

enum { REQUESTS_MAX = 1024 };

static struct pending {
    rma_request *request;
    int process;
} ring[REQUESTS_MAX];
static armci_hdl_t live;

/* The part of a handle's range that is in the ring. */
static armci_hdl_t clip(const armci_hdl_t *handle)
{
    unsigned count = live.end - live.first;
    if (!handle || handle->first == handle->end || handle->end - live.first - 1 >= count)
        return (armci_hdl_t){live.end, live.end};
    return (armci_hdl_t){handle->first - live.first < handle->end - live.first ? handle->first : live.first,
                         handle->end};
}

/* Finishes the range's requests for that process, or for any if it is negative. Returns whether none is left.
 */
static bool finish(armci_hdl_t range, int process, bool may_wait)
{
    bool done = true;
    for (unsigned number = range.first; number != range.end && done; number++) {
        struct pending *each = &ring[number % REQUESTS_MAX];
        if (each->request && (process < 0 || each->process == process))
            must(may_wait ? rma_request_wait(&each->request) : rma_request_test(&each->request, &done));
    }
    while (live.first != live.end && !ring[live.first % REQUESTS_MAX].request) live.first++;
    return done;
}

void completion_take(rma_request *request, int process, armci_hdl_t *handle)
{
    if (!request) return;
    if (handle == BLOCKING) {
        must(rma_request_wait(&request));
        return;
    }
    job_lock();
    if (live.end - live.first == REQUESTS_MAX) finish((armci_hdl_t){live.first, live.first + 1}, -1, true);
    if (handle) *handle = (armci_hdl_t){clip(handle).first, live.end + 1};
    ring[live.end++ % REQUESTS_MAX] = (struct pending){request, process};
    job_unlock();
}

static int complete(const armci_hdl_t *handle, int process, bool may_wait)
{
    job_lock();
    bool done = finish(clip(handle), process, may_wait);
    job_unlock();
    return !done;
}

CALL(int, Wait, armci_hdl_t *handle)
{
    return complete(handle, -1, true);
}

CALL(int, Test, armci_hdl_t *handle)
{
    job_turn_mpi_if_due();
    return complete(handle, -1, false);
}

CALL(int, WaitProc, int process)
{
    job_check_process(process);
    return complete(&live, process, true);
}

CALL(int, WaitAll, void)
{
    return complete(&live, -1, true);
}

CALL(void, INIT_HANDLE, armci_hdl_t *handle)
{
    if (handle) *handle = (armci_hdl_t){0};
}

CALL(void, SET_AGGREGATE_HANDLE, armci_hdl_t *handle)
{
    (void)handle;
}

CALL(void, UNSET_AGGREGATE_HANDLE, armci_hdl_t *handle)
{
    PARMCI_Wait(handle);
}
