/* A team's barrier and allgather, in a logarithmic number of rounds of messages, and agreement on errors. */
#include "base/error.h"
#include "team/channel.h"
#include "team/team.h"

#include <inttypes.h>
#include <stdlib.h>

/* Starts the body of RECORD_MAIL. In one step a rank gets at most one letter from each other. */
typedef struct envelope {
    uint64_t team, step;
    int64_t total, position;
} envelope;

typedef struct mail {
    const peer *sender;
    envelope label; /* its position is how much has come */
    bool spoilt;    /* its sender has found that the ranks' calls differ */
    struct mail *prev, *next;
    char data[];
} mail;

static mail *mail_find(const rma_context *context, const peer *sender, const envelope *label)
{
    mail *letter = context->mail;
    while (letter && (letter->sender != sender || letter->label.team != label->team ||
                      letter->label.step != label->step))
        letter = letter->next;
    return letter;
}

static int mail_count(const rma_context *context, const peer *sender)
{
    int count = 0;
    for (const mail *letter = context->mail; letter; letter = letter->next) count += letter->sender == sender;
    return count;
}

void mail_receive(channel *from, const record *head, const char *body)
{
    rma_context *context = from->context;
    envelope label = {.total = -1};
    if (head->bytes >= sizeof label) memcpy(&label, body, sizeof label);
    int64_t bytes = (int64_t)head->bytes - (int64_t)sizeof label;
    mail *letter = label.position ? mail_find(context, from->peer, &label) : NULL;
    if (label.position == 0 && label.total >= 0) {
        if (mail_count(context, from->peer) == MAIL_UNREAD_MAX) {
            peer_fail(context, from->peer, "it has begun too many collective calls");
            return;
        }
        if (!(letter = malloc(sizeof *letter + (size_t)label.total))) {
            peer_fail_self(context, "no memory for a peer's part of a collective call");
            return;
        }
        *letter = (mail){.sender = from->peer, .label = label, .spoilt = head->op != 0};
        DL_APPEND(context->mail, letter);
    }
    if (!letter || label.position != letter->label.position ||
        bytes > letter->label.total - letter->label.position) {
        peer_fail(context, from->peer, "it sent a malformed part of a collective call");
        return;
    }
    memcpy(letter->data + letter->label.position, body + sizeof label, (size_t)bytes);
    letter->label.position += bytes;
}

static void mail_free(rma_context *context, mail *letter)
{
    DL_DELETE(context->mail, letter);
    free(letter);
}

void mail_discard(rma_context *context, const rma_team *team)
{
    mail *letter, *next;
    DL_FOREACH_SAFE (context->mail, letter, next)
        if (!team || letter->label.team == team->id) mail_free(context, letter);
}

/* Bytes in the ring that the blocks of all ranks make. They may run over its end into its start. */
typedef struct arc {
    char *ring;
    int64_t around, start, bytes;
} arc;

/* The place of a byte of the arc. Cuts `bytes` down to what is contiguous from there. */
static char *arc_at(const arc *part, int64_t position, int64_t *bytes)
{
    int64_t at = part->start + position;
    if (at >= part->around) at -= part->around;
    *bytes = min64(*bytes, part->around - at);
    return address_at(part->ring, at);
}

