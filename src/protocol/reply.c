/* The origin's end of replies. request.h has the target's.
 *
 * WIRE_REPLY is a wire_reply_tag and then data, of which several may answer one request; `op` says that one
 * is the last, if fewer bytes come than were asked for. WIRE_ERROR is a wire_reply_tag, a wire_error and
 * text. */
#include "protocol/reply.h"

/* An error that a target found in a handle's operations, until a flush or a request reports it. */
typedef struct remote_error {
    uint64_t id, position; /* of the target, and of the request on the channel */
    rma_status status;
    char text[ERROR_TEXT];
    struct remote_error *next;
} remote_error;

rma_status reply_expect(target *from, reply_taker take, pending_reply **made)
{
    per_peer *state = per_peer_of(from->channel);
    per_worker *pool = per_worker_of(channel_worker(from->channel));
    pending_reply *reply = pool->spare;
    if (reply)
        pool->spare = reply->next;
    else if (!(reply = malloc(sizeof *reply)))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory to await a reply");
    if (++state->latest_id == 0) state->latest_id = 1;
    reply->id = state->latest_id;
    reply->take = take;
    reply->target = from;
    reply->result.layout = NULL;
    reply->length = NULL;
    reply->asked_at = channel_written(from->channel);
    DL_APPEND(state->pending, reply);
    *made = reply;
    return RMA_OK;
}

static void reply_drop(channel *from, pending_reply *reply)
{
    if (reply->result.layout) rma_layout_free((rma_layout *)reply->result.layout);
    DL_DELETE(per_peer_of(from)->pending, reply);
    LL_PREPEND(per_worker_of(channel_worker(from))->spare, reply);
}

/* Errors */

bool reply_find_error(const target *from)
{
    const remote_error *error = per_peer_of(from->channel)->errors;
    while (error && error->id != from->id) error = error->next;
    return error != NULL;
}

/* Drops those that match. `earliest`, unless NULL, gets a copy of the first. */
static void errors_drop(channel *from, uint64_t id, uint64_t first, uint64_t end, remote_error *earliest)
{
    for (remote_error **link = &per_peer_of(from)->errors, *error; (error = *link);) {
        if (error->id != id || error->position < first || error->position >= end) {
            link = &error->next;
            continue;
        }
        if (earliest && earliest->status == RMA_OK) *earliest = *error;
        *link = error->next;
        free(error);
    }
}

rma_status reply_take_error(channel *from, uint64_t id, int rank, uint64_t first, uint64_t end)
{
    if (LIKELY(!per_peer_of(from)->errors)) return RMA_OK;
    remote_error earliest = {0};
    errors_drop(from, id, first, end, &earliest);
    return earliest.status ? FAIL(earliest.status, "rank %d refused an operation: %s", rank, earliest.text)
                           : RMA_OK;
}

static void error_keep(channel *from, wire_error report, uint64_t position, const char *text, size_t bytes)
{
    remote_error *error = malloc(sizeof *error);
    if (!error) {
        peer_fail_self(channel_worker(from)->context, "no memory for a peer's error report");
        return;
    }
    *error = (remote_error){.id = report.window, .position = position, .status = (rma_status)report.status};
    memcpy(error->text, text, (size_t)min64((int64_t)bytes, ERROR_TEXT - 1));
    LL_APPEND(per_peer_of(from)->errors, error);
}

/* Whether a flush is to come, and has no error yet that is sure to be left for it. */
static bool flush_lacks_error(const channel *from, uint64_t id)
{
    for (const remote_error *error = per_peer_of(from)->errors; error; error = error->next)
        if (error->id == id && error->position == POSITION_OF_WRITES) return false;
    const target *to = per_peer_of(from)->active;
    while (to && to->id != id) to = to->work.next;
    return to != NULL;
}

/* Receiving. These return false for a reply that no honest peer sends. */

/* A flush needs only the first error, but the request of each reading operation needs its own. */
static NOINLINE bool take_error(channel *from, pending_reply *reply, const char *body, size_t bytes)
{
    wire_error report;
    if (bytes < sizeof report || (reply && reply->take)) return false;
    memcpy(&report, body, sizeof report);
    if (report.status <= RMA_OK || report.status > INT8_MAX) return false;
    if (reply || flush_lacks_error(from, report.window))
        error_keep(from, report, reply ? reply->asked_at : POSITION_OF_WRITES, body + sizeof report,
                   bytes - sizeof report);
    if (reply) reply_drop(from, reply);
    return true;
}

/* Data that the device does not take is reported as the target's errors are. */
static NOINLINE void stage_data(channel *from, pending_reply *reply, const char *body, int64_t bytes)
{
    rma_status status = staging_unpack(&reply->result, reply->result_kind, reply->position, body, bytes);
    if (status == RMA_OK) return;
    error_describe("its answer could not be stored here: %s", rma_last_error());
    error_keep(from, (wire_error){reply->target->id, status}, reply->asked_at, rma_last_error(),
               strlen(rma_last_error()));
    reply->end = reply->position + bytes;
}

static bool take_data(channel *from, pending_reply *reply, const char *body, int64_t bytes, bool last)
{
    /* Once a request is acknowledged, its result may be the user's again, unless it waits for a lock. */
    const target *owner = reply->target;
    if (UNLIKELY(bytes > reply->end - reply->position || (channel_acknowledged(from) > reply->asked_at &&
                                                          (target_lock_state(owner) != LOCK_REQUESTED ||
                                                           reply->asked_at < owner->lock.requested_at))))
        return false;
    if (LIKELY(!reply->result_kind))
        side_unpack(&reply->result, reply->position, body, bytes);
    else
        stage_data(from, reply, body, bytes);
    if ((reply->position += bytes) < reply->end && !last) return true;
    if (UNLIKELY(reply->length)) *reply->length = reply->position;
    reply_drop(from, reply);
    return true;
}

static ALWAYS_INLINE bool take(channel *from, const record *head, const char *body)
{
    wire_reply_tag read;
    if (UNLIKELY(head->bytes < sizeof read)) return false;
    memcpy(&read, body, sizeof read);
    body += sizeof read;
    size_t bytes = head->bytes - sizeof read;
    /* None is pending for a put that was refused, or once a window has failed. */
    pending_reply *reply = per_peer_of(from)->pending;
    while (reply && reply->id != read.id) reply = reply->next;
    if (UNLIKELY(head->kind == WIRE_ERROR)) return take_error(from, reply, body, bytes);
    if (UNLIKELY(!reply)) return true;
    if (LIKELY(!reply->take)) return take_data(from, reply, body, (int64_t)bytes, head->op);
    if (!reply->take(reply->target, body, bytes)) return false;
    reply_drop(from, reply);
    return true;
}

bool reply_receive(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    if (UNLIKELY(!take(from, head, body)))
        peer_fail(channel_worker(from)->context, channel_peer(from), "it sent a malformed reply");
    return true;
}

/* Forgetting */

void reply_forget(target *from)
{
    pending_reply *reply, *next;
    DL_FOREACH_SAFE (per_peer_of(from->channel)->pending, reply, next)
        if (reply->target == from) reply_drop(from->channel, reply);
    errors_drop(from->channel, from->id, 0, UINT64_MAX, NULL);
}

void reply_channel_ended(channel *from)
{
    remote_error *error, *next;
    assert(!per_peer_of(from)->pending);
    LL_FOREACH_SAFE (per_peer_of(from)->errors, error, next) free(error);
}

void reply_worker_ended(worker *self)
{
    pending_reply *spare, *next;
    LL_FOREACH_SAFE (per_worker_of(self)->spare, spare, next) free(spare);
}
