/* The layout cache, at the origin and at the target.
 *
 * WIRE_LAYOUT is a wire_fragment and then part of the serialised layout, of `count` bytes, for the slot
 * `form`. A count of 0 empties the slot. The origin alone decides what the slots hold. */
#include "protocol/layout_cache.h"

#include "datatype/wire.h"
#include "protocol/request.h"

enum {
    KEPT_BYTES = 64 << 10, /* of serialised layouts, that a target keeps at any time */
    KEPT_LIKE_IT = 3,      /* or so many times the size of the one that is being sent, if that is more */
};

/* The origin */

static rma_status send_slot(channel *to, waiter *wait, unsigned slot, const char *wire, int64_t total)
{
    per_peer *state = per_peer_of(to);
    state->layouts.sent_ids[slot] = 0;
    state->layouts.sent_total += total - state->layouts.sent_bytes[slot];
    state->layouts.sent_bytes[slot] = (uint32_t)total;
    wire_fragment piece = {total, 0};
    do {
        size_t room;
        int64_t left = total - piece.position;
        TRY(channel_await_room(to, wait, sizeof piece + (size_t)min64(left, WIRE_PIECE_MIN), &room));
        size_t bytes = (size_t)min64(left, (int64_t)(room - sizeof piece));
        char *body = channel_append(
            to,
            (record){.kind = WIRE_LAYOUT, .form = (uint8_t)slot, .bytes = (uint32_t)(sizeof piece + bytes)});
        wire_put(wire_put(body, &piece, sizeof piece), wire + piece.position, bytes);
        piece.position += (int64_t)bytes;
    } while (piece.position < total);
    return RMA_OK;
}

/* Empties slots from `first` on. Ids grow, so those that follow a new layout's slot hold the oldest. */
static rma_status evict(channel *to, waiter *wait, unsigned first, int64_t kept)
{
    const per_peer *state = per_peer_of(to);
    for (unsigned slot = first; state->layouts.sent_total > kept; slot = (slot + 1) % LAYOUT_SLOTS)
        if (state->layouts.sent_bytes[slot]) TRY(send_slot(to, wait, slot, "", 0));
    return RMA_OK;
}

rma_status layout_cache_send(channel *to, waiter *wait, const rma_layout *layout, uint8_t *slot)
{
    uint64_t *known = &per_peer_of(to)->layouts.sent_ids[ *slot = (uint8_t)(layout->id % LAYOUT_SLOTS)];
    if (*known == layout->id && layout->id != LAYOUT_TRANSIENT) return RMA_OK;
    int64_t total = layout_wire_size(layout);
    TRY(evict(to, wait, *slot, max64(KEPT_BYTES, KEPT_LIKE_IT * total)));
    char small[1024], *wire = total <= (int64_t)sizeof small ? small : malloc((size_t)total);
    if (!wire) return FAIL(RMA_ERR_NO_MEMORY, "no memory to send a layout of %" PRId64 " bytes", total);
    layout_serialise(layout, wire);
    rma_status status = send_slot(to, wait, *slot, wire, total);
    if (wire != small) free(wire);
    if (status == RMA_OK) *known = layout->id;
    return status;
}

rma_status layout_cache_shrink(const target *to)
{
    if (!to->channel || per_peer_of(to->channel)->layouts.sent_total <= KEPT_BYTES) return RMA_OK;
    waiter wait = target_waiter(to, "room in the channel to");
    TRY(channel_await_room(to->channel, &wait, 1, &(size_t){0}));
    channel_reserve(to->channel, &wait);
    rma_status status = evict(to->channel, &wait, 0, KEPT_BYTES);
    channel_reserve(to->channel, NULL);
    return status;
}

/* The target */

bool layout_cache_serve(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    __typeof__(per_peer_of(from)->layouts) *cache = &per_peer_of(from)->layouts;
    request in = {.rest = body, .left = head->bytes};
    wire_fragment piece;
    if (!request_take(&in, &piece, sizeof piece) || head->form >= LAYOUT_SLOTS || piece.count < 0 ||
        piece.count > LAYOUT_WIRE_MAX)
        return request_is_malformed(from);
    rma_layout **slot = &cache->received[head->form];
    rma_layout_free(*slot);
    *slot = NULL;
    if (piece.count == 0) return true;
    if (piece.position == 0) {
        free(cache->incoming);
        cache->incoming = malloc((size_t)piece.count);
        cache->incoming_bytes = 0;
        cache->incoming_total = piece.count;
        if (!cache->incoming) return request_finds_no_memory(from);
    }
    if (!cache->incoming || piece.position != cache->incoming_bytes ||
        (int64_t)in.left > cache->incoming_total - cache->incoming_bytes)
        return request_is_malformed(from);
    memcpy(cache->incoming + cache->incoming_bytes, in.rest, in.left);
    cache->incoming_bytes += (int64_t)in.left;
    if (cache->incoming_bytes < cache->incoming_total) return true;

    rma_status status = layout_deserialise(cache->incoming, cache->incoming_total, slot);
    free(cache->incoming);
    cache->incoming = NULL;
    if (status == RMA_ERR_NO_MEMORY) return request_finds_no_memory(from);
    return status == RMA_OK || request_fail_peer(from, rma_last_error());
}

void layout_cache_channel_ended(channel *from)
{
    for (int slot = 0; slot < LAYOUT_SLOTS; slot++)
        rma_layout_free(per_peer_of(from)->layouts.received[slot]);
    free(per_peer_of(from)->layouts.incoming);
}
