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
    *reply = (awaited){.id = talk->latest_id, .kind = kind, .target = from};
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

static void error_keep(channel *from, wire_error report, const char *text, size_t bytes)
{
    remote_error *error = calloc(1, sizeof *error);
    if (!error) {
        peer_fail_self(from->context, "no memory for a peer's error report");
        return;
    }
    error->window = report.window;
    error->position = report.position;
    error->status = report.status ? (rma_status)report.status : RMA_ERR_TRANSPORT;
    memcpy(error->text, text, (size_t)min64((int64_t)bytes, ERROR_TEXT - 1));
    LL_APPEND(from->conversation->errors, error);
}

/* A flush needs only the first error, but the request of each reading operation needs its own. */
static void error_receive(channel *from, const char *body, size_t bytes, bool of_read)
{
    wire_error report;
    if (bytes < sizeof report) return;
    memcpy(&report, body, sizeof report);
    if (of_read || !reply_has_error(from, report.window))
        error_keep(from, report, body + sizeof report, bytes - sizeof report);
}

/* False if the device does not take the data, which is then reported as the target's errors are. */
static NOINLINE bool result_stage(const awaited *reply, const char *body, int64_t bytes)
{
    rma_status status = staging_unpack(&reply->result, reply->result_kind, reply->position, body, bytes);
    if (status == RMA_OK) return true;
    error_describe("its answer could not be stored here: %s", rma_last_error());
    error_keep(reply->target->channel, (wire_error){reply->target->id, reply->asked_at, status},
               rma_last_error(), strlen(rma_last_error()));
    return false;
}

/* Returns whether the reply is complete. */
static bool answer_receive(awaited *reply, const char *body, size_t bytes)
{
    uint64_t address = 0;
    switch (reply->kind) {
    case AWAIT_GRANT: lock_granted(reply->target); return true;
    case AWAIT_KEY:
        if (bytes >= sizeof address) memcpy(&address, body, sizeof address);
        direct_take_key(reply->target, address, body + sizeof address, address ? bytes - sizeof address : 0);
        return true;
    default: {
        int64_t taken = min64((int64_t)bytes, reply->end - reply->position);
        if (LIKELY(!reply->result_kind))
            side_unpack(&reply->result, reply->position, body, taken);
        else if (!result_stage(reply, body, taken))
            return true;
        reply->position += taken;
        return reply->position == reply->end;
    }
    }
}

void reply_receive(channel *from, const record *head, const char *body)
{
    wire_read read;
    if (head->bytes < sizeof read) return;
    memcpy(&read, body, sizeof read);
    awaited *reply = from->conversation->awaited;
    while (reply && reply->id != read.id) reply = reply->next;

    if (head->kind == WIRE_ERROR)
        error_receive(from, body + sizeof read, head->bytes - sizeof read, reply != NULL);
    if (reply &&
        (head->kind == WIRE_ERROR || answer_receive(reply, body + sizeof read, head->bytes - sizeof read)))
        reply_drop(from, reply);
}

void reply_forget(target *from)
{
    if (!from->channel) return;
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
