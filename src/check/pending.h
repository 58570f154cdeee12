/* The operations that the program has started and not completed. The checker holds each back for as long as
 * it may, and tells its target of it when it lets it go. These calls need the session. */
#pragma once

#include "base/error.h"
#include "check/shadow.h"

/* What the checker keeps for an rma_win. */
typedef struct checked_handle {
    rma_win *win;
    checked_window *window;
    atomic_bool
        has_work; /* false only while it has neither queues nor an error; for reading without the session */
    struct queue *queues; /* by rank, for those with operations */
    held_error error;     /* that the checker has met in the program's place, for the next flush */
    struct checked_handle *prev, *next; /* among those with queues */
    struct checked_handle *prev_of_window, *next_of_window;
    UT_hash_handle hh;
} checked_handle;

/* It stands in for the engine's. */
typedef struct checked_request {
    void *key;                 /* its address */
    struct pending *operation; /* NULL once that is complete locally */
    const site *site;
    held_error error;
    UT_hash_handle hh;
} checked_request;

/* Takes over a checked operation. `request` may be NULL. */
void pending_start(checked_handle *handle, const target *to, const operation *what, checked_request *request);

/* Completes a handle's operations on a rank, or on all if that is negative: at their target too, or only
 * locally. */
void pending_complete(checked_handle *handle, int rank, bool remotely);

/* Completes what a context has written to a process, or to any if that is 0. */
void pending_complete_writes(const rma_context *context, uint64_t process);

/* Completes a request's operation locally, or parts the two. */
void pending_await(checked_request *request);
void pending_disown(checked_request *request);

/* Lets go the writes that have been held for too long, or all of them, without completing them. */
void pending_send(bool all);

/* The site of one of a handle's operations, or NULL. */
const site *pending_any(const checked_handle *handle);

/* The clock at which the oldest started; NULL if there is none. */
vclock *pending_floor(void);
