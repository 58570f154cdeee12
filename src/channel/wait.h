/* The one way to wait: do the work oneself, at the pace of backoff.h, until a peer's death ends it.
 *
 *     waiter wait = waiter_for(self, members, rank, "the lock on");
 *     while (!condition) TRY(wait_turn(&wait));
 */
#pragma once

#include "base/backoff.h"
#include "channel/channel.h"

typedef struct waiter {
    worker *worker;     /* to poll */
    const char *what;   /* a literal between "waits for" and the rank, if there is one */
    const group *group; /* whose failure ends the wait, or NULL */
    int rank;           /* who must act, or -1. Without a group it only serves reports */
    bool stores_only;   /* no message bears on the condition */
    bool connected;     /* with that rank, so that its death would be noticed */
    bool error_seen;
    bool sampled;      /* for RMA_STATS */
    int64_t report_at; /* for wait_report_stall() */
    backoff pace;
} waiter;

static inline waiter waiter_for(worker *self, const group *members, int rank, const char *what)
{
    return (waiter){.worker = self, .what = what, .group = members, .rank = rank};
}

/* One turn, with the worker's lock held. It may release the lock meanwhile. */
rma_status wait_turn(waiter *wait);

/* One turn, for a condition that needs no lock. It never waits for one. */
rma_status wait_turn_unlocked(waiter *wait);

/* With the lock held: the error that ends the wait, if any. It also gets in touch with the rank, so that its
 * death, or one that it learns of, will be noticed. */
rma_status wait_check(waiter *wait);

/* Says once, after RMA_STALL, what the wait is for. `report_at` starts at 0 and lasts as long as the wait. */
void wait_report_stall(const waiter *wait, int64_t *report_at);

/* Waits for channel_request_room(), with `wait` as the writer. */
rma_status channel_await_room(channel *to, waiter *wait, size_t least, size_t *room);

/* With the main worker's lock held: maps a block of a rank's heap. `held` is for node_unmap(). */
rma_status wait_to_map(const group *members, int rank, const heap_place *place, node_mapping **held,
                       void **address);
