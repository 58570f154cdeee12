/* Puts, gets and updates by message, at the origin and at the target.
 *
 * The body of WIRE_OPERATION is a wire_target, a wire_reply_tag if it has a result, a wire_fragment unless
 * its form is FORM_WHOLE, and its packed data. The target trusts nothing that a record says, and checks each
 * by itself against its own memory. */
#include "protocol/transfer.h"

#include "datatype/transient.h"
#include "protocol/layout_cache.h"
#include "protocol/lock.h"
#include "protocol/placement.h"

enum {
    WHOLE_MAX = 4096,      /* data that waits for room in one record instead of being cut */
    PACKED_MAX = 64 << 10, /* of a piece that is packed, so that packing overlaps with sending */
    READ_MAX = 1 << 30,    /* that one record asks for */
    PROMPT_READ = 4096,    /* a larger one leaves at once, so that it can overlap with computation */
};

/* The most that one packed piece of a transfer of `total` bytes holds. */
static int64_t piece_most(const channel *out, int64_t total)
{
    int64_t overlap = (int64_t)channel_overlap_bytes(out);
    return overlap ? max64(4 * overlap, total / 4) : PACKED_MAX;
}

static bool may_send_in_place(const channel *out, int64_t total)
{
    return total >= TRANSFER_ZERO_COPY_MIN &&
           (channel_endpoint(out)->transport->capabilities & CAP_ZERO_COPY);
}

/* The origin */

static ALWAYS_INLINE size_t header_bytes(const operation *what, bool whole)
{
    return sizeof(wire_target) + (operation_reads(what) ? sizeof(wire_reply_tag) : 0) +
           (whole ? 0 : sizeof(wire_fragment));
}

static ALWAYS_INLINE size_t whole_bytes(const operation *what)
{
    return header_bytes(what, true) + (size_t)operation_payload(what, what->bytes);
}

static bool is_whole(const operation *what)
{
    return !what->layout && !what->then && operation_payload(what, what->bytes) <= WHOLE_MAX &&
           what->bytes <= READ_MAX;
}

int64_t transfer_piggyback_bytes(const operation *what)
{
    return is_whole(what) && what->bytes <= WHOLE_MAX ? (int64_t)header_bytes(what, true) + what->bytes : 0;
}

/* Writes the record for `bytes` of an operation, for which there is room. */
static ALWAYS_INLINE rma_status write_piece(target *to, const operation *what, uint8_t form,
                                            wire_fragment piece, int64_t bytes, bool in_place)
{
    channel *out = to->channel;
    bool whole = (form & ~(FORM_PIGGYBACKED | FORM_DEPENDENT)) == FORM_WHOLE;
    int64_t payload = operation_payload(what, bytes);
    pending_reply *reply = NULL;
    if (operation_reads(what)) {
        const rma_layout *kept = NULL;
        if (what->result.layout) TRY(transient_keep(what->result.layout, &kept));
        rma_status status = reply_expect(to, NULL, &reply);
        if (UNLIKELY(status != RMA_OK)) {
            rma_layout_free((rma_layout *)kept);
            return status;
        }
        reply->result = (side){what->result.address, what->result.count, kept};
        reply->result_kind = what->result_kind;
        reply->position = piece.position;
        reply->end = piece.position + bytes;
    }
    if (piece.position == 0) to->work.latest_start = channel_written(out);
    char *at = channel_append(out, (record){(uint8_t)(WIRE_OPERATION + what->kind), (uint8_t)what->op,
                                            (uint8_t)what->type, form,
                                            (uint32_t)(header_bytes(what, whole) + (size_t)payload)});
    at = wire_put(at, &(wire_target){to->id, what->offset}, sizeof(wire_target));
    if (reply) at = wire_put(at, &(wire_reply_tag){reply->id, (uint32_t)bytes}, sizeof(wire_reply_tag));
    if (!whole) at = wire_put(at, &piece, sizeof piece);
    if (in_place)
        channel_send_zero_copy(out, at, what->source.address, piece.position, (size_t)payload,
                               piece.position + bytes == what->bytes);
    else if (payload)
        side_pack(&what->source, piece.position, at, payload);
    operation_scale(what, at, payload);
    target_note(to, (sequence){channel_written(out), 0}, (sequence){reply ? channel_written(out) : 0, 0});
    return RMA_OK;
}

