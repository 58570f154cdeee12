/* Each of the program's windows has a shadow: an empty window whose remote calls carry the checker's traffic.
 * These calls need the session. A failure in them is left for the program's own calls to find. */
#pragma once

#include "check/exposed.h"
#include "check/site.h"
#include "protocol/target.h"

typedef struct member {
    uint64_t process;
    int64_t watched; /* bytes, as far as this rank knows */
} member;

typedef struct checked_window {
    rma_win *win;
    rma_win *shadow; /* NULL once the window is closed, or if there could be none */
    int rank, size;
    member *members;
    struct outbox **outboxes; /* by rank */
    ledger book;              /* under the state lock, as are the mailboxes */
    struct mailbox *mailboxes;
    exposed memory;
    struct checked_handle *handles; /* session.c */
    int64_t size_kept;              /* by the ledger, when it was last asked to forget */
    uint64_t meetings;              /* fences and the like so far */
    struct promise *promises;       /* promises.c */
    struct checked_window *prev, *next, *prev_watched, *next_watched;
    struct checked_window *prev_undelivered, *next_undelivered;
} checked_window;

/* Those whose memory is watched, or was when that was last looked at. */
extern checked_window *watched_windows;

/* Collective, and without the session, since it waits for other ranks. */
rma_status shadow_open(checked_window *self);

/* Makes an opened window known to the calls that concern all windows. */
void shadow_enlist(checked_window *self);

/* Ends the window's use of its shadow, and returns that. */
rma_win *shadow_detach(checked_window *self);

/* Frees what the shadow's handlers have kept, once none can run. */
void shadow_forget(checked_window *self);

/* Sends an access to its target's ledger. */
void shadow_note(checked_window *self, int rank, access_note note, const site_text *site, const vclock *start,
                 const blocks *where);

/* Returns when all that was sent has arrived. */
void shadow_deliver(void);

/* The same, unless all that is under way will arrive before the next message to that rank anyway. */
void shadow_deliver_before(const checked_window *self, int rank);

/* Adds a clock to the mailbox under a key at a rank. It has arrived after shadow_deliver(). */
void shadow_deposit(checked_window *self, int rank, uint64_t key, const vclock *clock);

/* What those give back is the caller's to drop. The second empties the caller's own mailbox. */
vclock *shadow_collect(checked_window *self, int rank, uint64_t key);
vclock *shadow_take(checked_window *self, uint64_t key);
vclock *shadow_read_flags(checked_window *self, int rank, block range, stamp seen);

/* Has a rank stop watching its part. */
void shadow_unwatch(checked_window *self, int rank);

/* Learns whether it still does. */
void shadow_ask_watched(checked_window *self, int rank);

/* Tells whoever asks that no access of this process's that is still to be sent starts before that clock. */
void shadow_set_floor(vclock *floor);

/* Sends the accesses that have gathered. Has each ledger forget what no rank can be unordered with, if it has
 * grown enough for that to pay. */
void shadow_tidy(void);

/* For report_print(): rank 0 of the window, or else of the oldest, decides which rank prints a finding. */
bool shadow_is_first(void *window, uint64_t key);
