/* Letters, at the sender and at the receiver.
 *
 * RECORD_MAIL is an envelope and then part of the data. Its `op` says whether the letter is spoilt. */
#include "team/mail.h"

#include "base/error.h"
#include "channel/wait.h"

enum { PART_MIN = 1024 /* less room than this is not worth a record */ };

typedef struct envelope {
    uint64_t group, step;
    int64_t total, position;
} envelope;

typedef struct letter {
    const peer *sender;
    envelope label; /* its position is how much has come */
    bool spoilt;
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

rma_status mail_send(const group *members, uint64_t step, int rank, const arc *data, bool spoilt)
{
    waiter wait = waiter_for(context_main(members->context), members, rank, "room in the channel to");
    channel *to;
    TRY(channel_to_member(wait.worker, members, rank, &to));
    envelope label = {members->id, step, data->bytes, 0};
    do {
        size_t room;
        int64_t left = data->bytes - label.position;
        TRY(channel_await_room(to, &wait, sizeof label + (size_t)min64(left, PART_MIN), &room));
        int64_t part = min64(left, (int64_t)(room - sizeof label));
        const char *from = arc_at(data, label.position, &part);
        char *body = channel_append(
            to,
            (record){.kind = RECORD_MAIL, .op = spoilt, .bytes = (uint32_t)(sizeof label + (size_t)part)});
        memcpy(body, &label, sizeof label);
        if (part) memcpy(body + sizeof label, from, (size_t)part);
        label.position += part;
    } while (label.position < data->bytes);
    channel_send(to);
    return RMA_OK;
}

static letter *letter_find(const rma_context *context, const peer *sender, const envelope *label)
{
    letter *found = context->letters;
    while (found && (found->sender != sender || found->label.group != label->group ||
                     found->label.step != label->step))
        found = found->next;
    return found;
}

static int letters_from(const rma_context *context, const peer *sender)
{
    int count = 0;
    for (const letter *each = context->letters; each; each = each->next) count += each->sender == sender;
    return count;
}

static void letter_free(rma_context *context, letter *read)
{
    DL_DELETE(context->letters, read);
    free(read);
}

bool mail_receive(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    rma_context *context = channel_worker(from)->context;
    peer *sender = channel_peer(from);
    envelope label = {.total = -1};
    if (head->bytes >= sizeof label) memcpy(&label, body, sizeof label);
    int64_t bytes = (int64_t)head->bytes - (int64_t)sizeof label;
    letter *kept = label.position ? letter_find(context, sender, &label) : NULL;
    if (label.position == 0 && label.total >= 0) {
        if (letters_from(context, sender) == MAIL_UNREAD_MAX) {
            peer_fail(context, sender, "it has begun too many collective calls");
            return true;
        }
        if (!(kept = malloc(sizeof *kept + (size_t)label.total))) {
            peer_fail_self(context, "no memory for a peer's part of a collective call");
            return true;
        }
        *kept = (letter){.sender = sender, .label = label, .spoilt = head->op != 0};
        DL_APPEND(context->letters, kept);
    }
    if (!kept || label.position != kept->label.position || bytes > kept->label.total - label.position) {
        peer_fail(context, sender, "it sent a malformed part of a collective call");
        return true;
    }
    memcpy(kept->data + label.position, body + sizeof label, (size_t)bytes);
    kept->label.position += bytes;
    return true;
}

rma_status mail_await(const group *members, uint64_t step, int rank, const arc *data)
{
    rma_context *context = members->context;
    waiter wait = waiter_for(context_main(context), members, rank,
                             data->bytes ? "the part in a collective call of" : "a barrier to hear from");
    envelope label = {.group = members->id, .step = step};
    letter *kept;
    while (!(kept = letter_find(context, members->members[rank], &label)) ||
           kept->label.position < kept->label.total)
        TRY(wait_turn(&wait));
    int64_t sent = kept->label.total;
    for (int64_t position = 0, part; sent == data->bytes && (part = sent - position); position += part) {
        char *into = arc_at(data, position, &part);
        memcpy(into, kept->data + position, (size_t)part);
    }
    bool spoilt = kept->spoilt;
    letter_free(context, kept);
    if (sent == data->bytes)
        return spoilt ? FAIL(RMA_ERR_COUNT, "collective calls differ, as rank %d has found", rank) : RMA_OK;
    return FAIL(RMA_ERR_COUNT,
                "collective calls differ: rank %d sent %" PRId64 " bytes where rank %d expects %" PRId64,
                rank, sent, members->rank, data->bytes);
}

void mail_discard(rma_context *context, const group *members)
{
    letter *each, *next;
    DL_FOREACH_SAFE (context->letters, each, next)
        if (!members || each->label.group == members->id) letter_free(context, each);
}