/* The same from memory of any kind. Data leaves a device before the record is begun, since that can fail. */
static rma_status write_any_piece(target *to, const operation *what, uint8_t form, wire_fragment piece,
                                  int64_t bytes, bool in_place)
{
    operation staged;
    memory_lane *lane = NULL;
    if (UNLIKELY(what->source_kind)) {
        TRY(staging_borrow(&what->source, what->source_kind, piece.position, bytes, &lane));
        staged = *what;
        staged.source = (side){.address = address_at(lane->buffers[0], -piece.position)};
        what = &staged;
    }
    rma_status status = write_piece(to, what, form, piece, bytes, in_place);
    return lane ? memory_lane_give(lane, status) : status;
}

static rma_status write_pieces(target *to, const operation *what, waiter *wait)
{
    channel *out = to->channel;
    uint8_t slot = 0;
    if (what->layout) TRY(layout_cache_send(out, wait, what->layout, &slot));
    bool supplies = operation_payload(what, 1) > 0;
    bool in_place = supplies && !what->source.layout && !what->source_kind && !what->scale &&
                    may_send_in_place(out, what->bytes);
    size_t header = header_bytes(what, false), room;
    wire_fragment piece = {what->layout ? what->count : what->high - what->low, 0};
    while (piece.position < what->bytes) {
        int64_t left = what->bytes - piece.position;
        TRY(channel_await_room(out, wait,
                               header + (size_t)operation_payload(what, min64(left, WIRE_PIECE_MIN)), &room));
        int64_t most =
            !supplies ? READ_MAX
                      : min64((int64_t)(room - header), in_place ? READ_MAX : piece_most(out, what->bytes));
        int64_t bytes = left <= most ? left : most - most % operation_unit(what);
        rma_status status = write_any_piece(to, what, what->layout ? FORM_LAYOUT + slot : FORM_CONTIGUOUS,
                                            piece, bytes, in_place);
        /* That error invites another try, which would apply the earlier pieces twice. */
        if (UNLIKELY(status == RMA_ERR_NO_MEMORY) && piece.position > 0)
            group_fail_on_error(wait->group, status);
        TRY(status);
        piece.position += bytes;
        if (piece.position < what->bytes) channel_send(out);
    }
    return RMA_OK;
}

/* The replies to all pieces share one copy of a transient layout. */
static rma_status write_pieces_with_layout(target *to, const operation *what, waiter *wait)
{
    operation lasting = *what;
    TRY(transient_keep(what->result.layout, &lasting.result.layout));
    rma_status status = write_pieces(to, &lasting, wait);
    rma_layout_free((rma_layout *)lasting.result.layout);
    return status;
}

static rma_status write_dependent(const dependent_signal *signal, waiter *wait)
{
    TRY(channel_await_room(signal->to->channel, wait, whole_bytes(signal->what), &(size_t){0}));
    return write_any_piece(signal->to, signal->what, FORM_DEPENDENT, (wire_fragment){0, 0},
                           signal->what->bytes, false);
}

rma_status transfer_start(target *to, const operation *what)
{
    channel *out = to->channel;
    waiter wait = target_waiter(to, "room in the channel to");
    TRY(channel_await_room(out, &wait, is_whole(what) ? whole_bytes(what) : 1, &(size_t){0}));
    if (LIKELY(is_whole(what))) {
        uint8_t form = target_lock_state(to) == LOCK_REQUESTED ? FORM_WHOLE | FORM_PIGGYBACKED : FORM_WHOLE;
        TRY(write_any_piece(to, what, form, (wire_fragment){0, 0}, what->bytes, false));
    } else {
        /* Its pieces share a layout's slot and a verdict at the target, so nothing may come between them. */
        channel_reserve(out, &wait);
        rma_status status = (what->result.layout ? write_pieces_with_layout : write_pieces)(to, what, &wait);
        if (what->then && status == RMA_OK) status = write_dependent(what->then, &wait);
        channel_reserve(out, NULL);
        TRY(status);
    }
    if (operation_reads(what) && what->bytes > PROMPT_READ && !what->notified)
        channel_send_early(out, to->work.local.message);
    return RMA_OK;
}

static ALWAYS_INLINE bool write_small(target *to, access_kind kind, record head, int64_t offset,
                                      const void *source, void *result)
{
    const operation what = {.kind = kind,
                            .op = head.op,
                            .type = head.type,
                            .bytes = head.bytes,
                            .offset = offset,
                            .source.address = address_at(source, 0),
                            .result.address = result};
    uint64_t limit = operation_updates(&what) ? to->small_update_limit : to->small_copy_limit;
    return (uint64_t)offset < limit && head.bytes <= limit - (uint64_t)offset &&
           channel_has_small_room(to->channel, whole_bytes(&what)) &&
           write_piece(to, &what, FORM_WHOLE, (wire_fragment){0, 0}, what.bytes, false) == RMA_OK;
}

