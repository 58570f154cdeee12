/* The target's end of signals and keys: it works its control words for ranks that cannot. */
#include "window/serve.h"

static bool serve_key(const request *in)
{
    const registration *memory = in->head->op < TRANSPORT_KINDS ? in->window->registered[in->head->op] : NULL;
    uint64_t address = (uintptr_t)in->window->base;
    size_t bytes = memory ? sizeof address + memory->key_bytes : 0;
    if (!channel_room(in->from, sizeof in->read + bytes)) return false;
    char *body = reply_begin(in, WIRE_ANSWER, bytes);
    if (memory) {
        memcpy(body, &address, sizeof address);
        memcpy(body + sizeof address, memory->key, memory->key_bytes);
    }
    return true;
}

static bool serve_signal(const request *in)
{
    const rma_team *team = in->window->team;
    int64_t limit = in->head->op == SIGNAL_FENCE ? FENCE_ROUNDS : team->size;
    if (in->head->op > SIGNAL_COMPLETE || in->place.offset < 0 || in->place.offset >= limit ||
        (in->head->op == SIGNAL_POST && team->members[in->place.offset] != in->from->peer))
        return malformed(in);
    control_signal(in->window->control, in->head->op, (int)in->place.offset);
    return true;
}

bool serve_control(request *in, const char *body)
{
    const record *head = in->head;
    /* Only a window that has failed is freed with requests under way, and their origin hears of that. */
    if (!in->window || in->window->failed) return true;
    switch (head->kind) {
    case WIRE_SIGNAL: return serve_signal(in);
    case WIRE_UNLOCK: return serve_unlock(in);
    case WIRE_LOCK:
    case WIRE_GRANT: return take_field(in, &in->read, sizeof in->read) ? serve_lock(in, body) : malformed(in);
    case WIRE_KEY: return take_field(in, &in->read, sizeof in->read) ? serve_key(in) : malformed(in);
    default: return malformed(in);
    }
}
