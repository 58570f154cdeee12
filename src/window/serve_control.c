/* The target's end of locks, signals and keys: it works its control words for ranks that cannot. */
#include "window/serve.h"

#include <stdlib.h>

enum { RIDERS_MAX = 1 << 20 /* bytes; far above what an origin sends */ };

/* A remote rank that waits for a lock, with the requests that rode along. */
typedef struct lock_waiter {
    channel *origin;
    window *window;
    lock_claim claim;
    backlog *riders, *grant;
    int64_t rider_bytes;
    struct lock_waiter *prev, *next;
} lock_waiter;

static lock_waiter *waiter_find(const request *in)
{
    lock_waiter *waiting = in->from->context->windows->lock_waiters;
    while (waiting && (waiting->origin != in->from || waiting->window != in->window)) waiting = waiting->next;
    return waiting;
}

static bool serve_lock(const request *in, const char *body)
{
    if (in->head->op > LOCK_PASSING || in->left) return malformed(in);
    if (!channel_room(in->from, sizeof in->read)) return false;
    lock_claim claim = {.mode = in->head->op};
    if (in->head->kind == WIRE_GRANT || lock_word_try(&in->window->control->lock, &claim)) {
        reply_begin(in, WIRE_ANSWER, 0);
        return true;
    }
    if (waiter_find(in)) return give_up_on(in, "it asked for a lock that it waits for already");
    lock_waiter *waiting = malloc(sizeof *waiting);
    backlog *grant = backlog_make(&(record){.kind = WIRE_GRANT, .bytes = in->head->bytes}, body);
    if (!waiting || !grant) {
        free(waiting);
        free(grant);
        return no_memory(in);
    }
    grant->served = true;
    *waiting = (lock_waiter){.origin = in->from, .window = in->window, .claim = claim, .grant = grant};
    DL_APPEND(in->from->context->windows->lock_waiters, waiting);
    in->from->context->service_waits = true;
    return true;
}

static bool serve_unlock(const request *in)
{
    lock_word *word = &in->window->control->lock;
    if (!lock_word_is_held(word, in->head->op)) return give_up_on(in, "it released a lock that is not held");
    lock_word_release(word, in->head->op);
    return true;
}

bool serve_park(const request *in, const char *body)
{
    lock_waiter *waiting = waiter_find(in);
    if (!waiting) return false;
    record head = *in->head;
    head.form &= (uint8_t)~FORM_RIDER;
    waiting->rider_bytes += (int64_t)sizeof head + head.bytes;
    if (waiting->rider_bytes > RIDERS_MAX) return give_up_on(in, "it sent too much ahead of a lock");
    backlog *rider = backlog_make(&head, body);
    if (!rider) return no_memory(in);
    rider->served = true;
    DL_APPEND(waiting->riders, rider);
    return true;
}

static void waiter_remove(windows *all, lock_waiter *waiting)
{
    DL_DELETE(all->lock_waiters, waiting);
    free(waiting);
}

bool serve_lock_waiters(rma_context *context)
{
    windows *all = context->windows;
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (all->lock_waiters, waiting, next) {
        if (!lock_word_try(&waiting->window->control->lock, &waiting->claim)) continue;
        /* The riders go first, so the grant tells the origin that they have been served too. */
        DL_APPEND(waiting->riders, waiting->grant);
        DL_CONCAT(waiting->riders, waiting->origin->backlog);
        waiting->origin->backlog = waiting->riders;
        channel_schedule(waiting->origin);
        waiter_remove(all, waiting);
    }
    return all->lock_waiters != NULL;
}

void serve_forget_waiters(const window *shared)
{
    windows *all = shared->context->windows;
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (all->lock_waiters, waiting, next) {
        if (waiting->window != shared) continue;
        backlog_free(waiting->riders);
        free(waiting->grant);
        waiter_remove(all, waiting);
    }
}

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
