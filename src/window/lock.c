/* Window locks, at the origin and at the target. lock_word.h has the rules of each lock.
 *
 * A rank works on the words that it can reach itself. For any other it sends WIRE_LOCK, which the owner
 * answers once the claim has succeeded. Small operations and the unlock ride ahead of that grant and wait at
 * the target, so a short epoch takes one round trip. */
#include "window/serve.h"

#include <stdlib.h>

enum {
    RIDER_BYTES_MAX = 32 << 10, /* that an origin sends ahead of a grant */
    RIDERS_KEPT_MAX = 1 << 20,  /* bytes that a target keeps for one claim */
    PATIENCE_FIRST_MS = 2,      /* of lock-all, while it holds some parts and waits for others */
    PATIENCE_MAX_MS = 4096,
};

/* The origin: one lock */

static _Thread_local char this_thread; /* only its address counts */

static lock_state state_of(const target *to)
{
    return atomic_load_explicit(&to->lock, memory_order_acquire);
}

static void set_state(target *to, lock_state state)
{
    atomic_store_explicit(&to->lock, state, memory_order_release);
}

static rma_status send_lock_record(target *to, uint8_t kind, lock_mode mode, uint8_t form)
{
    awaited_kind reply = kind == WIRE_UNLOCK ? AWAIT_DATA : mode < LOCK_ALL ? AWAIT_GRANT : AWAIT_GLOBAL;
    return send_control(to, (record){.kind = kind, .op = (uint8_t)mode, .form = form}, 0, reply);
}

/* Writes the request for the target's claim. It leaves with the first access, or at the next wait. */
static rma_status ask(target *to)
{
    windows *all = to->handle->context->windows;
    TRY(send_lock_record(to, WIRE_LOCK, to->claim.mode, 0));
    set_state(to, LOCK_REQUESTED);
    to->rider_bytes = 0;
    to->requester = &this_thread;
    DL_APPEND2(all->requested, to, requested_prev, requested_next);
    all->requests++;
    return RMA_OK;
}

void lock_end_request(target *to)
{
    windows *all = to->handle->context->windows;
    if (state_of(to) != LOCK_REQUESTED) return;
    DL_DELETE2(all->requested, to, requested_prev, requested_next);
    all->requests--;
    set_state(to, LOCK_HELD);
}

rma_status lock_before_access(target *to, int64_t rider_bytes)
{
    if (rider_bytes && to->rider_bytes + rider_bytes <= RIDER_BYTES_MAX) {
        to->rider_bytes += rider_bytes;
        return RMA_OK;
    }
    waiter wait = target_waiter(to, "the lock on");
    while (state_of(to) == LOCK_REQUESTED) TRY(wait_turn(&wait));
    return team_status(wait.team);
}

/* Locks are acquired in the order of a thread's calls, so it has at most one request under way. Another
 * thread may end that epoch and free its window meanwhile, so the target is looked up at each turn. */
static void await_earlier_lock(rma_context *context)
{
    waiter wait = {.context = context, .what = "the lock on", .named = true};
    for (;; wait_turn(&wait)) {
        const target *to = context->windows->requested;
        while (to && to->requester != &this_thread) to = to->requested_next;
        if (!to || to->channel->peer->state != PEER_PRESENT) return;
        wait.rank = to->rank;
    }
}

/* The origin: the global word */

static rma_status root_of(rma_win *win, target **root)
{
    TRY(target_attach(win, 0, root));
    return (*root)->control ? RMA_OK : target_connect(*root);
}

/* Only LOCK_ALL can be refused. */
static rma_status take_global(rma_win *win, lock_mode mode, bool *granted)
{
    target *root;
    TRY(root_of(win, &root));
    locks *state = &win->window->locks;
    waiter wait = target_waiter(root, "the lock on");
    if (root->control) {
        lock_claim claim = {.mode = mode};
        while (!(*granted = lock_word_try(&root->control->lock, &claim)) && mode == LOCK_WRITER)
            TRY(wait_turn(&wait));
        return RMA_OK;
    }
    state->verdict = VERDICT_PENDING;
    TRY(send_lock_record(root, WIRE_LOCK, mode, 0));
    channel_ask(root->channel, root->remote.message);
    while (state->verdict == VERDICT_PENDING) TRY(wait_turn(&wait));
    *granted = state->verdict == VERDICT_GRANTED;
    target_retire_if_idle(root);
    return RMA_OK;
}

/* It does not wait: the next flush of rank 0 does, at the latest when the window is freed. */
static rma_status release_global(rma_win *win, lock_mode mode)
{
    target *root = win->targets[0];
    if (root->control) {
        lock_word_release(&root->control->lock, mode);
        return RMA_OK;
    }
    TRY(team_desert(win->window->team, send_lock_record(root, WIRE_UNLOCK, mode, 0)));
    channel_ask(root->channel, root->remote.message);
    return RMA_OK;
}

