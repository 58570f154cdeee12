/* Letters, at the sender and at the receiver.
 *
 * RECORD_MAIL is an envelope and then part of the data. Its `op` says whether the letter is spoilt. */
#include "team/mail.h"

#include "base/error.h"
#include "channel/wait.h"
#include "copy/copy.h"

enum {
    PART_MIN = 1024, /* less room than this is not worth a record */
    PART_OVERLAP =
        32 << 10, /* to a peer on the node, which copies one part out while the next is copied in */
    ZERO_COPY_MIN = 32 << 10,
};

typedef struct envelope {
    uint64_t group, step, signature;
    int64_t total, position;
} envelope;

/* One that comes before its reader asks for it has its data behind it. Otherwise it is the reader's own. */
typedef struct letter {
    envelope label; /* its position is how much has come, and its total is -1 until it begins */
    bool spoilt;
    arc place; /* takes the data if that is its size */
    struct letter *prev, *next;
    char data[];
} letter;

/* The place of a byte of the arc. Cuts `bytes` down to what is contiguous from there. */
static char *arc_at(const arc *part, int64_t position, int64_t *bytes)
{
    int64_t at = part->start + position;
    if (at >= part->around) at -= part->around;
    *bytes = min64(*bytes, part->around - at);
    return address_at(part->buffer, at);
}

static void arc_fill(const arc *place, int64_t position, const char *data, int64_t bytes)
{
    for (int64_t part; (part = bytes); position += part, data += part, bytes -= part) {
        char *into = arc_at(place, position, &part);
        copy_run(into, data, (size_t)part);
    }
}

static rma_status send_letter(const postmark *call, int rank, const arc *data, bool spoilt)
{
    const group *members = call->members;
    waiter wait = waiter_for(context_main(members->context), members, rank, "room in the channel to");
    channel *to;
    TRY(channel_to_member(wait.worker, members, rank, &to));
    unsigned able = channel_endpoint(to)->transport->capabilities;
    envelope label = {members->id, call->step, call->signature, data->bytes, 0};
    do {
        size_t room;
        int64_t left = data->bytes - label.position;
        TRY(channel_await_room(to, &wait, sizeof label + (size_t)min64(left, PART_MIN), &room));
        int64_t part =
            min64(min64(left, (int64_t)(room - sizeof label)), able & CAP_REMOTE ? left : PART_OVERLAP);
        bool in_place = (able & CAP_ZERO_COPY) && part >= ZERO_COPY_MIN;
        const char *from = arc_at(data, label.position, &part);
        char *body = channel_append(
            to,
            (record){.kind = RECORD_MAIL, .op = spoilt, .bytes = (uint32_t)(sizeof label + (size_t)part)});
        memcpy(body, &label, sizeof label);
        if (in_place) {
            channel_send_zero_copy(to, body + sizeof label, data->buffer, from - data->buffer, (size_t)part,
                                   false);
        } else {
            if (part) memcpy(body + sizeof label, from, (size_t)part);
            channel_send(to);
        }
        label.position += part;
    } while (label.position < data->bytes);
    return RMA_OK;
}

static bool is_complete(const letter *each)
{
    return each->label.position == each->label.total;
}

/* The first of that sender and step, or with `open` the first that is not complete. */
static letter *letter_find(const peer *sender, const envelope *label, bool open)
{
    letter *found = sender->letters;
    while (found && (found->label.group != label->group || found->label.step != label->step ||
                     (open && is_complete(found))))
        found = found->next;
    return found;
}

static int letters_from(const peer *sender, uint64_t team)
{
    int count = 0;
    for (const letter *each = sender->letters; each; each = each->next) count += each->label.group == team;
    return count;
}

