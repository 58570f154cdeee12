/* The origin's end of the wire protocol: writes requests. */
#include "window/staging.h"
#include "window/wire.h"

#include <stdlib.h>

enum {
    WHOLE_MAX = 4096,   /* data that waits for room in one record instead of being cut */
    READ_MAX = 1 << 30, /* that one record asks for */
    PROMPT_READ = 4096, /* a larger one leaves at once, so that it can overlap with computation */
};

static bool is_whole(const operation *what)
{
    return !what->layout && operation_payload(what, what->bytes) <= WHOLE_MAX && what->bytes <= READ_MAX;
}

static size_t header_bytes(const operation *what, bool whole)
{
    return sizeof(wire_place) + (operation_reads(what) ? sizeof(wire_read) : 0) +
           (whole ? 0 : sizeof(wire_piece));
}

int64_t send_rider_bytes(const operation *what)
{
    return is_whole(what) && what->bytes <= WHOLE_MAX ? (int64_t)header_bytes(what, true) + what->bytes : 0;
}

static char *put_field(char *at, const void *field, size_t bytes)
{
    memcpy(at, field, bytes);
    return at + bytes;
}

static rma_status no_memory(void)
{
    return FAIL(RMA_ERR_NO_MEMORY, "no memory to await a reply");
}

static uint8_t rider_bit(const target *to)
{
    return to->lock == LOCK_REQUESTED ? FORM_RIDER : 0;
}

/* Writes the record for `bytes` of an operation, for which there is room. */
static ALWAYS_INLINE rma_status write_piece(target *to, const operation *what, uint8_t form, wire_piece piece,
                                            int64_t bytes, bool in_place)
{
    channel *out = to->channel;
    bool whole = (form & ~FORM_RIDER) == FORM_WHOLE;
    int64_t payload = operation_payload(what, bytes);
    awaited *reply = NULL;
    if (operation_reads(what)) {
        if (!(reply = reply_await(to, AWAIT_DATA))) return no_memory();
        reply->result = what->result;
        reply->result_kind = what->result_kind;
        reply->asked_at = out->written;
        if (what->result.layout) layout_retain(what->result.layout);
        reply->position = piece.position;
        reply->end = piece.position + bytes;
    }
    if (piece.position == 0) to->latest_start = out->written;
    char *at = channel_append(out, (record){(uint8_t)(WIRE_OPERATION + what->kind), (uint8_t)what->op,
                                            (uint8_t)what->type, form,
                                            (uint32_t)(header_bytes(what, whole) + (size_t)payload)});
    at = put_field(at, &(wire_place){to->id, what->offset}, sizeof(wire_place));
    if (reply) at = put_field(at, &(wire_read){reply->id, (uint32_t)bytes}, sizeof(wire_read));
    if (!whole) at = put_field(at, &piece, sizeof piece);
    target_note(to, (tickets){out->written, 0}, (tickets){reply ? out->written : 0, 0});
    if (in_place) {
        out->asking |= piece.position + bytes == what->bytes;
        channel_send_tail(out, at, what->source.address, piece.position, (size_t)payload);
    } else if (payload) {
        side_pack(&what->source, piece.position, at, payload);
    }
    return RMA_OK;
}

/* The data leaves the device before the record is begun, since that can fail. */
static NOINLINE rma_status write_staged(target *to, const operation *what, uint8_t form, wire_piece piece,
                                        int64_t bytes)
{
    memory_lane *lane;
    TRY(staging_borrow(&what->source, what->source_kind, piece.position, bytes, &lane));
    operation staged = *what;
    staged.source = (side){.address = address_at(lane->buffers[0], -piece.position)};
    return memory_lane_give(lane, write_piece(to, &staged, form, piece, bytes, false));
}

static rma_status send_serialised(channel *out, waiter *wait, uint8_t slot, const char *wire, int64_t total)
{
    for (wire_piece piece = {total, 0}; piece.position < total;) {
        size_t room;
        int64_t left = total - piece.position;
        TRY(channel_admit(out, wait, sizeof piece + (size_t)min64(left, WIRE_PIECE_MIN), &room));
        size_t bytes = (size_t)min64(left, (int64_t)(room - sizeof piece));
        char *body = channel_append(
            out, (record){.kind = WIRE_LAYOUT, .form = slot, .bytes = (uint32_t)(sizeof piece + bytes)});
        memcpy(put_field(body, &piece, sizeof piece), wire + piece.position, bytes);
        piece.position += (int64_t)bytes;
    }
    return RMA_OK;
}

/* The target keeps the latest layouts, so one that is used again is not sent again. */
static rma_status send_layout(channel *out, waiter *wait, const rma_layout *layout, uint8_t *form)
{
    uint8_t slot = (uint8_t)(layout->id % LAYOUT_SLOTS);
    uint64_t *known = &out->conversation->sent_layouts[slot];
    *form = FORM_LAYOUT + slot;
    if (*known == layout->id) return RMA_OK;
    int64_t total = layout_wire_size(layout);
    char *wire = malloc((size_t)total);
    if (!wire) return FAIL(RMA_ERR_NO_MEMORY, "no memory to send a layout of %" PRId64 " bytes", total);
    layout_serialise(layout, wire);
    rma_status status = send_serialised(out, wait, slot, wire, total);
    free(wire);
    *known = status == RMA_OK ? layout->id : 0;
    return status;
}

