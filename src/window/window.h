/* Windows, their handles, and what a handle knows of each target. */
#ifndef WINDOW_WINDOW_H
#define WINDOW_WINDOW_H

#include "base/error.h"
#include "memory/memory.h"
#include "team/channel.h"
#include "team/team.h"
#include "window/column.h"
#include "window/control.h"
#include <rma/access.h>
#include <rma/sync.h>

typedef enum flavour { FLAVOUR_ALLOCATED, FLAVOUR_SHARED, FLAVOUR_CREATED, FLAVOUR_DYNAMIC } flavour;

/* The points on a target's channel and on its direct endpoint that some operations end at. */
typedef struct tickets {
    uint64_t message, direct;
} tickets;

/* A window's id is below HANDLE_TAG. Requests add a multiple of it that names the origin's handle, and
 * errors bring that back, so that each stream learns of its own. */
#define HANDLE_TAG ((uint64_t)1 << 44)

typedef enum lock_state { LOCK_NONE, LOCK_HELD, LOCK_REQUESTED /* and not yet granted */ } lock_state;

/* Whether the global lock counts this rank among the writers. */
typedef enum writer_state {
    WRITER_NEVER,
    WRITER_ONCE,     /* for its first exclusive epoch */
    WRITER_LAPSED,   /* since the end of that */
    WRITER_STANDING, /* from its second */
    WRITER_PENDING,
} writer_state;

/* A rank's standing with a window's global lock. */
typedef struct locks {
    _Atomic writer_state writer;
    enum { ALL_UNLOCKED, ALL_BY_GLOBAL, ALL_BY_PARTS } all;
    enum { VERDICT_PENDING, VERDICT_GRANTED, VERDICT_REFUSED } verdict; /* on the latest request */
} locks;

typedef enum key_state { KEY_NONE, KEY_ASKED, KEY_READY, KEY_REFUSED } key_state;

/* The adapter's atomics that may still be on their way to a target, in any order. */
typedef struct nic_flight {
    uint64_t ticket;
    int64_t low, high; /* offsets that they lie between */
    int commuting;     /* the one op of them all, if their order cannot be seen; else -1 */
} nic_flight;

/* Made on first use. The context's lock guards what changes, but for the atomic members. */
typedef struct target {
    /* How many bytes the fast paths may copy and update: the part's size, or 0 to send every call
     * down the slow path, as for memory that is not mapped, or RMA_STATS. */
    _Atomic uint64_t open_copy, open_update;
    _Atomic uint64_t open_words; /* the offsets below this have 8 bytes open for update */
    update_area area;            /* its base is the mapped part */
    control *control;            /* NULL if only the owner can reach it */
    bool mapped, own;
    _Atomic bool active; /* operations are outstanding */
    _Atomic lock_state lock;
    lock_claim claim;
    int64_t rider_bytes;   /* sent ahead of the grant */
    const void *requester; /* stands for the thread that has requested the lock */

    uint64_t send_copy, send_update; /* as the open sizes, for send_small() */

    rma_win *handle;
    int rank;
    int64_t size;
    uint64_t id;      /* of the window, at the target, plus the handle's tag */
    channel *channel; /* NULL until first used */
    tickets remote, local;
    uint64_t latest_start; /* of the latest operation's records on the channel */
    bool reading;          /* `local` may be outstanding */
    bool unflushed;        /* direct puts need a flush of the endpoint */

    key_state key_state;
    endpoint *direct;
    transport_key *key;
    uint64_t address; /* of the part, in the target */
    nic_flight atomics;

    bool post_parity;
    uint64_t listed;                        /* the latest check of an epoch's ranks that named it */
    endpoint *control_source, *data_source; /* whose mappings it holds, or NULL */
    heap_place data;
    struct target *next;                      /* in the handle's `touched` */
    struct target *active_prev, *active_next; /* in the handle's `active` */
    struct target *peer_prev, *peer_next;     /* in the conversation's `active` */
    struct target *gate_prev, *gate_next;     /* among the open ones, under gate.c's lock */
    struct target *requested_prev, *requested_next;
} target;

typedef struct registration {
    transport_memory *memory;
    size_t key_bytes;
    char key[];
} registration;

typedef struct epochs {
    uint32_t fences;      /* so far */
    uint32_t completions; /* that will have come when this exposure ends */
    bool exposing, accessing;
    int *targets; /* of the access epoch */
    int count, capacity;
    _Atomic uint64_t checks;
} epochs;

/* What all handles of a window share. */
typedef struct window {
    uint64_t id; /* the offset of `control` in the heap, so that a rank on this node can find it */
    rma_context *context;
    rma_team *team;
    flavour flavour;
    uint64_t flags;
    bool all_mapped; /* no operation on it needs a message */
    bool failed, closed;
    memory_kind kind; /* of the part; in a dynamic window, of the latest device's region ever attached */
    char *base;
    int64_t bytes;
    void *allocation;      /* to free with the window */
    endpoint *base_source; /* of rank 0, if the part lies in its heap */
    control *control;
    update_area area;                 /* for updates made with the context's lock held */
    column ids, sizes, notes;         /* by rank */
    intervals regions, empty_regions; /* dynamic.c has their members */
    int64_t attached;                 /* bytes */
    registration *registered[TRANSPORT_KINDS];
    rma_win *handles; /* the window's own, then its streams */
    uint64_t streams_made;
    uint64_t last_step; /* of the barrier in rma_win_free() */
    epochs epochs;
    locks locks;
    UT_hash_handle hh;
} window;