/* Many programs lock exclusively once, to fill a window, and use lock-all from then on. So a rank is a writer
 * only during its first exclusive epoch, and then from its second until its next lock-all. */
static rma_status become_writer(rma_win *win)
{
    locks *state = &win->window->locks;
    waiter wait = waiter_for(win->window->team, 0, "the lock on");
    while (state->writer == WRITER_PENDING) TRY(wait_turn(&wait));
    writer_state before = state->writer;
    rma_status status = RMA_OK;
    if (before == WRITER_NEVER || before == WRITER_LAPSED) {
        state->writer = WRITER_PENDING;
        status = take_global(win, LOCK_WRITER, &(bool){false});
    }
    state->writer = status != RMA_OK ? before : before == WRITER_NEVER ? WRITER_ONCE : WRITER_STANDING;
    return status;
}

static rma_status cease_writing(rma_win *win, writer_state next)
{
    win->window->locks.writer = next;
    return release_global(win, LOCK_WRITER);
}

/* The origin: rma_lock() and rma_unlock() */

static NOINLINE rma_status prepare_and_ask(target *to)
{
    rma_context *context = to->handle->context;
    context_lock(context);
    await_earlier_lock(context);
    rma_status status = to->claim.mode == LOCK_EXCLUSIVE ? become_writer(to->handle) : RMA_OK;
    return context_leave(context, status == RMA_OK && !to->control ? ask(to) : status);
}

static NOINLINE rma_status await_word(target *to)
{
    waiter wait = target_waiter(to, "the lock on");
    wait.stores_only = to->handle->window->all_mapped;
    context_push(wait.context);
    while (!lock_word_try(&to->control->lock, &to->claim)) TRY(wait_turn_unlocked(&wait));
    return RMA_OK;
}

rma_status rma_lock(rma_win *win, int rank, rma_lock_type type)
{
    target *to;
    TRY(window_check_own(win, "rma_lock"));
    if (UNLIKELY(type != RMA_LOCK_SHARED && type != RMA_LOCK_EXCLUSIVE))
        return FAIL(RMA_ERR_ARG, "%d is no type of lock", (int)type);
    TRY(target_get(win, rank, &to));
    const locks *state = &win->window->locks;
    if (UNLIKELY(state_of(to) != LOCK_NONE || state->all))
        return FAIL(RMA_ERR_SYNC, "rank %d is locked already", rank);
    to->claim = (lock_claim){.mode = type == RMA_LOCK_EXCLUSIVE ? LOCK_EXCLUSIVE : LOCK_SHARED};
    if (!to->control) return prepare_and_ask(to);
    if (UNLIKELY(win->context->windows->requests ||
                 (type == RMA_LOCK_EXCLUSIVE && state->writer != WRITER_STANDING)))
        TRY(prepare_and_ask(to));
    if (UNLIKELY(!lock_word_try(&to->control->lock, &to->claim))) TRY(await_word(to));
    set_state(to, LOCK_HELD);
    context_push(win->context);
    return RMA_OK;
}

/* The first half of an unlock by message: sends it, behind the operations. */
static rma_status send_unlock(target *to)
{
    if (to->control || state_of(to) == LOCK_NONE) return RMA_OK;
    if (state_of(to) == LOCK_HELD) TRY(target_order_before_message(to));
    TRY(team_desert(to->handle->window->team, send_lock_record(to, WIRE_UNLOCK, to->claim.mode, FORM_RIDER)));
    channel_ask(to->channel, to->remote.message);
    return RMA_OK;
}

/* The second half, after the flush. */
static ALWAYS_INLINE void release(target *to)
{
    if (to->control && state_of(to) == LOCK_HELD) lock_word_release(&to->control->lock, to->claim.mode);
    set_state(to, LOCK_NONE);
}

static NOINLINE rma_status unlock_slowly(target *to)
{
    rma_win *win = to->handle;
    bool exclusive = to->claim.mode == LOCK_EXCLUSIVE;
    context_lock(win->context);
    rma_status status = send_unlock(to);
    if (status == RMA_OK) status = target_flush(to);
    lock_end_request(to);
    release(to);
    if (exclusive && win->window->locks.writer == WRITER_ONCE && status != RMA_ERR_PEER) {
        rma_status ceased = cease_writing(win, WRITER_LAPSED);
        if (ceased != RMA_OK) status = ceased;
    }
    return context_leave_pushing(win->context, status);
}

