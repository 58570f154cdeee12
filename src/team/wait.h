/* The one way to wait: do the work oneself, at the pace of backoff.h, until a peer's death ends it.
 *
 *     waiter wait = waiter_for(team, rank, "a lock");
 *     while (!condition) TRY(wait_turn(&wait));
 */
#ifndef TEAM_WAIT_H
#define TEAM_WAIT_H

#include "base/backoff.h"
#include "team/context.h"

typedef struct waiter {
    rma_context *context;
    const char *what;      /* a literal between "waits for" and the peer's rank, if there is a peer */
    struct rma_team *team; /* whose failure ends the wait, or NULL */
    peer *peer;            /* who must act, or NULL */
    int rank;              /* of that peer in that team */
    bool stores_only;      /* no message bears on the condition */
    bool named;            /* the rank is the caller's own word for who must act, with no peer */
    bool watching, doomed;
    int64_t report_at; /* for wait_report_stall() */
    backoff pace;
} waiter;

/* One turn, with the lock held. It may release the lock meanwhile. */
rma_status wait_turn(waiter *wait);

/* One turn, without the lock. */
rma_status wait_turn_unlocked(waiter *wait);

/* With the lock held: the error that ends the wait, if any. It also gets in touch with the peer, so
 * that its death, or one that it learns of, will be noticed. */
rma_status wait_check(waiter *wait);

/* Says once, after RMA_STALL, what the wait is for. `report_at` starts at 0 and lasts as long as the wait. */
void wait_report_stall(const waiter *wait, int64_t *report_at);

#endif
