/* The target's end of operations and layouts. It trusts nothing that a record says. */
#include "window/serve.h"
#include "window/staging.h"

#include <stdlib.h>

static NOINLINE bool learn_membership(const channel *from, const rma_team *team)
{
    uint64_t *known = from->conversation->teams;
    size_t at = 0, last = LENGTH(from->conversation->teams) - 1;
    while (at < last && known[at] != team->id) at++;
    if (known[at] != team->id && !team_has(team, from->peer)) return false;
    memmove(known + 1, known, at * sizeof *known);
    known[0] = team->id;
    return true;
}

/* The window that a request names, or NULL. Ids are easy to guess, so the origin must be in its team. */
static ALWAYS_INLINE window *window_of(const request *in)
{
    window *shared = window_find(in->from->context, in->place.window % HANDLE_TAG);
    return shared && (LIKELY(shared->team->id == in->from->conversation->teams[0]) ||
                      learn_membership(in->from, shared->team))
               ? shared
               : NULL;
}

/* Reports the thread's latest error to the origin. */
static NOINLINE bool refuse(const request *in, rma_status status)
{
    wire_error report = {in->place.window, status};
    size_t length = strlen(rma_last_error());
    if (!channel_room(in->from, sizeof in->read + sizeof report + length)) return false;
    char *body = reply_begin(in, WIRE_ERROR, sizeof report + length);
    memcpy(body, &report, sizeof report);
    memcpy(body + sizeof report, rma_last_error(), length);
    return true;
}

/* Rebuilds the origin's operation. `capacity` is all that its target holds. False if it makes no sense. */
static ALWAYS_INLINE bool decode(request *in, int form, operation *what, int64_t *position, int64_t *capacity)
{
    const record *head = in->head;
    wire_piece piece = {0, 0};
    *what =
        (operation){.kind = (access_kind)(head->kind - WIRE_OPERATION), .op = head->op, .type = head->type};
    if (operation_reads(what) && !take_field(in, &in->read, sizeof in->read)) return false;
    if (form != FORM_WHOLE && !take_field(in, &piece, sizeof piece)) return false;
    what->bytes = operation_reads(what) ? in->read.bytes : (int64_t)in->left;
    what->source.address = address_at(in->rest, 0);
    if (operation_payload(what, what->bytes) != (int64_t)in->left || form >= FORM_LAYOUT + LAYOUT_SLOTS)
        return false;

    const rma_layout *layout = form >= FORM_LAYOUT ? in->from->conversation->layouts[form - FORM_LAYOUT]
                                                   : &layout_elements[RMA_BYTE];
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

    if (op_check(what->op, what->type) != RMA_OK || (form >= FORM_LAYOUT && layout->type != what->type))
        return false;
    int64_t unit = operation_unit(what);
    if (what->kind != ACCESS_SWAP)
        return (what->bytes == unit || what->bytes % unit == 0) &&
               (!piece.position || piece.position % unit == 0);
    /* A swap goes by the element's own shape, whatever the layout says. */
    int64_t high = what->high;
    return what->bytes == unit && piece.position == 0 &&
           operation_place(what, what->low, 1, &layout_elements[what->type], capacity) == RMA_OK &&
           what->high == high;
}

/* The first piece is checked for the whole operation, so that a bad one writes nothing at all. Later
 * ones are checked too, since a region may have been detached meanwhile. */
static ALWAYS_INLINE rma_status permit(const request *in, const operation *what, int64_t position,
                                       int64_t bytes, int64_t capacity)
{
    window *shared = in->window;
    if (!shared) return FAIL(RMA_ERR_ARG, "it has freed the window, or shares none of that id");
    TRY(team_status(shared->team));
    if (shared->flavour != FLAVOUR_DYNAMIC)
        return operation_check_range(what, shared->team->rank, shared->bytes);
    bool *rejecting = &in->from->conversation->rejecting,
         in_pieces = (in->head->form & ~FORM_RIDER) != FORM_WHOLE;
    if (position > 0 && in_pieces && *rejecting)
        return FAIL(RMA_ERR_RANGE, "part of it lies outside the attached regions");
    rma_status status = position ? dynamic_check(shared, what, position, bytes)
                                 : dynamic_check_ahead(shared, what, bytes, capacity);
    if (in_pieces) *rejecting = status != RMA_OK;
    return status;
}

/* Answers as much of a reading operation as there is room for. */
static ALWAYS_INLINE bool serve_read(const request *in, operation *what, int64_t position, int64_t capacity,
                                     int64_t *progress)
{
    channel *out = in->from;
    int64_t total = what->bytes, unit = operation_unit(what);
    const char *payload = what->source.address;
    bool in_place = what->kind == ACCESS_GET && !what->layout && total >= WIRE_TAIL_MIN && in->window &&
                    !in->window->kind && (out->endpoint->transport->capabilities & CAP_TAIL);
    /* A tail may bring along the bytes before it, and only those of this call are known to be attached. */
    int64_t first = position + *progress;
    while (*progress < total) {
        int64_t left = total - *progress;
        size_t room = channel_room(out, sizeof in->read + (size_t)min64(left, WIRE_PIECE_MIN));
        if (!room) return false;
        int64_t most =
            min64((int64_t)(room - sizeof in->read), in_place ? left : wire_piece_most(out, total));
        int64_t bytes = left <= most ? left : most - most % unit, at = position + *progress;
        rma_status status = permit(in, what, at, bytes, capacity);
        if (status != RMA_OK) return refuse(in, status);

        what->result.address = reply_begin(in, WIRE_ANSWER, (size_t)bytes);
        what->source.address = address_at(payload, *progress);
        if (in_place)
            channel_send_tail(out, what->result.address, address_at(in->window->base, what->offset + first),
                              at - first, (size_t)bytes);
        else if ((status = window_apply(in->window, what, at, bytes)) != RMA_OK) {
            out->used = (size_t)(what->result.address - out->batch) - sizeof in->read - sizeof(record);
            return refuse(in, status);
        }
        *progress += bytes;
        if (*progress < total) channel_send(out);
    }
    return true;
}

