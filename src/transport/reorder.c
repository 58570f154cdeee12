/* Puts numbered messages in order. */
#include "transport/reorder.h"

#include "base/hash.h"

typedef struct held_message {
    struct held_message *next;
    uint64_t number;
    size_t bytes;
    char message[];
} held_message;

typedef struct reorder_sender {
    uint64_t id;
    uint64_t delivered;
    held_message *held; /* by number */
    UT_hash_handle hh;
} reorder_sender;

static bool hold(reorder_sender *sender, uint64_t number, const void *message, size_t bytes)
{
    held_message *held = malloc(sizeof *held + bytes);
    if (!held) return false;
    held_message **place = &sender->held;
    while (*place && (*place)->number < number) place = &(*place)->next;
    *held = (held_message){*place, number, bytes};
    memcpy(held->message, message, bytes);
    *place = held;
    return true;
}

static void deliver_due(const transport_host *host, reorder_sender *sender)
{
    while (sender->held && sender->held->number == sender->delivered) {
        held_message *held = sender->held;
        sender->held = held->next;
        sender->delivered++;
        host->deliver(host->argument, held->message, held->bytes);
        free(held);
    }
}

void reorder_deliver_held(reorder *self)
{
    self->held = false;
    for (reorder_sender *sender = self->senders; sender; sender = sender->hh.next)
        deliver_due(self->host, sender);
}

void reorder_take(reorder *self, const void *packet, size_t bytes)
{
    const transport_host *host = self->host;
    envelope from;
    if (UNLIKELY(bytes < sizeof from.sender)) return;
    memcpy(&from.sender, packet, sizeof from.sender);
    reorder_sender *sender;
    HASH_FIND_WORD(self->senders, from.sender, sender);
    if (UNLIKELY(!sender)) {
        if (!host->knows(host->argument, from.sender)) return;
        sender = HASH_INSERT(self->senders, id, (reorder_sender){.id = from.sender});
    }
    if (UNLIKELY(bytes < sizeof from)) return; /* a probe, which only makes its sender count */
    memcpy(&from, packet, sizeof from);
    const char *message = (const char *)packet + sizeof from;
    bytes -= sizeof from;

    bool open = self->open;
    self->open = false; /* a loopback may come here from within a send, and so from within deliver() */
    if (LIKELY(sender && open && from.number == sender->delivered)) {
        sender->delivered++;
        host->deliver(host->argument, message, bytes);
        deliver_due(host, sender);
    } else if (self->starved || !sender || !hold(sender, from.number, message, bytes)) {
        /* The order is lost for good. The library, which has failed now, needs none to say so. */
        self->starved = true;
        if (open) host->lost(host->argument, host->self, "no memory for a peer's message");
        if (open) host->deliver(host->argument, message, bytes);
    } else {
        self->held |= !open;
    }
    self->open = open;
}

static void sender_free(reorder_sender *sender)
{
    held_message *held, *next;
    LL_FOREACH_SAFE (sender->held, held, next) free(held);
    free(sender);
}

size_t reorder_senders(const reorder *self)
{
    return HASH_COUNT(self->senders);
}

void reorder_free(reorder *self)
{
    HASH_DESTROY(self->senders, sender_free);
}