rma_status rma_unlock(rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    if (UNLIKELY(!to || state_of(to) == LOCK_NONE || win->window->locks.all)) {
        TRY(window_check_own(win, "rma_unlock"));
        TRY(window_check(win, rank));
        return FAIL(RMA_ERR_SYNC, "rank %d is not locked by rma_lock", rank);
    }
    if (to->control && !atomic_load_explicit(&to->active, memory_order_acquire) &&
        LIKELY(win->window->locks.writer != WRITER_ONCE && !channel_buffering))
        release(to);
    else
        TRY(unlock_slowly(to));
    return team_status(win->window->team);
}

static rma_status check_unlocked(const rma_win *win)
{
    if (win->window->locks.all) return FAIL(RMA_ERR_SYNC, "all ranks are still locked");
    for (const target *to = win->touched; to; to = to->next)
        if (state_of(to) != LOCK_NONE) return FAIL(RMA_ERR_SYNC, "rank %d is still locked", to->rank);
    return RMA_OK;
}

rma_status window_check_closed(const rma_win *win)
{
    const epochs *open = &win->window->epochs;
    if (open->exposing || open->accessing)
        return FAIL(RMA_ERR_SYNC, "an epoch of rma_%s is still open", open->exposing ? "post" : "start");
    return check_unlocked(win);
}

/* The origin: lock-all */

/* Makes or renews the claim to a share. */
static rma_status pursue(target *to)
{
    if (state_of(to) != LOCK_NONE) return RMA_OK;
    if (!to->control) return ask(to);
    if (lock_word_try(&to->control->lock, &to->claim)) set_state(to, LOCK_HELD);
    return RMA_OK;
}

/* An unlock that does not ride also ends a claim that still waits, with a grant of nothing. */
static rma_status withdraw(target *to)
{
    if (to->control && to->claim.entered) lock_word_release(&to->control->lock, LOCK_SHARED);
    to->claim = (lock_claim){.mode = LOCK_SHARED};
    if (!to->control) TRY(send_lock_record(to, WIRE_UNLOCK, LOCK_SHARED, 0));
    return RMA_OK;
}

/* Leaves in `missing` a part that is not held when the time is up, or NULL. */
static rma_status pursue_all(rma_win *win, int64_t milliseconds, target **missing)
{
    int64_t deadline = clock_ns() + milliseconds * 1000000;
    waiter wait = waiter_for(win->window->team, 0, "the lock on");
    for (;;) {
        *missing = NULL;
        for (target *to = win->touched; to; to = to->next) {
            TRY(pursue(to));
            if (state_of(to) != LOCK_HELD) *missing = to;
        }
        if (!*missing || clock_ns() > deadline) return RMA_OK;
        TRY(wait_turn(&wait));
    }
}

/* A writer may hold one part and wait for another. So this holds some parts while it waits for others only
 * for a time, which doubles; then it gives them up, and waits for one that it missed. */
static rma_status share_every_part(rma_win *win)
{
    for (target *to = win->touched; to; to = to->next) to->claim = (lock_claim){.mode = LOCK_SHARED};
    for (int64_t patience = PATIENCE_FIRST_MS;; patience = min64(2 * patience, PATIENCE_MAX_MS)) {
        target *missing;
        TRY(pursue_all(win, patience, &missing));
        if (!missing) return RMA_OK;
        for (target *to = win->touched; to; to = to->next)
            if (to != missing) TRY(withdraw(to));
        for (target *to = win->touched; to; to = to->next) {
            if (to == missing) continue;
            TRY(lock_before_access(to, 0));
            set_state(to, LOCK_NONE);
        }
        waiter wait = target_waiter(missing, "the lock on");
        while (pursue(missing) == RMA_OK && state_of(missing) != LOCK_HELD) TRY(wait_turn(&wait));
    }
}

static rma_status lock_all(rma_win *win)
{
    locks *state = &win->window->locks;
    bool granted;
    TRY(team_status(win->window->team));
    TRY(check_unlocked(win));
    await_earlier_lock(win->context);
    if (state->writer != WRITER_NEVER && state->writer != WRITER_LAPSED)
        TRY(cease_writing(win, WRITER_NEVER));
    TRY(take_global(win, LOCK_ALL, &granted));
    for (int rank = 0; rank < win->ranks && !granted; rank++)
        TRY(target_attach(win, rank, &(target *){NULL}));
    if (!granted) TRY(team_desert(win->window->team, share_every_part(win)));
    state->all = granted ? ALL_BY_GLOBAL : ALL_BY_PARTS;
    return RMA_OK;
}

