/* Both ends of a copy that the target helps with, by cross-memory attach to the origin.
 *
 * The origin offers the target the first half, copies the second, and takes its offer back unless the target
 * has taken it up. So it never waits for a target that has not begun.
 *
 * An offer is a token in the target's control words, and a WIRE_ASSIST: a wire_target and a wire_offer, with
 * the access_kind in `op`. It has no reply. The token's low bits go from OFFERED to DECLINED, or through
 * TAKEN to that or COPIED. The origin clears it once its own half is done. */
#include "protocol/assist.h"

#include "protocol/rdma.h"
#include "protocol/request.h"

enum { OFFERED, TAKEN, COPIED, DECLINED, STATES };

enum { SHARE_MAX = 1 << 20 /* the target copies with its worker's lock held */ };

typedef struct wire_offer {
    uint64_t token, address; /* in the origin */
    int64_t bytes;
    int64_t rest; /* of the operation, which must be in range too, so that a bad one writes nothing */
} wire_offer;

/* The origin */

static operation piece_of(const operation *whole, int64_t position, int64_t bytes)
{
    operation piece = *whole;
    side *local = whole->kind == ACCESS_PUT ? &piece.source : &piece.result;
    local->address += position;
    piece.low = piece.offset += position;
    piece.high = piece.low + (piece.bytes = bytes);
    return piece;
}

/* Returns the token, or 0 if another origin's stands or the channel is full. */
static uint64_t offer(target *to, const operation *piece, int64_t rest)
{
    static _Atomic uint64_t offers;
    _Atomic uint64_t *word = &to->region.control->offer;
    wire_offer body = {(to->handle->context->id + ++offers) * STATES,
                       (uintptr_t)(piece->kind == ACCESS_PUT ? piece->source.address : piece->result.address),
                       piece->bytes, rest};
    if (!atomic_compare_exchange_strong(word, &(uint64_t){0}, body.token)) return 0;
    char *at = channel_try_append(to->channel, (record){.kind = WIRE_ASSIST,
                                                        .op = (uint8_t)piece->kind,
                                                        .bytes = sizeof(wire_target) + sizeof body});
    if (!at) {
        *word = 0;
        return 0;
    }
    wire_put(wire_put(at, &(wire_target){to->id, piece->offset}, sizeof(wire_target)), &body, sizeof body);
    channel_send(to->channel);
    return body.token;
}

/* Takes an offer back, or finds out what has become of it. */
static rma_status settle(const target *to, uint64_t token, bool *copied)
{
    _Atomic uint64_t *word = &to->region.control->offer;
    waiter wait = target_waiter(to, "its share of a copy from");
    if (atomic_compare_exchange_strong(word, &(uint64_t){token}, 0)) return RMA_OK;
    while (*word == token + TAKEN) TRY(wait_turn(&wait));
    *copied = atomic_exchange(word, 0) == token + COPIED;
    return RMA_OK;
}

rma_status assist_transfer(target *to, const operation *what, bool *done)
{
    bool copied = true;
    int64_t position = 0;
    for (*done = true; *done && copied && position < what->bytes;) {
        int64_t left = what->bytes - position, theirs = min64(left / 2, SHARE_MAX),
                own = theirs < SHARE_MAX || left - 2 * theirs < ASSIST_MIN ? left - theirs : theirs;
        operation first = piece_of(what, position, theirs), second = piece_of(what, position + theirs, own);
        uint64_t token = offer(to, &first, left);
        rma_status status = rdma_transfer(to, &second, done);
        copied = false;
        if (token) TRY(settle(to, token, &copied));
        TRY(status);
        if (*done && !copied) TRY(rdma_transfer(to, &first, done));
        position += theirs + own;
    }
    if (!*done || position == what->bytes) return RMA_OK;
    operation rest = piece_of(what, position, what->bytes - position);
    return rdma_transfer(to, &rest, done);
}

/* The target */

bool assist_serve(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    request in;
    wire_offer share;
    if (!request_begin(&in, from, head, body, false) || !request_take(&in, &share, sizeof share) ||
        head->op > ACCESS_GET || share.bytes <= 0 || share.bytes > min64(share.rest, SHARE_MAX) ||
        share.token % STATES || !share.token)
        return request_is_malformed(from);
    endpoint *back = channel_endpoint(from);
    if (request_is_stale(&in) || !back || !back->transport->copies_at_once) return true;
    exposure *own = in.exposure;
    const transport_ops *ops = back->transport->ops;
    bool writes = head->op == ACCESS_GET;
    bool able = !own->kind && in.place.offset >= 0 && exposure_holds(own, in.place.offset, share.rest) &&
                ops->direct_threshold(back, writes) != SIZE_MAX;
    if (!atomic_compare_exchange_strong(&own->control->offer, &(uint64_t){share.token},
                                        share.token + (able ? TAKEN : DECLINED)) ||
        !able)
        return true;
    transport_block block = {address_at(own->base, in.place.offset), share.address, (size_t)share.bytes};
    bool copied = ops->transfer(back, writes, &block, 1, NULL, &(uint64_t){0});
    own->control->offer = share.token + (copied ? COPIED : DECLINED);
    return true;
}