#define DEFINE_SENDER(kind)                                                                               \
    bool transfer_small_##kind(target *to, int64_t offset, const void *source, void *result, record head) \
    {                                                                                                     \
        rma_win *win = to->handle;                                                                        \
        if (thread_in_handler || exposure_must_stage(to->region.own, source, result)) return false;       \
        worker *held = handle_lock(win);                                                                  \
        bool sent = placement_holds(held, win) && target_lock_state(to) != LOCK_REQUESTED &&              \
                    !group_has_failed(win->group) && write_small(to, kind, head, offset, source, result); \
        handle_unlock(win, RMA_OK);                                                                       \
        return sent;                                                                                      \
    }
ACCESS_KINDS(DEFINE_SENDER)

/* The target */

/* Rebuilds the origin's operation. `capacity` is all that its target holds. False if it makes no sense. */
static bool decode(request *in, operation *what, int64_t *position, int64_t *capacity)
{
    int form = in->head->form & ~FORM_PIGGYBACKED;
    wire_fragment piece = {0, 0};
    if (form != FORM_WHOLE && !request_take(in, &piece, sizeof piece)) return false;
    what->bytes = operation_reads(what) ? in->read.bytes : (int64_t)in->left;
    what->source.address = address_at(in->rest, 0);
    if (operation_payload(what, what->bytes) != (int64_t)in->left || form >= FORM_LAYOUT + LAYOUT_SLOTS)
        return false;

    const rma_layout *layout =
        form >= FORM_LAYOUT ? layout_cache_at(in->from, form - FORM_LAYOUT) : &layout_elements[RMA_BYTE];
    if (form == FORM_WHOLE) {
        what->offset = what->low = in->place.offset;
        *capacity = what->bytes;
        if (__builtin_add_overflow(what->low, what->bytes, &what->high)) return false;
    } else if (!layout || operation_place(what, in->place.offset, piece.count, layout, capacity) != RMA_OK) {
        return false;
    }
    *position = piece.position;
    if (what->bytes == 0 || piece.position < 0 || piece.position > *capacity - what->bytes) return false;
    if (!operation_updates(what)) return true;

    if (op_check(what->op, what->type) != RMA_OK ||
        (form >= FORM_LAYOUT && what->type != (layout->type == RMA_TYPE_MIXED ? RMA_BYTE : layout->type)))
        return false;
    int64_t unit = operation_unit(what);
    if (what->kind != ACCESS_SWAP) return what->bytes % unit == 0 && piece.position % unit == 0;
    /* A swap goes by the element's own shape, whatever the layout says. */
    int64_t high = what->high;
    return what->bytes == unit && piece.position == 0 &&
           operation_place(what, what->low, 1, &layout_elements[what->type], capacity) == RMA_OK &&
           what->high == high;
}

/* The first piece is checked for the whole operation, so that a bad one writes nothing. Later ones are
 * checked too, since a region may have been detached meanwhile, or exposure_check_ahead() may have stopped
 * short. */
static rma_status permit(const request *in, const operation *what, int64_t position, int64_t bytes,
                         int64_t capacity)
{
    if (!in->exposure) return FAIL(RMA_ERR_ARG, "it has freed the window, or shares none of that id");
    TRY(group_status(in->exposure->group));
    bool *refusing = &per_peer_of(in->from)->refusing;
    bool in_pieces = (in->head->form & ~FORM_PIGGYBACKED) != FORM_WHOLE;
    if (position > 0 && in_pieces && *refusing)
        return FAIL(RMA_ERR_RANGE, "part of it lies outside the exposed memory");
    rma_status status = position ? exposure_check(in->exposure, what, position, bytes)
                                 : exposure_check_ahead(in->exposure, what, bytes, capacity);
    if (in_pieces) *refusing = status != RMA_OK;
    return status;
}

