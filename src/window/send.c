/* The origin's end of the wire protocol: writes requests. */
#include "window/send.h"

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

int64_t send_rider_bytes(const operation *what)
{
    return is_whole(what) && what->bytes <= WHOLE_MAX ? (int64_t)send_header_bytes(what, true) + what->bytes
                                                      : 0;
}

static uint8_t rider_bit(const target *to)
{
    return to->lock == LOCK_REQUESTED ? FORM_RIDER : 0;
}

/* The data leaves the device before the record is begun, since that can fail. */
static NOINLINE rma_status write_staged(target *to, const operation *what, uint8_t form, wire_piece piece,
                                        int64_t bytes)
{
    memory_lane *lane;
    TRY(staging_borrow(&what->source, what->source_kind, piece.position, bytes, &lane));
    operation staged = *what;
    staged.source = (side){.address = address_at(lane->buffers[0], -piece.position)};
    return memory_lane_give(lane, send_piece(to, &staged, form, piece, bytes, false));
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
        memcpy(send_field(body, &piece, sizeof piece), wire + piece.position, bytes);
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
    size_t header = send_header_bytes(what, false);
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
        rma_status status = UNLIKELY(what->source_kind) ? write_staged(to, what, form, piece, bytes)
                                                        : send_piece(to, what, form, piece, bytes, in_place);
        /* That error invites another try, which would apply the earlier pieces twice. */
        if (UNLIKELY(status == RMA_ERR_NO_MEMORY) && piece.position > 0) team_desert(wait->team, status);
        TRY(status);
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
        TRY(channel_admit(
            out, &wait, send_header_bytes(what, true) + (size_t)operation_payload(what, what->bytes), &room));
        uint8_t form = FORM_WHOLE | rider_bit(to);
        TRY(UNLIKELY(what->source_kind) ? write_staged(to, what, form, (wire_piece){0, 0}, what->bytes)
                                        : send_piece(to, what, form, (wire_piece){0, 0}, what->bytes, false));
    } else {
        /* Its pieces share a layout slot and a verdict at the target, so nothing may come between them. */
        TRY(channel_admit(out, &wait, 1, &room));
        out->writer = &wait;
        rma_status status = send_pieces(to, what, &wait);
        out->writer = NULL;
        TRY(status);
    }
    if (operation_reads(what) && what->bytes > PROMPT_READ) channel_hasten(out, to->local.message);
    return RMA_OK;
}

rma_status send_control(target *to, record head, int64_t index, awaited_kind reply_kind)
{
    TRY(target_connect(to));
    waiter wait = target_waiter(to, "room in the channel to");
    size_t room;
    head.bytes = sizeof(wire_place) + (reply_kind == AWAIT_DATA ? 0 : sizeof(wire_read));
    TRY(channel_admit(to->channel, &wait, head.bytes, &room));
    const awaited *reply = NULL;
    if (reply_kind != AWAIT_DATA && !(reply = reply_await(to, reply_kind))) return send_no_memory();
    head.form &= rider_bit(to);
    char *at =
        send_field(channel_append(to->channel, head), &(wire_place){to->id, index}, sizeof(wire_place));
    if (reply) send_field(at, &(wire_read){reply->id, 0}, sizeof(wire_read));
    /* A signal's receiver waits for it, so it cannot free the window first. The others need a flush. */
    if (head.kind != WIRE_SIGNAL) target_note(to, (tickets){to->channel->written, 0}, (tickets){0, 0});
    return RMA_OK;
}
