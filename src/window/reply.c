/* The origin's end of the wire protocol: takes replies. */
#include "window/staging.h"
#include "window/wire.h"

#include <stdlib.h>

conversation *conversation_of(channel *with)
{
    if (UNLIKELY(!with->conversation)) with->conversation = calloc(1, sizeof *with->conversation);
    return with->conversation;
}

awaited *reply_await(target *from, awaited_kind kind)
{
    conversation *talk = from->channel->conversation;
    windows *all = from->handle->context->windows;
    awaited *reply = all->spare;
    if (reply)
        all->spare = reply->next;
    else if (!(reply = malloc(sizeof *reply)))
        return NULL;
    if (++talk->latest_id == 0) talk->latest_id = 1;
    reply->id = talk->latest_id;
    reply->kind = kind;
    reply->target = from;
    reply->result.layout = NULL;
    reply->asked_at = from->channel->written;
    DL_APPEND(talk->awaited, reply);
    return reply;
}

static void reply_drop(channel *from, awaited *reply)
{
    windows *all = from->context->windows;
    if (reply->result.layout) rma_layout_free((rma_layout *)reply->result.layout);
    DL_DELETE(from->conversation->awaited, reply);
    LL_PREPEND(all->spare, reply);
}

static remote_error **error_find(conversation *talk, uint64_t window_id)
{
    remote_error **link = &talk->errors;
    while (*link && (*link)->window != window_id) link = &(*link)->next;
    return link;
}

bool reply_has_error(const channel *from, uint64_t window_id)
{
    return *error_find(from->conversation, window_id) != NULL;
}

static void error_drop(remote_error **link)
{
    remote_error *error = *link;
    if (error) *link = error->next;
    free(error);
}

rma_status reply_take_error(channel *from, uint64_t window_id, int rank, uint64_t first, uint64_t end)
{
    rma_status status = RMA_OK;
    for (remote_error **link = &from->conversation->errors; *link;) {
        const remote_error *error = *link;
        if (error->window != window_id || error->position < first || error->position >= end) {
            link = &(*link)->next;
            continue;
        }
        if (status == RMA_OK)
            status = FAIL(error->status, "rank %d refused an operation: %s", rank, error->text);
        error_drop(link);
    }
    return status;
}

static void error_keep(channel *from, wire_error report, uint64_t position, const char *text, size_t bytes)
{
    remote_error *error = calloc(1, sizeof *error);
    if (!error) {
        peer_fail_self(from->context, "no memory for a peer's error report");
        return;
    }
    error->window = report.window;
    error->position = position;
    error->status = (rma_status)report.status;
    memcpy(error->text, text, (size_t)min64((int64_t)bytes, ERROR_TEXT - 1));
    LL_APPEND(from->conversation->errors, error);
}

/* Whether a flush is to come, and has no error yet that is sure to be left for it. */
static bool flush_lacks_error(const channel *from, uint64_t window_id)
{
    for (const remote_error *error = from->conversation->errors; error; error = error->next)
        if (error->window == window_id && error->position == POSITION_OF_WRITES) return false;
    const target *to = from->conversation->active;
    while (to && to->id != window_id) to = to->peer_next;
    return to != NULL;
}

/* The functions that receive return false for a reply that no honest peer sends. */

/* A flush needs only the first error, but the request of each reading operation needs its own. */
static NOINLINE bool error_receive(channel *from, awaited *reply, const char *body, size_t bytes)
{
    wire_error report;
    if (bytes < sizeof report || (reply && reply->kind != AWAIT_DATA)) return false;
    memcpy(&report, body, sizeof report);
    if (report.status <= RMA_OK || report.status > INT8_MAX) return false;
    bool wanted = reply || flush_lacks_error(from, report.window);
    uint64_t position = reply ? reply->asked_at : POSITION_OF_WRITES;
    if (reply) reply_drop(from, reply); /* first, since a failure to keep the error drops all replies */
    if (wanted) error_keep(from, report, position, body + sizeof report, bytes - sizeof report);
    return true;
}