static rma_status mail_send(rma_team *team, uint64_t step, int rank, const arc *data, bool spoilt)
{
    channel *to;
    TRY(team_channel(team, rank, &to));
    waiter wait = waiter_for(team, rank, "room in the channel to");
    envelope label = {team->id, step, data->bytes, 0};
    do {
        size_t room;
        int64_t left = data->bytes - label.position;
        TRY(channel_admit(to, &wait, sizeof label + (size_t)min64(left, 1024), &room));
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

static rma_status mail_await(rma_team *team, uint64_t step, int rank, const arc *data)
{
    rma_context *context = team->context;
    waiter wait =
        waiter_for(team, rank, data->bytes ? "the part in a collective call of" : "a barrier to hear from");
    envelope label = {.team = team->id, .step = step};
    mail *letter;
    while (!(letter = mail_find(context, wait.peer, &label)) || letter->label.position < letter->label.total)
        TRY(wait_turn(&wait));
    int64_t sent = letter->label.total;
    for (int64_t position = 0, part; sent == data->bytes && (part = sent - position); position += part) {
        char *into = arc_at(data, position, &part);
        memcpy(into, letter->data + position, (size_t)part);
    }
    bool spoilt = letter->spoilt;
    mail_free(context, letter);
    if (sent == data->bytes)
        return spoilt ? FAIL(RMA_ERR_COUNT, "collective calls differ, as rank %d has found", rank) : RMA_OK;
    return FAIL(RMA_ERR_COUNT,
                "collective calls differ: rank %d sent %" PRId64 " bytes where rank %d expects %" PRId64,
                rank, sent, team->rank, data->bytes);
}

/* Bruck's algorithm, in place, so that it needs no memory. `blocks` has the caller's at its rank.
 * A rank that finds that the calls differ goes on, so that all hear of it and none waits. */
static rma_status circulate(rma_team *team, uint64_t step, void *blocks, int64_t bytes)
{
    TRY(team_status(team));
    bool differ = false;
    for (int64_t have = 1; have < team->size; have *= 2) {
        int source = (int)((team->rank + have) % team->size);
        arc part = {blocks, team->size * bytes, team->rank * bytes, min64(have, team->size - have) * bytes};
        rma_status status =
            mail_send(team, step, (int)((team->rank + team->size - have) % team->size), &part, differ);
        if (UNLIKELY(status != RMA_OK)) return team_desert(team, status);
        part.start = source * bytes;
        status = mail_await(team, step, source, &part);
        if (UNLIKELY(status != RMA_OK && status != RMA_ERR_COUNT)) return status;
        differ |= status != RMA_OK;
    }
    return differ ? RMA_ERR_COUNT : RMA_OK;
}

rma_status rma_barrier(rma_team *team)
{
    if (!team) return FAIL(RMA_ERR_ARG, "rma_barrier: the team is NULL");
    context_lock(team->context);
    return context_leave_pushing(team->context, circulate(team, ++team->steps, NULL, 0));
}

rma_status team_barrier_at(rma_team *team, uint64_t step)
{
    return circulate(team, step, NULL, 0);
}

rma_status rma_allgather(rma_team *team, const void *mine, void *all, int64_t bytes)
{
    int64_t total;
    if (!team || (bytes && (!mine || !all))) return FAIL(RMA_ERR_ARG, "rma_allgather: a NULL argument");
    if (bytes < 0 || __builtin_mul_overflow(bytes, team->size, &total))
        return FAIL(RMA_ERR_COUNT, "cannot gather %" PRId64 " bytes from each rank", bytes);
    if (bytes == 0) return rma_barrier(team);
    memmove((char *)all + team->rank * bytes, mine, (size_t)bytes);
    context_lock(team->context);
    return context_leave_pushing(team->context, circulate(team, ++team->steps, all, bytes));
}

/* Gathers the last of the team's size plus one blocks into the others. */
static rma_status gather(const gathering *ranks, char *blocks, size_t bytes)
{
    const char *mine = blocks + bytes * (size_t)ranks->size;
    if (ranks->team) return rma_allgather(ranks->team, mine, blocks, (int64_t)bytes);
    error_describe("%s", "it gave no reason");
    if (ranks->allgather(mine, blocks, bytes, ranks->argument) == 0) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "the allgather failed: %s", rma_last_error());
}

/* The exchange, in room for a block or an error's text from each rank and one more. */
static rma_status exchange_in(char *blocks, const gathering *ranks, const held_error *own, const void *mine,
                              size_t bytes)
{
    rma_status status = own->status;
    size_t ranks_count = (size_t)ranks->size, pitch = sizeof status + bytes;
    char *last = memset(blocks + ranks_count * pitch, 0, pitch);
    memcpy(last, &status, sizeof status);
    if (status == RMA_OK && bytes) memcpy(last + sizeof status, mine, bytes);
    TRY(gather(ranks, blocks, pitch));
    for (size_t rank = 0; rank < ranks_count; rank++) {
        memcpy(&status, blocks + rank * pitch, sizeof status);
        if (status != RMA_OK) {
            memcpy(blocks + ranks_count * ERROR_TEXT, own->text, ERROR_TEXT);
            TRY(gather(ranks, blocks, ERROR_TEXT));
            return FAIL(status, "on rank %zu: %.*s", rank, ERROR_TEXT - 1, blocks + rank * ERROR_TEXT);
        }
        memmove(blocks + rank * bytes, blocks + rank * pitch + sizeof status, bytes);
    }
    return RMA_OK;
}

/* A rank that has no memory for an exchange must still take part, or the others would wait for ever. */
static NOINLINE rma_status exchange_on_stack(const gathering *ranks, held_error *own, size_t bytes,
                                             size_t room)
{
    char spare[64 << 10];
    error_hold(own, FAIL(RMA_ERR_NO_MEMORY, "no memory to gather from %d ranks", ranks->size));
    if (room <= sizeof spare) return exchange_in(spare, ranks, own, NULL, bytes);
    return ranks->team ? team_desert_unlocked(ranks->team, error_resume(own)) : error_resume(own);
}

rma_status gathering_exchange(const gathering *ranks, rma_status status, const void *mine, size_t bytes,
                              void *all)
{
    held_error own = {0};
    error_hold(&own, status);
    size_t room = ((size_t)ranks->size + 1) * (size_t)max64((int64_t)(sizeof status + bytes), ERROR_TEXT);
    char *blocks = malloc(room);
    if (!blocks) return exchange_on_stack(ranks, &own, bytes, room);
    status = exchange_in(blocks, ranks, &own, mine, bytes);
    if (status == RMA_OK && all)
        memcpy(all, &blocks, sizeof blocks);
    else
        free(blocks);
    return status;
}