static rma_status send_pieces(target *to, const operation *what, waiter *wait)
{
    channel *out = to->channel;
    uint8_t form = FORM_CONTIGUOUS;
    if (what->layout) TRY(send_layout(out, wait, what->layout, &form));
    bool supplies = operation_payload(what, 1) > 0;
    bool in_place = supplies && !what->source.layout && !what->source_kind && what->bytes >= WIRE_TAIL_MIN &&
                    (out->endpoint->transport->capabilities & CAP_TAIL);
    size_t header = header_bytes(what, false);
    wire_piece piece = {what->layout ? what->count : what->high - what->low, 0};
    while (piece.position < what->bytes) {
        size_t room;
        int64_t left = what->bytes - piece.position;
        TRY(channel_admit(out, wait, header + (size_t)operation_payload(what, min64(left, WIRE_PIECE_MIN)),
                          &room));
        int64_t most = !supplies ? READ_MAX
                                 : min64((int64_t)(room - header),
                                         in_place ? READ_MAX : wire_piece_most(out, what->bytes));
        int64_t bytes = left <= most ? left : most - most % operation_unit(what);
        TRY(UNLIKELY(what->source_kind) ? write_staged(to, what, form, piece, bytes)
                                        : write_piece(to, what, form, piece, bytes, in_place));
        piece.position += bytes;
        if (piece.position < what->bytes) channel_send(out);
    }
    return RMA_OK;
}

rma_status send_operation(target *to, const operation *what)
{
    channel *out = to->channel;
    waiter wait = target_waiter(to, "room in the channel to");
    size_t room;
    if (LIKELY(is_whole(what))) {
        TRY(channel_admit(out, &wait, header_bytes(what, true) + (size_t)operation_payload(what, what->bytes),
                          &room));
        uint8_t form = FORM_WHOLE | rider_bit(to);
        TRY(UNLIKELY(what->source_kind)
                ? write_staged(to, what, form, (wire_piece){0, 0}, what->bytes)
                : write_piece(to, what, form, (wire_piece){0, 0}, what->bytes, false));
    } else {
        /* Its pieces share a layout slot and a verdict at the target, so nothing may come between them. */
        TRY(channel_admit(out, &wait, 1, &room));
        out->writer = &wait;
        rma_status status = send_pieces(to, what, &wait);
        out->writer = NULL;
        TRY(status);
    }
    if (operation_reads(what) && what->bytes > PROMPT_READ) channel_ask(out, to->local.message);
    return RMA_OK;
}

static ALWAYS_INLINE bool try_whole(target *to, const operation *what)
{
    uint64_t size = operation_updates(what) ? to->send_update : to->send_copy;
    return (uint64_t)what->offset < size && (uint64_t)what->bytes <= size - (uint64_t)what->offset &&
           to->lock < LOCK_DEFERRED &&
           channel_try_admit(to->channel, NULL,
                             header_bytes(what, true) + (size_t)operation_payload(what, what->bytes)) &&
           write_piece(to, what, FORM_WHOLE, (wire_piece){0, 0}, what->bytes, false) == RMA_OK;
}

bool send_small(target *to, access_kind kind, int64_t offset, const void *source, void *result, int64_t bytes,
                rma_type type, rma_op op)
{
    if (staging_possible(to->handle->window)) return false;
    operation what = {.op = op,
                      .type = type,
                      .bytes = bytes,
                      .offset = offset,
                      .source.address = address_at(source, 0),
                      .result.address = result};
    rma_context *context = to->handle->context;
    bool sent = false;
    context_lock(context);
    /* A copy for each kind, in which the tests of the kind fold away. */
#define TRY_WHOLE(constant) \
    case constant: what.kind = (constant), sent = try_whole(to, &what); break;
    switch (kind) {
        ACCESS_KINDS(TRY_WHOLE)
    }
    if (sent) channel_send_if_overlapping(to->channel);
    context_unlock(context);
    return sent;
}

rma_status send_control(target *to, record head, int64_t index, awaited_kind reply_kind)
{
    TRY(target_connect(to));
    waiter wait = target_waiter(to, "room in the channel to");
    size_t room;
    head.bytes = sizeof(wire_place) + (reply_kind == AWAIT_DATA ? 0 : sizeof(wire_read));
    TRY(channel_admit(to->channel, &wait, head.bytes, &room));
    const awaited *reply = NULL;
    if (reply_kind != AWAIT_DATA && !(reply = reply_await(to, reply_kind))) return no_memory();
    if (head.kind == WIRE_UNLOCK) head.form = rider_bit(to);
    char *at = put_field(channel_append(to->channel, head), &(wire_place){to->id, index}, sizeof(wire_place));
    if (reply) put_field(at, &(wire_read){reply->id, 0}, sizeof(wire_read));
    /* A signal's receiver waits for it, so it cannot free the window first. The others need a flush. */
    if (head.kind != WIRE_SIGNAL) target_note(to, (tickets){to->channel->written, 0}, (tickets){0, 0});
    return RMA_OK;
}
