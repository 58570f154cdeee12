/* Remote calls, at the origin and at the target.
 *
 * WIRE_CALL is a wire_target, whose offset is unused, a wire_reply_tag, whose id is 0 if no reply is wanted,
 * a wire_fragment unless `form` is FORM_WHOLE, and part of the payload. `op` is the handler's index. */
#include "protocol/call.h"

#include "protocol/completion.h"
#include "protocol/lock.h"
#include "protocol/placement.h"
#include "protocol/transfer.h"
#include "protocol/user_request.h"

#include <rma/call.h>

enum { SMALL_MAX = 2048 /* of a payload or a reply that takes one record, and the stack at the target */ };

typedef struct handler {
    rma_handler function;
    void *argument;
} handler;

/* Running a handler, with the main worker's lock held */

rma_status rma_win_set_handler(rma_win *win, int index, rma_handler function, void *argument)
{
    target *own;
    TRY(handle_check_own(win, "rma_win_set_handler"));
    if (index < 0 || index >= RMA_HANDLERS)
        return FAIL(RMA_ERR_ARG, "a handler's index is 0 to %d, not %d", RMA_HANDLERS - 1, index);
    TRY(target_get(win, win->group->rank, &own)); /* which the handler could not make */
    window *common = win->window;
    worker_lock(context_main(win->context));
    if (!common->handlers) common->handlers = calloc(RMA_HANDLERS, sizeof *common->handlers);
    if (common->handlers) common->handlers[index] = (handler){function, argument};
    return worker_leave(context_main(win->context),
                        common->handlers ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for handlers"));
}

static rma_status invoke(const window *common, int index, rma_invocation *call)
{
    const handler *found = common->handlers && index < RMA_HANDLERS ? &common->handlers[index] : NULL;
    if (!found || !found->function) return FAIL(RMA_ERR_ARG, "it has no handler at index %d", index);
    call->win = common->handles;
    call->base = common->exposure.base;
    call->argument = found->argument;
    int64_t room = call->reply_room;
    thread_in_handler = true;
    rma_status status = found->function(call);
    thread_in_handler = false;
    if (UNLIKELY(status != RMA_OK))
        return FAIL(status > RMA_OK && status <= RMA_ERR_SYSTEM ? status : RMA_ERR_ARG,
                    "its handler %d has returned \"%s\"", index, rma_status_string(status));
    if (LIKELY(call->reply_bytes >= 0 && call->reply_bytes <= room)) return RMA_OK;
    return FAIL(RMA_ERR_COUNT, "its handler %d claims a reply of %" PRId64 " bytes, with room for %" PRId64,
                index, call->reply_bytes, room);
}

/* The origin */

/* The handler gets aligned buffers here too. Its error is the call's own. */
static rma_status call_self(rma_win *win, int index, const void *payload, int64_t bytes,
                            const rma_reply *reply)
{
    int64_t start = round_up(bytes, _Alignof(max_align_t));
    _Alignas(max_align_t) char small[2 * SMALL_MAX];
    char *room = start + reply->room <= (int64_t)sizeof small ? small : malloc((size_t)(start + reply->room));
    if (!room) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a call's payload and reply");
    rma_invocation call = {.origin = win->group->rank,
                           .payload = bytes ? memcpy(room, payload, (size_t)bytes) : room,
                           .payload_bytes = bytes,
                           .reply = room + start,
                           .reply_room = reply->room};
    rma_status status =
        win->window->exposure.flags & RMA_WIN_NIC_ATOMICS ? rma_flush(win, call.origin) : RMA_OK;
    worker_lock(context_main(win->context));
    status = worker_leave(context_main(win->context),
                          status == RMA_OK ? invoke(win->window, index, &call) : status);
    if (status == RMA_OK && call.reply_bytes) memcpy(reply->data, room + start, (size_t)call.reply_bytes);
    if (status == RMA_OK && reply->bytes) *reply->bytes = call.reply_bytes;
    if (room != small) free(room);
    return status;
}

/* Writes the record for `bytes` of the payload, for which there is room. The last brings the reply's tag. */
static ALWAYS_INLINE rma_status write_piece(target *to, int index, const char *payload, wire_fragment piece,
                                            int64_t bytes, const rma_reply *reply)
{
    channel *out = to->channel;
    bool whole = bytes == piece.count;
    pending_reply *awaited = NULL;
    if (reply && piece.position + bytes == piece.count) {
        TRY(reply_expect(to, NULL, &awaited));
        awaited->result = (side){.address = reply->data};
        awaited->result_kind = MEMORY_HOST;
        awaited->position = 0;
        awaited->end = reply->room;
        awaited->length = reply->bytes;
    }
    if (piece.position == 0) to->work.latest_start = channel_written(out);
    size_t header = sizeof(wire_target) + sizeof(wire_reply_tag) + (whole ? 0 : sizeof piece);
    char *at = channel_append(out, (record){.kind = WIRE_CALL,
                                            .op = (uint8_t)index,
                                            .form = whole ? FORM_WHOLE : FORM_CONTIGUOUS,
                                            .bytes = (uint32_t)(header + (size_t)bytes)});
    at = wire_put(at, &(wire_target){to->id, 0}, sizeof(wire_target));
    at = wire_put(at, &(wire_reply_tag){awaited ? awaited->id : 0, awaited ? (uint32_t)reply->room : 0},
                  sizeof(wire_reply_tag));
    if (!whole) at = wire_put(at, &piece, sizeof piece);
    if (bytes) memcpy(at, payload + piece.position, (size_t)bytes);
    target_note(to, (sequence){channel_written(out), 0}, (sequence){awaited ? channel_written(out) : 0, 0});
    return RMA_OK;
}

static NOINLINE rma_status write_pieces(target *to, int index, const char *payload, int64_t total,
                                        const rma_reply *reply)
{
    enum { HEADER = sizeof(wire_target) + sizeof(wire_reply_tag) + sizeof(wire_fragment) };
    waiter wait = target_waiter(to, "room in the channel to");
    rma_status status = RMA_OK;
    wire_fragment piece = {total, 0};
    size_t room;
    TRY(channel_await_room(to->channel, &wait, 1, &room));
    channel_reserve(to->channel, &wait);
    do {
        int64_t left = total - piece.position;
        if ((status = channel_await_room(to->channel, &wait, HEADER + (size_t)min64(left, SMALL_MAX),
                                         &room)) != RMA_OK)
            break;
        int64_t bytes = min64(left, (int64_t)room - HEADER);
        status = write_piece(to, index, payload, piece, bytes, reply);
        piece.position += bytes;
    } while (status == RMA_OK && piece.position < total);
    channel_reserve(to->channel, NULL);
    return status;
}

static ALWAYS_INLINE rma_status send_call(target *to, int index, const void *payload, int64_t bytes,
                                          const rma_reply *reply)
{
    if (UNLIKELY(!to->channel)) TRY(target_connect(to));
    if (UNLIKELY(target_lock_state(to) == LOCK_REQUESTED)) TRY(lock_before_access(to, 0));
    if (UNLIKELY(to->work.unflushed || to->work.remote.direct)) TRY(completion_order_before_message(to));
    /* Messages keep their order by themselves. */
    if (UNLIKELY(!to->calling) && (to->region.route != ROUTE_MESSAGES || to->region.has_views ||
                                   (to->region.own->flags & RMA_WIN_NIC_ATOMICS))) {
        to->calling = true;
        region_close(&to->region);
    }
    atomic_thread_fence(memory_order_release); /* for stores to mapped memory, ahead of the message */
    if (LIKELY(bytes <= SMALL_MAX &&
               channel_has_small_room(to->channel,
                                      sizeof(wire_target) + sizeof(wire_reply_tag) + (size_t)bytes)))
        return write_piece(to, index, payload, (wire_fragment){bytes, 0}, bytes, reply);
    return write_pieces(to, index, payload, bytes, reply);
}

rma_status rma_call(rma_win *win, int rank, int index, const void *payload, int64_t bytes,
                    const rma_reply *reply, rma_request **request)
{
    target *to;
    rma_request *made = NULL;
    int64_t room = reply ? reply->room : 0;
    TRY(refuse_in_handler());
    TRY(target_get(win, rank, &to));
    if (UNLIKELY(index < 0 || index >= RMA_HANDLERS || (bytes && !payload) || (room && !reply->data)))
        return FAIL(RMA_ERR_ARG, "rma_call: a buffer is NULL, or %d is not 0 to %d", index, RMA_HANDLERS - 1);
    if (UNLIKELY((uint64_t)bytes > RMA_CALL_MAX || (uint64_t)room > RMA_CALL_MAX))
        return FAIL(bytes < 0 || room < 0 ? RMA_ERR_COUNT : RMA_ERR_LIMIT,
                    "a call's payload and reply have 0 to %d bytes, not %" PRId64 " and %" PRId64,
                    RMA_CALL_MAX, bytes, room);
    if (UNLIKELY(rank == win->group->rank)) {
        TRY(call_self(win, index, payload, bytes, reply ? reply : &(rma_reply){0}));
    } else {
        if (request && reply) TRY(user_request_allocate(&made));
        handle_lock_to_send(win);
        rma_status status = send_call(to, index, payload, bytes, reply);
        if (made && status == RMA_OK) {
            user_request_start(made, to);
            channel_send_early(to->channel, to->work.local.message);
        }
        if (UNLIKELY(handle_unlock(win, status) != RMA_OK)) {
            free(made);
            return status;
        }
    }
    if (request) *request = made;
    return RMA_OK;
}

rma_status call_await(target *to)
{
    handle_lock(to->handle);
    rma_status status = RMA_OK;
    /* Another thread may make a further call meanwhile. */
    while (status == RMA_OK && target_is_active(to) &&
           channel_acknowledged(to->channel) < to->work.remote.message)
        status = completion_await_messages(to);
    if (status == RMA_OK) {
        to->calling = false;
        region_open(&to->region);
    }
    return handle_unlock(to->handle, status);
}

/* The target */

static rma_status invoke_for(const request *in, rma_invocation *call)
{
    if (!in->exposure) return FAIL(RMA_ERR_ARG, "it has freed the window, or shares none of that id");
    const group *members = in->exposure->group;
    __typeof__(per_peer_of(in->from)->call) *state = &per_peer_of(in->from)->call;
    TRY(group_status(members));
    if (UNLIKELY(state->group != members->id))
        for (state->group = members->id, state->origin = 0;
             members->members[state->origin] != channel_peer(in->from);)
            state->origin++;
    call->origin = state->origin;
    call->reply_room = in->read.bytes;
    return invoke(CONTAINER_OF(in->exposure, window, exposure), in->head->op, call);
}

/* Writes part of a reply, for which there is room. */
static void answer(const request *in, const char *data, int64_t bytes, bool last)
{
    char *at = channel_append(
        in->from,
        (record){.kind = WIRE_REPLY, .op = last, .bytes = (uint32_t)(sizeof in->read + (size_t)bytes)});
    copy_bytes(wire_put(at, &in->read, sizeof in->read), data, bytes);
}

/* A handler must run once, so the room for its reply or its error is found first. */
static ALWAYS_INLINE bool serve_small(const request *in)
{
    _Alignas(max_align_t) char payload[SMALL_MAX], reply[SMALL_MAX];
    if (in->read.id &&
        !channel_room(in->from, sizeof in->read + sizeof(wire_error) + ERROR_TEXT + in->read.bytes))
        return false;
    copy_bytes(payload, in->rest, (int64_t)in->left);
    rma_invocation call = {.payload = payload, .payload_bytes = (int64_t)in->left, .reply = reply};
    rma_status status = invoke_for(in, &call);
    if (LIKELY(status == RMA_OK) && in->read.id) answer(in, reply, call.reply_bytes, true);
    if (LIKELY(status == RMA_OK) || request_reply_error(in, status)) return true;
    per_peer_of(in->from)->call.status = status;
    return false;
}

void call_channel_ended(channel *from)
{
    __typeof__(per_peer_of(from)->call) *state = &per_peer_of(from)->call;
    free(state->payload);
    free(state->reply);
    state->payload = state->reply = NULL;
    state->status = RMA_OK;
}

/* Collects the payload. False if the record makes no sense. */
static bool take_piece(request *in, bool *complete)
{
    __typeof__(per_peer_of(in->from)->call) *state = &per_peer_of(in->from)->call;
    wire_fragment piece = {(int64_t)in->left, 0};
    if ((in->head->form != FORM_WHOLE && !request_take(in, &piece, sizeof piece)) ||
        (uint64_t)piece.count > RMA_CALL_MAX)
        return false;
    if (piece.position == 0) {
        call_channel_ended(in->from);
        state->payload = malloc((size_t)piece.count + 1);
        state->total = piece.count;
        state->received = 0;
        if (!state->payload) return request_finds_no_memory(in->from);
    }
    if (!state->payload || piece.position != state->received ||
        (int64_t)in->left > state->total - state->received)
        return false;
    memcpy(state->payload + state->received, in->rest, in->left);
    *complete = (state->received += (int64_t)in->left) == state->total;
    return true;
}

/* `progress` is 1 once the handler has run, plus the bytes of its reply that have left. */
static NOINLINE bool serve_any(request *in, int64_t *progress)
{
    __typeof__(per_peer_of(in->from)->call) *state = &per_peer_of(in->from)->call;
    if (*progress == 0) {
        bool complete = false;
        if (!take_piece(in, &complete)) return request_is_malformed(in->from);
        if (!complete) return true;
        rma_invocation call = {.payload = state->payload,
                               .payload_bytes = state->total,
                               .reply = state->reply = malloc(in->read.bytes + 1U)};
        state->status = call.reply ? invoke_for(in, &call) : RMA_ERR_NO_MEMORY;
        state->reply_bytes = call.reply_bytes;
        *progress = 1;
    }
    if (state->status != RMA_OK &&
        !request_reply_error(in, FAIL(state->status, "its handler %d is missing or has failed: %s",
                                      in->head->op, rma_status_string(state->status))))
        return false;
    for (bool last = !in->read.id || state->status != RMA_OK; !last;) {
        int64_t sent = *progress - 1, left = state->reply_bytes - sent;
        size_t room = channel_room(in->from, sizeof in->read + (size_t)min64(left, WIRE_PIECE_MIN));
        if (!room) return false;
        int64_t bytes = min64(left, (int64_t)(room - sizeof in->read));
        answer(in, state->reply + sent, bytes, last = bytes == left);
        *progress += bytes;
    }
    call_channel_ended(in->from);
    return true;
}

bool call_serve(channel *from, const record *head, const char *body, int64_t *progress)
{
    request in;
    if (!request_begin(&in, from, head, body, true) || in.read.bytes > RMA_CALL_MAX)
        return request_is_malformed(from);
    if (UNLIKELY(head->form != FORM_WHOLE || in.left > SMALL_MAX || in.read.bytes > SMALL_MAX || *progress))
        return serve_any(&in, progress);
    if (LIKELY(serve_small(&in))) return true;
    *progress = per_peer_of(from)->call.status != RMA_OK; /* only its error is left to send */
    return false;
}