struct rma_win {
    int ranks;
    /* How many targets are active, and how many reading. A failure makes both non-zero for good. */
    _Atomic int actives, readers;
    bool stream;
    uint64_t tag;
    window *window;
    rma_context *context;
    target *touched, *active;
    rma_win *prev, *next;
    target *_Atomic targets[]; /* by rank; NULL until used, and sparse */
};

/* The window layer's state in a context. */
typedef struct windows {
    window *by_id, *latest;
    _Atomic int actives;  /* targets, in all handles */
    int ordering;         /* threads that wait for targets of handles that are not theirs */
    target *requested;    /* those in LOCK_REQUESTED */
    _Atomic int requests; /* their number */
    struct lock_waiter *lock_waiters;
    struct awaited *spare;
} windows;

/* Without the lock. */

/* RMA_ERR_ARG, RMA_ERR_RANK or the team's failure. */
rma_status window_check(const rma_win *win, int rank);

/* RMA_ERR_ARG for NULL or a stream. */
static inline rma_status window_check_own(const rma_win *win, const char *call)
{
    if (LIKELY(win && !win->stream)) return RMA_OK;
    return FAIL(RMA_ERR_ARG, "%s: the window is %s", call, win ? "a stream" : "NULL");
}

static ALWAYS_INLINE target *target_if_known(const rma_win *win, int rank)
{
    if (UNLIKELY(!win || (unsigned)rank >= (unsigned)win->ranks)) return NULL;
    return atomic_load_explicit(&win->targets[0] + (unsigned)rank, memory_order_acquire);
}

rma_status target_get_new(rma_win *win, int rank, target **found);

/* Checks the arguments, and attaches the target on first use. */
static ALWAYS_INLINE rma_status target_get(rma_win *win, int rank, target **found)
{
    if (LIKELY((*found = target_if_known(win, rank)) != NULL)) return team_status(win->window->team);
    return target_get_new(win, rank, found);
}

/* A range from NULL serves absolute addresses, unless it ends before any memory can begin. */
static inline bool window_range_is_null(const void *base, int64_t bytes)
{
    return !base && bytes > 0 && bytes <= 64 << 10;
}

static inline int64_t window_size(const window *shared, int rank)
{
    return (int64_t)column_at(&shared->sizes, (size_t)rank);
}

static inline waiter target_waiter(const target *to, const char *what)
{
    return waiter_for(to->handle->window->team, to->rank, what);
}

/* With the lock held. */

rma_status window_enlist(window *shared);
window *window_search(windows *all, uint64_t id);

static inline window *window_find(const rma_context *context, uint64_t id)
{
    windows *all = context->windows;
    return all->latest && all->latest->id == id ? all->latest : window_search(all, id);
}

/* If the window's team has failed: does for its memory what the closing barrier would have done. */
void window_retreat(window *shared);

/* Frees a window, however far its creation got. */
void window_destroy(window *shared);

rma_status handle_create(window *shared, rma_win **made);

/* Maps a block of a rank's heap. `held` gets the endpoint for shm_unmap(). */
rma_status window_map(rma_team *team, int rank, const heap_place *place, endpoint **held, void **address);

rma_status target_attach(rma_win *win, int rank, target **found);
void target_destroy(target *to);

/* Lets the fast paths through, if nothing speaks against it. */
void target_open(target *to);

/* Opens the target's channel on first use. */
rma_status target_connect(target *to);

/* Puts a connected target on the lists of outstanding work. */
void target_activate(target *to);
void target_set_reading(target *to, bool reading);

/* They only grow: a transport may answer a flush with the number of one that another handle has made. */
static ALWAYS_INLINE void tickets_raise(tickets *goal, tickets least)
{
    if (least.message > goal->message) goal->message = least.message;
    if (least.direct > goal->direct) goal->direct = least.direct;
}

/* Notes operations that were issued: a flush waits for `remote`, and a local one for `local`. */
static ALWAYS_INLINE void target_note(target *to, tickets remote, tickets local)
{
    tickets_raise(&to->remote, remote);
    tickets_raise(&to->local, local);
    if ((local.message || local.direct) && !to->reading) target_set_reading(to, true);
    if (!atomic_load_explicit(&to->active, memory_order_relaxed)) target_activate(to);
}

/* Takes a target off the lists of outstanding work. */
void target_retire(target *to);
void target_retire_if_idle(target *to);

/* Waits for local completion, or for all of it. Errors that the target found are left for later. */
rma_status target_complete_local(target *to);
rma_status target_complete(target *to);

/* Makes a message sent next take effect after the earlier operations on `to`. */
rma_status target_order_before_message(target *to);

/* target_complete(), and the error that the target found. */
rma_status target_flush(target *to);

/* target_flush() of every active target of a handle, all at once. Returns the first error. */
rma_status handle_flush(rma_win *win);

/* Whether the channel and the endpoint, which may be NULL if their ticket is 0, have got that far. */
static inline bool tickets_reached(tickets goal, const channel *messages, const endpoint *direct)
{
    return (!goal.message || messages->acknowledged >= goal.message) &&
           (!goal.direct || direct->completed >= goal.direct);
}

/* Makes what is sent next to a peer take effect after all earlier operations on it. */
rma_status order_peer(rma_context *context, const peer *other, bool next_is_message);

/* Waits for the grant of a requested lock, unless the access can go ahead of it: one that can ride is
 * `rider_bytes` > 0 of a single message. */
rma_status lock_before_access(target *to, int64_t rider_bytes);

/* RMA_ERR_SYNC if the caller has a lock or an epoch open. */
rma_status window_check_closed(const rma_win *win);

/* The grant has come, or the window has failed and none will. */
void lock_end_request(target *to);

#endif
