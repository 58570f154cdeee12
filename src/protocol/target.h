/* A window, its handles, and what a handle knows of each target. This is the state that the protocols work
 * on; each member names the file that owns it. The handle's worker's lock guards what changes, but for the
 * atomic members. */
#pragma once

#include "base/packed_array.h"
#include "channel/monitor.h"
#include "channel/wait.h"
#include "region/view.h"
#include "team/team.h"
#include <rma/access.h>
#include <rma/sync.h>

/* Where some operations end: a sequence number of the target's channel, and one of its direct endpoint. */
typedef struct sequence {
    uint64_t message, direct;
} sequence;

typedef enum lock_state { LOCK_NONE, LOCK_HELD, LOCK_REQUESTED /* and not yet granted */ } lock_state;
typedef enum key_state { KEY_NONE, KEY_ASKED, KEY_READY, KEY_REFUSED } key_state;

/* Whether the global lock counts this rank among the writers. */
typedef enum writer_state {
    WRITER_NEVER,
    WRITER_FIRST_EPOCH, /* for its first exclusive epoch */
    WRITER_RELEASED,    /* since the end of that */
    WRITER_RETAINED,    /* from its second */
    WRITER_PENDING,
} writer_state;

/* Made on first use, and kept until its handle ends. */
typedef struct target {
    uint64_t monitor; /* the serial number of the context's */
    region region;
    _Atomic bool calling; /* call.c: the fast paths are closed, since they could overtake a remote call */
    lane lane;            /* of the operations that go through a worker */
    rma_win *handle;
    struct target *next; /* in the handle's `touched` */
    uint64_t id;         /* in records: the window's at the target, plus the handle's tag */
    channel *channel;    /* NULL until a message is needed */
    uint64_t small_copy_limit, small_update_limit; /* as the region's limits, for transfer_try_small() */

    struct {                 /* completion.c */
        _Atomic bool active; /* operations are outstanding, or an error is still to be reported */
        bool reading;        /* `local` may be outstanding */
        bool unflushed;      /* puts by RDMA need a flush of the endpoint */
        bool listed;         /* in the handle's `listed` */
        sequence remote, local;
        uint64_t latest_start; /* of the latest operation's records on the channel */
        struct target *next_listed;
        struct target *prev, *next; /* in the channel's `active` */
    } work;

    struct { /* lock.c */
        _Atomic lock_state state;
        lock_claim claim;
        int64_t piggybacked;        /* bytes sent ahead of the grant */
        uint64_t requested_at;      /* on the channel */
        const void *requester;      /* stands for a thread */
        struct target *prev, *next; /* in the worker's `requested` */
    } lock;

    struct { /* rdma.c */
        key_state state;
        endpoint *endpoint;
        transport_key *key;
        uint8_t misalignment; /* of the part in the target, from a multiple of 8 */
    } rdma;

    struct { /* nic.c: the adapter's atomics that may still be on their way, in any order */
        uint64_t sequence;
        int64_t low, high; /* offsets that they lie between */
        int commuting;     /* the one op of them all, if their order cannot be seen; else -1 */
    } nic;

    struct { /* epoch.c */
        bool post_parity;
        uint64_t named_in; /* the latest check of an epoch's ranks that named it */
    } epoch;
} target;

/* What all handles of a window share. */
typedef struct window {
    exposure exposure;
    rma_team *team;
    bool all_mapped; /* no operation on it needs a message */
    bool observed, closed;
    packed_array ids, sizes, notes; /* by rank */
    rma_win *handles;               /* the window's own, then its streams; under the main worker's lock */
    uint64_t streams_made;
    void *allocation;           /* to free with the window */
    node_mapping *base_mapping; /* if the part lies in rank 0's heap */
    struct handler *handlers;   /* call.c: NULL until one is set; under the main worker's lock */
    uint64_t last_step;         /* of the barrier that closes it */
    char name[WINDOW_NAME];

    struct { /* lock.c */
        _Atomic writer_state writer;
        enum { ALL_UNLOCKED, ALL_BY_GLOBAL, ALL_BY_PARTS } all;
        enum { VERDICT_PENDING, VERDICT_GRANTED, VERDICT_REFUSED } verdict; /* on the global lock */
    } lock;

    struct {                  /* epoch.c */
        uint32_t fences;      /* so far */
        uint32_t completions; /* that will have come when this exposure ends */
        bool exposing, accessing;
        int *ranks; /* of the access epoch */
        int count, capacity;
        _Atomic uint64_t checks;
    } epoch;
} window;

struct rma_win {
    int ranks;
    _Atomic int active, reading; /* how many of its targets are */
    bool stream;
    const group *group;
    window *window;
    rma_context *context;
    uint64_t
        tag; /* a multiple of EXPOSURE_ID_LIMIT. Errors bring it back, so each stream learns of its own */
    target *_Atomic touched; /* all its targets; it only grows, under the main worker's lock */
    target *listed;          /* the active ones, and some that have been */
    int list_walkers;
    worker *_Atomic worker; /* placement.c changes it at most once */
    int users;              /* threads between handle_lock() and handle_unlock() */
    bool placed;
    rma_win *prev, *next;
    target *_Atomic targets[]; /* by rank; NULL until used, and sparse */
};

