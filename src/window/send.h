/* Writes an operation's record: inline, since a small operation has little else to do. */
#ifndef WINDOW_SEND_H
#define WINDOW_SEND_H

#include "window/staging.h"
#include "window/wire.h"

static inline size_t send_header_bytes(const operation *what, bool whole)
{
    return sizeof(wire_place) + (operation_reads(what) ? sizeof(wire_read) : 0) +
           (whole ? 0 : sizeof(wire_piece));
}

static inline char *send_field(char *at, const void *field, size_t bytes)
{
    memcpy(at, field, bytes);
    return at + bytes;
}

static inline rma_status send_no_memory(void)
{
    return FAIL(RMA_ERR_NO_MEMORY, "no memory to await a reply");
}

/* Writes the record for `bytes` of an operation, for which there is room. */
static ALWAYS_INLINE rma_status send_piece(target *to, const operation *what, uint8_t form, wire_piece piece,
                                           int64_t bytes, bool in_place)
{
    channel *out = to->channel;
    bool whole = (form & ~FORM_RIDER) == FORM_WHOLE;
    int64_t payload = operation_payload(what, bytes);
    awaited *reply = NULL;
    if (operation_reads(what)) {
        if (!(reply = reply_await(to, AWAIT_DATA))) return send_no_memory();
        reply->result = what->result;
        reply->result_kind = what->result_kind;
        if (what->result.layout) layout_retain(what->result.layout);
        reply->position = piece.position;
        reply->end = piece.position + bytes;
    }
    if (piece.position == 0) to->latest_start = out->written;
    char *at = channel_append(out, (record){(uint8_t)(WIRE_OPERATION + what->kind), (uint8_t)what->op,
                                            (uint8_t)what->type, form,
                                            (uint32_t)(send_header_bytes(what, whole) + (size_t)payload)});
    at = send_field(at, &(wire_place){to->id, what->offset}, sizeof(wire_place));
    if (reply) at = send_field(at, &(wire_read){reply->id, (uint32_t)bytes}, sizeof(wire_read));
    if (!whole) at = send_field(at, &piece, sizeof piece);
    if (in_place) {
        out->asking |= piece.position + bytes == what->bytes;
        channel_send_tail(out, at, what->source.address, piece.position, (size_t)payload);
    } else if (payload) {
        side_pack(&what->source, piece.position, at, payload);
    }
    if (whole) channel_anticipate(out, to->latest_start);
    target_note(to, (tickets){out->written, 0}, (tickets){reply ? out->written : 0, 0});
    return RMA_OK;
}

/* The short way for a few contiguous bytes whose other arguments are right: false, with nothing done,
 * unless a message is their route, they are in range and the channel takes them without a wait. */
static ALWAYS_INLINE bool send_small(target *to, const operation *what)
{
    if (staging_possible(to->handle->window)) return false;
    rma_context *context = to->handle->context;
    context_lock(context);
    uint64_t size = operation_updates(what) ? to->send_update : to->send_copy;
    bool sent =
        (uint64_t)what->offset < size && (uint64_t)what->bytes <= size - (uint64_t)what->offset &&
        to->lock != LOCK_REQUESTED &&
        channel_try_admit(to->channel, NULL,
                          send_header_bytes(what, true) + (size_t)operation_payload(what, what->bytes)) &&
        send_piece(to, what, FORM_WHOLE, (wire_piece){0, 0}, what->bytes, false) == RMA_OK;
    if (sent) channel_send_if_overlapping(to->channel);
    context_unlock(context);
    return sent;
}

#endif