static ALWAYS_INLINE bool serve_operation(request *in, int form, int64_t *progress)
{
    operation what;
    int64_t position, capacity;
    if (!decode(in, form, &what, &position, &capacity)) return malformed(in);
    if (operation_reads(&what)) return serve_read(in, &what, position, capacity, progress);
    rma_status status = permit(in, &what, position, what.bytes, capacity);
    if (status == RMA_OK) status = window_apply(in->window, &what, position, what.bytes);
    return status == RMA_OK || refuse(in, status);
}

static NOINLINE bool serve_layout(request *in)
{
    conversation *talk = in->from->conversation;
    wire_piece piece;
    if (!take_field(in, &piece, sizeof piece) || in->head->form >= LAYOUT_SLOTS || piece.count <= 0 ||
        piece.count > LAYOUT_WIRE_MAX)
        return malformed(in);
    if (piece.position == 0) {
        free(talk->incoming);
        talk->incoming = malloc((size_t)piece.count);
        talk->incoming_bytes = 0;
        talk->incoming_total = piece.count;
        if (!talk->incoming) return no_memory(in);
    }
    if (!talk->incoming || piece.position != talk->incoming_bytes ||
        (int64_t)in->left > talk->incoming_total - talk->incoming_bytes)
        return malformed(in);
    memcpy(talk->incoming + talk->incoming_bytes, in->rest, in->left);
    talk->incoming_bytes += (int64_t)in->left;
    if (talk->incoming_bytes < talk->incoming_total) return true;

    rma_layout **slot = &talk->layouts[in->head->form];
    rma_layout_free(*slot);
    *slot = NULL;
    rma_status status = layout_deserialise(talk->incoming, talk->incoming_total, slot);
    free(talk->incoming);
    talk->incoming = NULL;
    if (status == RMA_ERR_NO_MEMORY) return no_memory(in);
    return status == RMA_OK || give_up_on(in, rma_last_error());
}

/* The short way for what send_small() writes: a short copy or the update of one word, in the host's memory.
 * False, with nothing done, leaves the record to serve_any(), which also finds what is wrong with it. */
static ALWAYS_INLINE bool serve_small(channel *from, const record *head, const char *body, access_kind kind)
{
    const operation what = {.kind = kind, .op = head->op, .type = head->type};
    request in = {.from = from, .rest = body, .left = head->bytes};
    if (!take_field(&in, &in.place, sizeof in.place) ||
        (operation_reads(&what) && !take_field(&in, &in.read, sizeof in.read)))
        return false;
    int64_t offset = in.place.offset, bytes = operation_reads(&what) ? in.read.bytes : (int64_t)in.left;
    window *shared = window_of(&in);
    if ((uint64_t)bytes - 1 >= SEND_SMALL_MAX || operation_payload(&what, bytes) != (int64_t)in.left ||
        !shared || shared->kind || shared->failed || !window_has_in_one_piece(shared, offset, bytes) ||
        (operation_reads(&what) && !channel_room(from, sizeof in.read + (size_t)bytes)))
        return false;

    uint64_t old = 0;
    if (kind == ACCESS_PUT) {
        copy_bytes(address_at(shared->base, offset), in.rest, bytes);
    } else if (operation_updates(&what)) {
        if ((unsigned)what.type >= TYPE_COUNT || bytes != elements[what.type].size ||
            !(kind == ACCESS_SWAP
                  ? update_try_swap(&shared->area, offset, in.rest + bytes, in.rest, &old, what.type)
                  : update_try(&shared->area, offset, in.rest, &old, what.type, what.op)))
            return false;
    }
    if (kind == ACCESS_GET)
        copy_bytes(reply_begin(&in, WIRE_ANSWER, (size_t)bytes), address_at(shared->base, offset), bytes);
    else if (operation_reads(&what))
        memcpy(reply_begin(&in, WIRE_ANSWER, (size_t)bytes), &old, sizeof old); /* records are padded to 8 */
    return true;
}

static NOINLINE bool serve_any(channel *from, const record *head, const char *body, int64_t *progress)
{
    request in = {.from = from, .head = head, .rest = body, .left = head->bytes};
    if (UNLIKELY(head->kind == WIRE_LAYOUT)) return serve_layout(&in);
    if (!take_field(&in, &in.place, sizeof in.place)) return malformed(&in);
    in.window = window_of(&in);
    if (UNLIKELY(head->form & FORM_RIDER) && *progress == 0 && serve_park(&in, body)) return true;
    if (UNLIKELY(head->kind > WIRE_LAYOUT)) return serve_control(&in, body);
    return serve_operation(&in, head->form & ~FORM_RIDER, progress);
}

bool serve_request(channel *from, const record *head, const char *body, int64_t *progress)
{
#define SERVE_SMALL(kind) \
    case WIRE_OPERATION + (kind): served = serve_small(from, head, body, kind); break;
    /* An origin orders its writes by the channel alone, and the program may be watching for the later one.
     * Pairs with its acquire, as in rma_wait_signal(). */
    atomic_thread_fence(memory_order_release);
    bool served = false;
    if (LIKELY(head->form == FORM_WHOLE && *progress == 0)) switch (head->kind) {
            ACCESS_KINDS(SERVE_SMALL)
        default: break;
        }
    return served || serve_any(from, head, body, progress);
}
