/* What all requests about a window share. */
#include "protocol/request.h"

rma_status request_write(target *to, record head, int64_t index, reply_taker take)
{
    TRY(target_connect(to));
    waiter wait = target_waiter(to, "room in the channel to");
    pending_reply *reply = NULL;
    head.bytes = sizeof(wire_target) + (take ? sizeof(wire_reply_tag) : 0);
    TRY(channel_await_room(to->channel, &wait, head.bytes, &(size_t){0}));
    if (take) TRY(reply_expect(to, take, &reply));
    if (target_lock_state(to) != LOCK_REQUESTED) head.form &= (uint8_t)~FORM_PIGGYBACKED;
    char *at =
        wire_put(channel_append(to->channel, head), &(wire_target){to->id, index}, sizeof(wire_target));
    if (reply) wire_put(at, &(wire_reply_tag){reply->id, 0}, sizeof(wire_reply_tag));
    return RMA_OK;
}

rma_status request_write_noted(target *to, record head, reply_taker take)
{
    TRY(request_write(to, head, 0, take));
    target_note(to, (sequence){channel_written(to->channel), 0}, (sequence){0, 0});
    return RMA_OK;
}

bool request_learn_membership(const channel *from, const group *members)
{
    uint64_t *known = per_peer_of(from)->groups;
    size_t at = 0, last = LENGTH(per_peer_of(from)->groups) - 1;
    while (at < last && known[at] != members->id) at++;
    if (known[at] != members->id && !group_has(members, channel_peer(from))) return false;
    memmove(known + 1, known, at * sizeof *known);
    known[0] = members->id;
    return true;
}

bool request_reply_error(const request *in, rma_status status)
{
    wire_error report = {in->place.window, status};
    size_t length = strlen(rma_last_error());
    char *at =
        channel_try_append(in->from, (record){.kind = WIRE_ERROR,
                                              .bytes = (uint32_t)(sizeof in->read + sizeof report + length)});
    if (!at) return false;
    wire_put(wire_put(wire_put(at, &in->read, sizeof in->read), &report, sizeof report), rma_last_error(),
             length);
    return true;
}
