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

void mail_receive(channel *from, const record *head, const char *body)
{
    rma_context *context = from->context;
    envelope label = {.total = -1};
    if (head->bytes >= sizeof label) memcpy(&label, body, sizeof label);
    int64_t bytes = (int64_t)head->bytes - (int64_t)sizeof label;
    mail *letter = label.position ? mail_find(context, from->peer, &label) : NULL;
    if (label.position == 0 && label.total >= 0 && (letter = malloc(sizeof *letter + (size_t)label.total))) {
        *letter = (mail){.sender = from->peer, .label = label};
        DL_APPEND(context->mail, letter);
    }
    if (!letter || bytes > letter->label.total - letter->label.position) {
        peer_fail(context, from->peer, "its part of a collective call cannot be kept");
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

static rma_status mail_send(rma_team *team, int rank, const char *data, int64_t bytes)
{
    channel *to;
    TRY(team_channel(team, rank, &to));
    waiter wait = waiter_for(team, rank);
    envelope label = {team->id, team->steps, bytes, 0};
    do {
        size_t room;
        TRY(channel_admit(to, &wait, sizeof label + (size_t)min64(bytes - label.position, 1024), &room));
        size_t part = (size_t)min64(bytes - label.position, (int64_t)(room - sizeof label));
        char *body =
            channel_append(to, (record){.kind = RECORD_MAIL, .bytes = (uint32_t)(sizeof label + part)});
        memcpy(body, &label, sizeof label);
        if (part) memcpy(body + sizeof label, data + label.position, part);
        label.position += (int64_t)part;
    } while (label.position < bytes);
    channel_send(to);
    return RMA_OK;
}

static rma_status mail_await(rma_team *team, int rank, char *data, int64_t bytes)
{
    rma_context *context = team->context;
    waiter wait = waiter_for(team, rank);
    envelope label = {.team = team->id, .step = team->steps};
    mail *letter;
    while (!(letter = mail_find(context, wait.peer, &label)) || letter->label.position < letter->label.total)
        TRY(wait_turn(&wait));
    int64_t sent = letter->label.total;
    if (sent == bytes && bytes) memcpy(data, letter->data, (size_t)bytes);
    mail_free(context, letter);
    if (sent == bytes) return RMA_OK;
    return FAIL(RMA_ERR_COUNT,
                "collective calls differ: rank %d sent %" PRId64 " bytes where rank %d expects %" PRId64,
                rank, sent, team->rank, bytes);
}

/* Bruck's algorithm. `blocks` starts with the caller's, and ends up with all, from the caller's on. */
static rma_status circulate(rma_team *team, char *blocks, int64_t bytes)
{
    TRY(team_status(team));
    team->steps++;
    for (int64_t have = 1; have < team->size; have *= 2) {
        int64_t part = min64(have, team->size - have) * bytes;
        TRY(mail_send(team, (int)((team->rank + team->size - have) % team->size), blocks, part));
        TRY(mail_await(team, (int)((team->rank + have) % team->size), address_at(blocks, have * bytes),
                       part));
    }
    return RMA_OK;
}

rma_status rma_barrier(rma_team *team)
{
    if (!team) return FAIL(RMA_ERR_ARG, "rma_barrier: the team is NULL");
    context_lock(team->context);
    return context_leave(team->context, circulate(team, NULL, 0));
}

rma_status rma_allgather(rma_team *team, const void *mine, void *all, int64_t bytes)
{
    int64_t total;
    if (!team || (bytes && (!mine || !all))) return FAIL(RMA_ERR_ARG, "rma_allgather: a NULL argument");
    if (bytes < 0 || __builtin_mul_overflow(bytes, team->size, &total))
        return FAIL(RMA_ERR_COUNT, "cannot gather %" PRId64 " bytes from each rank", bytes);
    if (bytes == 0) return rma_barrier(team);
    char *blocks = malloc((size_t)total);
    if (!blocks) return FAIL(RMA_ERR_NO_MEMORY, "no memory to gather %" PRId64 " bytes", total);
    memcpy(blocks, mine, (size_t)bytes);
    context_lock(team->context);
    rma_status status = context_leave(team->context, circulate(team, blocks, bytes));
    if (status == RMA_OK) {
        int64_t before = team->rank * bytes;
        memcpy((char *)all + before, blocks, (size_t)(total - before));
        memcpy(all, blocks + total - before, (size_t)before);
    }
    free(blocks);
    return status;
}

/* Gathers blocks made of a head and a tail into new memory. */
static rma_status gather(const gathering *ranks, const void *head, size_t head_bytes, const void *tail,
                         size_t tail_bytes, char **all)
{
    size_t bytes = head_bytes + tail_bytes;
    char *blocks = malloc(bytes * ((size_t)ranks->size + 1));
    if (!blocks) return FAIL(RMA_ERR_NO_MEMORY, "no memory to gather from %d ranks", ranks->size);
    char *mine = blocks + bytes * (size_t)ranks->size;
    memcpy(mine, head, head_bytes);
    if (tail_bytes) memcpy(mine + head_bytes, tail, tail_bytes);

    rma_status status = RMA_OK;
    if (ranks->team) {
        status = rma_allgather(ranks->team, mine, blocks, (int64_t)bytes);
    } else {
        error_describe("%s", "it gave no reason");
        if (ranks->allgather(mine, blocks, bytes, ranks->argument))
            status = FAIL(RMA_ERR_BOOTSTRAP, "the allgather failed: %s", rma_last_error());
    }
    if (status == RMA_OK)
        *all = blocks;
    else
        free(blocks);
    return status;
}

static rma_status share_error(const gathering *ranks, int culprit, rma_status status, const char *text)
{
    char *texts;
    TRY(gather(ranks, text, ERROR_TEXT, NULL, 0, &texts));
    error_describe("on rank %d: %.*s", culprit, ERROR_TEXT - 1, texts + (size_t)culprit * ERROR_TEXT);
    free(texts);
    return status;
}

rma_status gathering_exchange(const gathering *ranks, rma_status status, const void *mine, size_t bytes,
                              void *all)
{
    char text[ERROR_TEXT] = "";
    if (status != RMA_OK) strncpy(text, rma_last_error(), sizeof text - 1);
    char *blocks;
    TRY(gather(ranks, &status, sizeof status, mine, bytes, &blocks));
    for (size_t rank = 0; rank < (size_t)ranks->size; rank++) {
        const char *block = blocks + rank * (sizeof status + bytes);
        memcpy(&status, block, sizeof status);
        if (status != RMA_OK) {
            free(blocks);
            return share_error(ranks, (int)rank, status, text);
        }
        memmove(blocks + rank * bytes, block + sizeof status, bytes);
    }
    if (all)
        memcpy(all, &blocks, sizeof blocks);
    else
        free(blocks);
    return RMA_OK;
}