static rma_status unlock_all(rma_win *win)
{
    locks *state = &win->window->locks;
    if (!state->all) return FAIL(RMA_ERR_SYNC, "rma_unlock_all without rma_lock_all");
    target *parts = state->all == ALL_BY_PARTS ? win->touched : NULL;
    state->all = ALL_UNLOCKED;
    rma_status status = RMA_OK;
    for (target *to = parts; to && status == RMA_OK; to = to->next) status = send_unlock(to);
    if (status == RMA_OK) status = handle_flush(win);
    for (target *to = parts; to; to = to->next) release(to);
    if (!parts && status != RMA_ERR_PEER) TRY(release_global(win, LOCK_ALL));
    return status;
}

rma_status rma_lock_all(rma_win *win)
{
    TRY(window_check_own(win, "rma_lock_all"));
    context_lock(win->context);
    return context_leave_pushing(win->context, lock_all(win));
}

rma_status rma_unlock_all(rma_win *win)
{
    TRY(window_check_own(win, "rma_unlock_all"));
    full_fence();
    context_lock(win->context);
    return context_leave_pushing(win->context, unlock_all(win));
}

/* The target */

/* A remote rank that waits for a lock, with the requests that rode along. */
typedef struct lock_waiter {
    channel *origin;
    window *window;
    lock_claim claim;
    backlog *riders, *grant;
    int64_t rider_bytes;
    struct lock_waiter *prev, *next;
} lock_waiter;

/* An origin can wait for the part and for the global word at once, in two threads. */
static lock_waiter *waiter_find(const request *in, bool global)
{
    lock_waiter *waiting = in->from->context->windows->lock_waiters;
    while (waiting && (waiting->origin != in->from || waiting->window != in->window ||
                       (waiting->claim.mode >= LOCK_ALL) != global))
        waiting = waiting->next;
    return waiting;
}

static void waiter_remove(lock_waiter *waiting)
{
    DL_DELETE(waiting->origin->context->windows->lock_waiters, waiting);
    free(waiting);
}

/* The riders go first, so the grant tells the origin that they have been served too. */
static void waiter_grant(lock_waiter *waiting)
{
    DL_APPEND(waiting->riders, waiting->grant);
    DL_CONCAT(waiting->riders, waiting->origin->backlog);
    waiting->origin->backlog = waiting->riders;
    channel_schedule(waiting->origin);
    waiter_remove(waiting);
}

bool serve_lock(const request *in, const char *body)
{
    lock_claim claim = {.mode = in->head->op};
    if (claim.mode > LOCK_WRITER || in->left) return malformed(in);
    if (!channel_room(in->from, sizeof in->read + 1)) return false;
    if (in->head->kind != WIRE_GRANT && waiter_find(in, claim.mode >= LOCK_ALL))
        return give_up_on(in, "it asked for a lock that it waits for already");
    bool granted = in->head->kind == WIRE_GRANT || lock_word_try(&in->window->control->lock, &claim);
    if (granted || claim.mode == LOCK_ALL) {
        *reply_begin(in, WIRE_ANSWER, 1) = (char)granted;
        return true;
    }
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

bool serve_unlock(const request *in)
{
    lock_word *word = &in->window->control->lock;
    lock_mode mode = in->head->op;
    if (mode > LOCK_WRITER) return malformed(in);
    lock_waiter *waiting = mode == LOCK_SHARED ? waiter_find(in, false) : NULL;
    if (waiting ? waiting->claim.mode != LOCK_SHARED || waiting->riders : !lock_word_is_held(word, mode))
        return give_up_on(in, "it released a lock that is not held");
    if (!waiting || waiting->claim.entered) lock_word_release(word, mode);
    if (waiting) waiter_grant(waiting);
    return true;
}

bool serve_park(const request *in, const char *body)
{
    lock_waiter *waiting = waiter_find(in, false);
    if (!waiting) return false;
    record head = *in->head;
    head.form &= (uint8_t)~FORM_RIDER;
    waiting->rider_bytes += (int64_t)sizeof head + head.bytes;
    if (waiting->rider_bytes > RIDERS_KEPT_MAX) return give_up_on(in, "it sent too much ahead of a lock");
    backlog *rider = backlog_make(&head, body);
    if (!rider) return no_memory(in);
    rider->served = true;
    DL_APPEND(waiting->riders, rider);
    return true;
}

bool serve_lock_waiters(rma_context *context)
{
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (context->windows->lock_waiters, waiting, next)
        if (lock_word_try(&waiting->window->control->lock, &waiting->claim)) waiter_grant(waiting);
    return context->windows->lock_waiters != NULL;
}

void serve_forget_waiters(const window *shared)
{
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (shared->context->windows->lock_waiters, waiting, next) {
        if (waiting->window != shared) continue;
        backlog_free(waiting->riders);
        free(waiting->grant);
        waiter_remove(waiting);
    }
}