bool mail_receive(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    rma_context *context = channel_worker(from)->context;
    peer *sender = channel_peer(from);
    envelope label = {.total = -1};
    if (head->bytes >= sizeof label) memcpy(&label, body, sizeof label);
    int64_t bytes = (int64_t)head->bytes - (int64_t)sizeof label;
    letter *kept = letter_find(sender, &label, true);
    if (!kept && label.position == 0 && label.total >= 0) {
        if (letters_from(sender, label.group) == MAIL_UNREAD_MAX) {
            peer_fail(context, sender, "it has begun too many collective calls");
            return true;
        }
        if (!(kept = malloc(sizeof *kept + (size_t)label.total))) {
            peer_fail_self(context, "no memory for a peer's part of a collective call");
            return true;
        }
        *kept = (letter){.label = label, .place = arc_of(kept->data, label.total)};
        DL_APPEND(sender->letters, kept);
    }
    if (kept && kept->label.total < 0) {
        kept->label.total = label.total;
        kept->label.signature = label.signature;
    }
    /* A reader that has left after a failure takes the beginning of its letter along. */
    if (!kept && label.total >= 0 && context->directory.dead) return true;
    if (!kept || bytes < 0 || label.position != kept->label.position ||
        bytes > kept->label.total - label.position) {
        peer_fail(context, sender, "it sent a malformed part of a collective call");
        return true;
    }
    kept->spoilt = head->op != 0;
    if (kept->place.bytes == kept->label.total)
        arc_fill(&kept->place, label.position, body + sizeof label, bytes);
    kept->label.position += bytes;
    return true;
}

/* What is still to come of an early letter goes straight to its reader. */
static void letter_take_over(peer *sender, letter *early, letter *own)
{
    own->label = early->label;
    own->spoilt = early->spoilt;
    if (own->place.bytes == early->label.total) arc_fill(&own->place, 0, early->data, early->label.position);
    DL_REPLACE_ELEM(sender->letters, early, own);
    free(early);
}

static rma_status await_letter(const postmark *call, int rank, const letter *kept)
{
    const group *members = call->members;
    const arc *data = &kept->place;
    waiter wait = waiter_for(context_main(members->context), members, rank,
                             data->bytes ? "the part in a collective call of" : "a barrier to hear from");
    wait.pace.collective = true;
    while (!is_complete(kept)) TRY(wait_turn(&wait));
    if (kept->label.total != data->bytes)
        return FAIL(RMA_ERR_COUNT,
                    "collective calls differ: rank %d sent %" PRId64 " bytes where rank %d expects %" PRId64,
                    rank, kept->label.total, members->rank, data->bytes);
    if (kept->label.signature != call->signature)
        return FAIL(RMA_ERR_COUNT,
                    "collective calls differ: rank %d has another call, root, count, type or op than rank %d",
                    rank, members->rank);
    return kept->spoilt ? FAIL(RMA_ERR_COUNT, "collective calls differ, as rank %d has found", rank) : RMA_OK;
}

rma_status mail_swap(const postmark *call, int to, arc out, int from, arc in, bool spoilt)
{
    const group *members = call->members;
    peer *sender = from < 0 ? NULL : members->members[from];
    letter own = {.label = {members->id, call->step, 0, -1, 0}, .place = in};
    letter *early = sender ? letter_find(sender, &own.label, false) : NULL;
    if (early)
        letter_take_over(sender, early, &own);
    else if (sender)
        DL_APPEND(sender->letters, &own);
    rma_status status = to < 0 ? RMA_OK : group_fail_on_error(members, send_letter(call, to, &out, spoilt));
    if (status == RMA_OK && sender) status = await_letter(call, from, &own);
    if (sender) DL_DELETE(sender->letters, &own);
    return status;
}

static void discard_from(peer *sender, const group *members)
{
    letter *each, *next;
    DL_FOREACH_SAFE (sender->letters, each, next) {
        if (members && each->label.group != members->id) continue;
        DL_DELETE(sender->letters, each);
        free(each);
    }
}

void mail_discard(const group *members)
{
    for (int rank = 0; rank < members->size; rank++) discard_from(members->members[rank], members);
}

void mail_discard_all(rma_context *context)
{
    for (peer *each = context->directory.peers; each; each = each->hh.next) discard_from(each, NULL);
}
