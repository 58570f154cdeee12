/* A request at its target, and the ways to answer or reject one. All with the lock held. A function that
 * serves returns false only if the reply has no room yet. */
#ifndef WINDOW_SERVE_H
#define WINDOW_SERVE_H

#include "window/wire.h"

/* A request, as far as it has been read. */
typedef struct request {
    channel *from;
    const record *head;
    const char *rest;
    size_t left;
    wire_place place;
    wire_read read;
    window *window;
} request;

static ALWAYS_INLINE bool take_field(request *in, void *field, size_t bytes)
{
    if (in->left < bytes) return false;
    memcpy(field, in->rest, bytes);
    in->rest += bytes;
    in->left -= bytes;
    return true;
}

static inline bool give_up_on(const request *in, const char *reason)
{
    peer_fail(in->from->context, in->from->peer, reason);
    return true;
}

static inline bool no_memory(const request *in)
{
    peer_fail_self(in->from->context, "no memory for a peer's request");
    return true;
}

static inline bool malformed(const request *in)
{
    return give_up_on(in, "it sent a malformed request");
}

/* Starts a reply, for which there is room, and returns the place for its `bytes`. */
static ALWAYS_INLINE char *reply_begin(const request *in, uint8_t kind, size_t bytes)
{
    char *body =
        channel_append(in->from, (record){.kind = kind, .bytes = (uint32_t)(sizeof in->read + bytes)});
    memcpy(body, &in->read, sizeof in->read);
    return body + sizeof in->read;
}

/* Serves a request that carries no data. `body` is the whole of its body. */
bool serve_control(request *in, const char *body);

bool serve_lock(const request *in, const char *body);
bool serve_unlock(const request *in);

/* Sets a rider aside while its lock is awaited, so that the origin's other requests can pass. False if the
 * lock is not awaited any more. */
bool serve_park(const request *in, const char *body);

#endif
