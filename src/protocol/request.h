/* What all requests about a window share: how the origin writes one that moves no data, and how the target
 * reads, answers or rejects one. All with the worker's lock held.
 *
 * A function that serves a request returns false only if the reply has no room yet. */
#pragma once

#include "protocol/reply.h"

/* The origin */

/* Writes a wire_target with `index` for its offset, and a wire_reply_tag if there is a taker for an answer.
 * The caller notes it for a flush, unless its receiver waits for it and so cannot free the window first. */
rma_status request_write(target *to, record head, int64_t index, reply_taker take);

/* The same, and notes it. */
rma_status request_write_noted(target *to, record head, reply_taker take);

/* The target */

/* A request, as far as it has been read. */
typedef struct request {
    channel *from;
    const record *head;
    const char *body, *rest;
    size_t left;
    wire_target place;
    wire_reply_tag read;
    exposure *exposure; /* NULL if the window has gone, or if the origin is not in its team */
} request;

static ALWAYS_INLINE bool request_take(request *in, void *field, size_t bytes)
{
    if (in->left < bytes) return false;
    memcpy(field, in->rest, bytes);
    in->rest += bytes;
    in->left -= bytes;
    return true;
}

bool request_learn_membership(const channel *from, const group *members);

/* Reads the wire_target, finds its window, and reads the wire_reply_tag if it `has_reply`. False if it is
 * short. */
static ALWAYS_INLINE bool request_begin(request *in, channel *from, const record *head, const char *body,
                                        bool has_reply)
{
    *in = (request){.from = from, .head = head, .body = body, .rest = body, .left = head->bytes};
    if (!request_take(in, &in->place, sizeof in->place) ||
        (has_reply && !request_take(in, &in->read, sizeof in->read)))
        return false;
    /* Ids are easy to guess, so the origin must be in the window's team. */
    exposure *found = exposure_find(channel_worker(from)->context, in->place.window % EXPOSURE_ID_LIMIT);
    if (found && (LIKELY(found->group->id == per_peer_of(from)->groups[0]) ||
                  request_learn_membership(from, found->group)))
        in->exposure = found;
    return true;
}

/* Only a window that has failed is freed with requests under way, and their origins hear of that anyway. So
 * one that moves no data is dropped then. */
static inline bool request_is_stale(const request *in)
{
    return !in->exposure || group_has_failed(in->exposure->group);
}

/* The place for `bytes` of an answer, or NULL if there is no room. */
static ALWAYS_INLINE char *request_answer(const request *in, size_t bytes)
{
    char *body = channel_try_append(
        in->from, (record){.kind = WIRE_REPLY, .bytes = (uint32_t)(sizeof in->read + bytes)});
    return body ? wire_put(body, &in->read, sizeof in->read) : NULL;
}

/* Reports the thread's latest error to the origin. */
bool request_reply_error(const request *in, rma_status status);

/* The origin counts as dead from now on. */
static inline bool request_fail_peer(const channel *from, const char *reason)
{
    peer_fail(channel_worker(from)->context, channel_peer(from), reason);
    return true;
}

static inline bool request_is_malformed(const channel *from)
{
    return request_fail_peer(from, "it sent a malformed request");
}

static inline bool request_finds_no_memory(const channel *from)
{
    peer_fail_self(channel_worker(from)->context, "no memory for a peer's request");
    return true;
}