/* Answers as much of a reading operation as there is room for. */
static bool serve_read(const request *in, operation *what, int64_t position, int64_t capacity,
                       int64_t *progress)
{
    channel *out = in->from;
    const exposure *own = in->exposure;
    int64_t total = what->bytes, unit = operation_unit(what);
    const char *payload = what->source.address;
    bool in_place =
        what->kind == ACCESS_GET && !what->layout && own && !own->kind && may_send_in_place(out, total);
    /* A zero-copy send may bring along the bytes before it, and only those of this call are known to be
     * exposed. */
    int64_t first = position + *progress;
    while (*progress < total) {
        int64_t left = total - *progress, at = position + *progress;
        size_t room = channel_room(out, sizeof in->read + (size_t)min64(left, WIRE_PIECE_MIN));
        if (!room) return false;
        int64_t most = min64((int64_t)(room - sizeof in->read), in_place ? left : piece_most(out, total));
        int64_t bytes = left <= most ? left : most - most % unit;
        rma_status status = permit(in, what, at, bytes, capacity);
        if (status != RMA_OK) return request_reply_error(in, status);

        what->result.address = request_answer(in, (size_t)bytes);
        what->source.address = address_at(payload, *progress);
        if (in_place) {
            channel_send_zero_copy(out, what->result.address, address_at(own->base, what->offset + first),
                                   at - first, (size_t)bytes, false);
        } else if ((status = exposure_apply(own, &own->area, what, at, bytes)) != RMA_OK) {
            channel_undo_append(out, what->result.address - sizeof in->read);
            return request_reply_error(in, status);
        }
        *progress += bytes;
        if (*progress < total) channel_send(out);
    }
    return true;
}

static NOINLINE bool serve_any(channel *from, const record *head, const char *body, int64_t *progress)
{
    operation what = {.kind = (access_kind)(head->kind - WIRE_OPERATION), .op = head->op, .type = head->type};
    request in;
    int64_t position, capacity;
    record whole = *head;
    if (UNLIKELY(head->form == FORM_DEPENDENT) && what.kind == ACCESS_UPDATE) {
        if (per_peer_of(from)->refusing) return true;
        whole.form = FORM_WHOLE;
        head = &whole;
    }
    if (!request_begin(&in, from, head, body, operation_reads(&what))) return request_is_malformed(from);
    if (UNLIKELY(head->form & FORM_PIGGYBACKED) && *progress == 0 && lock_hold_back(&in)) return true;
    if (!decode(&in, &what, &position, &capacity)) return request_is_malformed(from);
    if (operation_reads(&what)) return serve_read(&in, &what, position, capacity, progress);
    rma_status status = permit(&in, &what, position, what.bytes, capacity);
    if (status == RMA_OK)
        status = exposure_apply(in.exposure, &in.exposure->area, &what, position, what.bytes);
    return status == RMA_OK || request_reply_error(&in, status);
}

/* The short way for what write_small() writes: a short copy or the update of one word, in the host's memory.
 * False, with nothing done, leaves the record to serve_any(), which also finds what is wrong with it. */
static ALWAYS_INLINE bool serve_small(channel *from, const record *head, const char *body, access_kind kind)
{
    const operation what = {.kind = kind, .op = head->op, .type = head->type};
    request in;
    if (!request_begin(&in, from, head, body, operation_reads(&what)) || request_is_stale(&in)) return false;
    exposure *own = in.exposure;
    int64_t offset = in.place.offset, bytes = operation_reads(&what) ? in.read.bytes : (int64_t)in.left;
    if ((uint64_t)bytes - 1 >= TRANSFER_SMALL_MAX || operation_payload(&what, bytes) != (int64_t)in.left ||
        atomic_load_explicit(&own->kind, memory_order_relaxed) || !exposure_holds(own, offset, bytes) ||
        (operation_updates(&what) &&
         ((unsigned)what.type >= TYPE_COUNT || bytes != elements[what.type].size)))
        return false;
    char *answer = operation_reads(&what) ? request_answer(&in, (size_t)bytes) : NULL;
    if (operation_reads(&what) && !answer) return false;

    if (kind == ACCESS_PUT) {
        copy_bytes(address_at(own->base, offset), in.rest, bytes);
    } else if (kind == ACCESS_GET) {
        copy_bytes(answer, address_at(own->base, offset), bytes);
    } else if (!(kind == ACCESS_SWAP
                     ? update_try_swap(&own->area, offset, in.rest + bytes, in.rest, answer, what.type)
                     : update_try(&own->area, offset, in.rest, answer, what.type, what.op))) {
        if (answer) channel_undo_append(from, answer - sizeof in.read);
        return false;
    }
    return true;
}

/* An origin orders its writes by the channel alone, and the program may be watching for the later one. The
 * fence pairs with its acquire, as in rma_wait_signal(). */
#define DEFINE_HANDLER(kind)                                                                           \
    bool transfer_serve_##kind(channel *from, const record *head, const char *body, int64_t *progress) \
    {                                                                                                  \
        atomic_thread_fence(memory_order_release);                                                     \
        return (LIKELY(head->form == FORM_WHOLE && *progress == 0) &&                                  \
                serve_small(from, head, body, kind)) ||                                                \
               serve_any(from, head, body, progress);                                                  \
    }
ACCESS_KINDS(DEFINE_HANDLER)