/* Data that the device does not take is reported as the target's errors are. */
static NOINLINE void result_refuse(channel *from, awaited *reply, rma_status status)
{
    wire_error report = {reply->target->id, status};
    uint64_t position = reply->asked_at;
    reply_drop(from, reply);
    error_describe("its answer could not be stored here: %s", rma_last_error());
    error_keep(from, report, position, rma_last_error(), strlen(rma_last_error()));
}

/* Once a request is acknowledged, its result may be the user's again, unless it rides with a lock. */
static NOINLINE bool precedes_grant(const channel *from, const awaited *reply)
{
    for (const awaited *earlier = from->conversation->awaited; earlier != reply; earlier = earlier->next)
        if (earlier->kind == AWAIT_GRANT && earlier->target == reply->target) return true;
    return false;
}

static bool data_receive(channel *from, awaited *reply, const char *body, int64_t bytes)
{
    if (UNLIKELY(bytes > reply->end - reply->position ||
                 (from->acknowledged > reply->asked_at && !precedes_grant(from, reply))))
        return false;
    rma_status status = RMA_OK;
    if (LIKELY(!reply->result_kind))
        side_unpack(&reply->result, reply->position, body, bytes);
    else
        status = staging_unpack(&reply->result, reply->result_kind, reply->position, body, bytes);
    reply->position += bytes;
    if (UNLIKELY(status != RMA_OK))
        result_refuse(from, reply, status);
    else if (reply->position == reply->end)
        reply_drop(from, reply);
    return true;
}

static bool answer_receive(channel *from, awaited *reply, const char *body, size_t bytes)
{
    uint64_t address = 0;
    if (LIKELY(reply->kind == AWAIT_DATA)) return data_receive(from, reply, body, (int64_t)bytes);
    if (bytes > sizeof address + TRANSPORT_KEY_MAX) return false;
    if (bytes >= sizeof address) memcpy(&address, body, sizeof address);
    if (reply->kind == AWAIT_GRANT)
        lock_end_request(reply->target);
    else if (reply->kind == AWAIT_GLOBAL)
        reply->target->handle->window->locks.verdict = bytes && *body ? VERDICT_GRANTED : VERDICT_REFUSED;
    else
        direct_take_key(reply->target, address, body + sizeof address, address ? bytes - sizeof address : 0);
    reply_drop(from, reply);
    return true;
}

void reply_receive(channel *from, const record *head, const char *body)
{
    wire_read read;
    bool sound = head->bytes >= sizeof read && head->kind <= WIRE_ERROR;
    if (LIKELY(sound)) {
        memcpy(&read, body, sizeof read);
        /* None is awaited for a put that was refused, or once a window has failed. */
        awaited *reply = from->conversation->awaited;
        while (reply && reply->id != read.id) reply = reply->next;
        if (UNLIKELY(head->kind == WIRE_ERROR))
            sound = error_receive(from, reply, body + sizeof read, head->bytes - sizeof read);
        else if (reply)
            sound = answer_receive(from, reply, body + sizeof read, head->bytes - sizeof read);
    }
    if (UNLIKELY(!sound)) peer_fail(from->context, from->peer, "it sent a malformed reply");
}

void reply_forget(target *from)
{
    if (!from->channel) return;
    lock_end_request(from);
    awaited *reply, *next;
    DL_FOREACH_SAFE (from->channel->conversation->awaited, reply, next)
        if (reply->target == from) reply_drop(from->channel, reply);
    for (remote_error **link; *(link = error_find(from->channel->conversation, from->id));) error_drop(link);
}

void conversation_destroy(channel *with)
{
    conversation *talk = with->conversation;
    if (!talk) return;
    while (talk->errors) error_drop(&talk->errors);
    for (int slot = 0; slot < LAYOUT_SLOTS; slot++) rma_layout_free(talk->layouts[slot]);
    free(talk->incoming);
    free(talk);
    with->conversation = NULL;
}