/* Without a lock */

/* RMA_ERR_ARG, RMA_ERR_RANK or the team's failure. */
rma_status handle_check(const rma_win *win, int rank);

/* RMA_ERR_ARG for NULL or a stream. */
static inline rma_status handle_check_own(const rma_win *win, const char *call)
{
    if (LIKELY(win && !win->stream)) return refuse_in_handler();
    return FAIL(RMA_ERR_ARG, "%s: the window is %s", call, win ? "a stream" : "NULL");
}

static ALWAYS_INLINE target *target_if_known(const rma_win *win, int rank)
{
    if (UNLIKELY(!win || (unsigned)rank >= (unsigned)win->ranks)) return NULL;
    return atomic_load_explicit(&win->targets[0] + (unsigned)rank, memory_order_acquire);
}

rma_status target_create(rma_win *win, int rank, target **made);

/* handle_check(), and the target. */
static ALWAYS_INLINE rma_status target_get(rma_win *win, int rank, target **found)
{
    if (LIKELY((*found = target_if_known(win, rank)) != NULL)) return group_status(win->group);
    return target_create(win, rank, found);
}

/* For a call that has nothing to do, and so is allowed in a handler too. */
static inline rma_status target_check(rma_win *win, int rank)
{
    return target_if_known(win, rank) ? group_status(win->group) : handle_check(win, rank);
}

static ALWAYS_INLINE bool target_is_active(const target *to)
{
    return atomic_load_explicit(&to->work.active, memory_order_acquire);
}

/* view_find(), unless messages are outstanding, which an access must not overtake. */
static ALWAYS_INLINE const update_area *target_view(target *to, int64_t address, int64_t bytes)
{
    return to->region.has_views && !target_is_active(to) ? view_find(&to->region, address, bytes) : NULL;
}

static ALWAYS_INLINE lock_state target_lock_state(const target *to)
{
    return atomic_load_explicit(&to->lock.state, memory_order_acquire);
}

static ALWAYS_INLINE worker *handle_worker(const rma_win *win)
{
    return atomic_load_explicit(&win->worker, memory_order_acquire);
}

/* A wait for a target's messages. */
static inline waiter target_waiter(const target *to, const char *what)
{
    return waiter_for(handle_worker(to->handle), to->handle->group, to->region.rank, what);
}

/* A wait for a word in this node's memory, which `rank` must change. It takes wait_turn_unlocked(). */
static inline waiter handle_word_waiter(const rma_win *win, int rank, const char *what)
{
    waiter wait = waiter_for(context_main(win->context), win->group, rank, what);
    wait.stores_only = win->window->all_mapped;
    return wait;
}

/* Takes the lock of the handle's worker, which then stays its worker until handle_unlock(). */
static ALWAYS_INLINE worker *handle_lock(rma_win *win)
{
    worker *held = handle_worker(win);
    worker_lock(held);
    if (UNLIKELY(held != handle_worker(win))) {
        worker_unlock(held);
        worker_lock(held = handle_worker(win));
    }
    win->users++;
    return held;
}

/* With that lock held */

/* Passes a status on: return handle_unlock(win, work(...)). */
static ALWAYS_INLINE rma_status handle_unlock(rma_win *win, rma_status status)
{
    win->users--;
    return worker_leave(handle_worker(win), status);
}

/* The same for a call that waits or synchronises; see channels_push(). */
static inline rma_status handle_unlock_pushing(rma_win *win, rma_status status)
{
    win->users--;
    return worker_leave_pushing(handle_worker(win), status);
}

/* Opens the target's channel on first use. */
rma_status target_connect(target *to);

/* Sets the two small limits, after a change of the channel or the key. */
void target_set_small_limits(target *to);

/* Puts a connected target on the lists of outstanding work, and takes it off. */
void target_activate(target *to);
void target_retire(target *to);
void target_set_reading(target *to, bool reading);

/* They only grow: a transport may answer a flush with the number of one that another handle has made. */
static ALWAYS_INLINE void sequence_raise(sequence *goal, sequence least)
{
    if (least.message > goal->message) goal->message = least.message;
    if (least.direct > goal->direct) goal->direct = least.direct;
}

/* Whether a channel and an endpoint, which may be NULL if their number is 0, have got that far. */
static inline bool sequence_reached(sequence goal, const channel *messages, const endpoint *direct)
{
    return (!goal.message || channel_acknowledged(messages) >= goal.message) &&
           (!goal.direct || direct->completed >= goal.direct);
}

/* Notes operations that were issued: a flush waits for `remote`, and a local one for `local`. */
static ALWAYS_INLINE void target_note(target *to, sequence remote, sequence local)
{
    sequence_raise(&to->work.remote, remote);
    sequence_raise(&to->work.local, local);
    if ((local.message || local.direct) && !to->work.reading) target_set_reading(to, true);
    if (!atomic_load_explicit(&to->work.active, memory_order_relaxed)) target_activate(to);
}
