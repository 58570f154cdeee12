/* Window locks, at the origin and at the target. region/lock_word.h has the rules of each lock.
 *
 * A rank works on the words that it can reach itself. For any other it sends WIRE_LOCK, which the owner
 * answers once the claim has succeeded. Small operations and the unlock are piggybacked: they go ahead of
 * that grant and wait at the target, so a short epoch takes one round trip. A rank's first two exclusive
 * locks also wait for rank 0; see become_writer().
 *
 *   WIRE_LOCK    wire_target, wire_reply_tag; `op` is the lock_mode. One byte answers: granted or not
 *   WIRE_UNLOCK  wire_target; likewise. Unless piggybacked, it also withdraws a share that still waits
 *   LOCAL_GRANT  the body of WIRE_LOCK. The target queues it for itself, behind what was piggybacked */
#include "protocol/lock.h"

#include "protocol/completion.h"
#include "protocol/placement.h"

enum {
    PIGGYBACKED_MAX = 32 << 10, /* bytes that an origin sends ahead of a grant */
    HELD_BACK_MAX = 1 << 20,    /* bytes that a target keeps for one claim */
    PATIENCE_FIRST_MS = 2,      /* of lock-all, while it holds some parts and waits for others */
    PATIENCE_MAX_MS = 4096,
};

/* The origin: a part's lock, by message. These need the handle's lock. */

/* 1 more than the index of the worker on which this thread may have a request under way, or 0. */
static _Thread_local unsigned requested_on __attribute__((tls_model("initial-exec")));

static void set_state(target *to, lock_state state)
{
    atomic_store_explicit(&to->lock.state, state, memory_order_release);
}

void lock_end_request(target *to)
{
    if (target_lock_state(to) != LOCK_REQUESTED) return;
    DL_DELETE2(per_worker_of(channel_worker(to->channel))->requested, to, lock.prev, lock.next);
    set_state(to, LOCK_HELD);
}

static bool take_grant(target *from, const char *body, size_t bytes)
{
    (void)body;
    lock_end_request(from);
    return bytes == 1;
}

/* Writes the request for the target's claim. It leaves with the first access, or at the next wait. */
static rma_status request_lock(target *to)
{
    assert(!to->region.control && target_lock_state(to) == LOCK_NONE);
    TRY(group_status(to->handle->group));
    TRY(request_write_noted(to, (record){.kind = WIRE_LOCK, .op = (uint8_t)to->lock.claim.mode}, take_grant));
    worker *held = channel_worker(to->channel);
    set_state(to, LOCK_REQUESTED);
    to->lock.piggybacked = 0;
    to->lock.requested_at = channel_written(to->channel);
    to->lock.requester = this_thread();
    DL_APPEND2(per_worker_of(held)->requested, to, lock.prev, lock.next);
    requested_on = 1 + held->index;
    return RMA_OK;
}

/* Others wait for an unlock, so a rank that cannot send it fails itself. */
static rma_status send_unlock(target *to, lock_mode mode, uint8_t form)
{
    record head = {.kind = WIRE_UNLOCK, .op = (uint8_t)mode, .form = form};
    TRY(group_fail_on_error(to->handle->group, request_write_noted(to, head, NULL)));
    channel_request_ack(to->channel, to->work.remote.message);
    return RMA_OK;
}

/* Sends the unlock behind the operations, if the lock needs a message. A flush follows, and then release().
 */
static rma_status begin_unlock(target *to)
{
    if (to->region.control) return RMA_OK;
    if (target_lock_state(to) == LOCK_HELD) TRY(completion_order_before_message(to));
    return send_unlock(to, to->lock.claim.mode, FORM_PIGGYBACKED);
}

static ALWAYS_INLINE void release(target *to)
{
    if (to->region.control) lock_word_release(&to->region.control->lock, to->lock.claim.mode);
    set_state(to, LOCK_NONE);
}

rma_status lock_before_access(target *to, int64_t piggyback_bytes)
{
    if (piggyback_bytes && to->lock.piggybacked + piggyback_bytes <= PIGGYBACKED_MAX) {
        to->lock.piggybacked += piggyback_bytes;
        return RMA_OK;
    }
    waiter wait = target_waiter(to, "the lock on");
    while (target_lock_state(to) == LOCK_REQUESTED) TRY(wait_turn(&wait));
    return group_status(wait.group);
}

rma_status lock_await(target *to)
{
    if (target_lock_state(to) != LOCK_REQUESTED) return RMA_OK;
    handle_lock(to->handle);
    return handle_unlock(to->handle, lock_before_access(to, 0));
}

/* The origin: the order of locks, and the global word. From here on, a function takes the handle's lock
 * itself, but for take_verdict(), ask_for_global() and unlock_every_part(), which are called with it. */

/* Locks are acquired in the order of a thread's calls, so it has at most one request under way. Another
 * thread may end that epoch and free its window meanwhile, so the target is looked up at each turn. */
static NOINLINE rma_status await_earlier_lock(const rma_win *win)
{
    waiter wait = waiter_for(win->context->workers[requested_on - 1], NULL, -1, "the lock on");
    requested_on = 0;
    if (!wait.worker) return RMA_OK;
    for (worker_lock(wait.worker);; wait_turn(&wait)) {
        const target *to = per_worker_of(wait.worker)->requested;
        while (to && to->lock.requester != this_thread()) to = to->lock.next;
        if (!to || !channel_peer_is_alive(to->channel) || group_has_failed(to->handle->group)) break;
        wait.rank = to->region.rank;
    }
    return worker_leave(wait.worker, group_status(win->group));
}

static bool take_verdict(target *root, const char *body, size_t bytes)
{
    root->handle->window->lock.verdict = bytes && *body ? VERDICT_GRANTED : VERDICT_REFUSED;
    return bytes == 1;
}

static rma_status ask_for_global(target *root, lock_mode mode, bool *granted)
{
    window *common = root->handle->window;
    waiter wait = target_waiter(root, "the lock on");
    common->lock.verdict = VERDICT_PENDING;
    TRY(request_write_noted(root, (record){.kind = WIRE_LOCK, .op = (uint8_t)mode}, take_verdict));
    channel_request_ack(root->channel, root->work.remote.message);
    while (common->lock.verdict == VERDICT_PENDING) TRY(wait_turn(&wait));
    *granted = common->lock.verdict == VERDICT_GRANTED;
    completion_retire_if_idle(root);
    return RMA_OK;
}

static NOINLINE rma_status await_word(const target *to, lock_claim *claim)
{
    enum { PATIENCE_NS = 10000000, PATIENT_TURNS = 4096 }; /* a few time slices, or less for one that spins */
    waiter wait = handle_word_waiter(to->handle, to->region.rank, "the lock on");
    channels_push(to->handle->context);
    while (!lock_word_try(&to->region.control->lock, claim)) {
        TRY(wait_turn_unlocked(&wait));
        claim->patient &= wait.pace.waited < PATIENCE_NS && wait.pace.turns < PATIENT_TURNS;
    }
    return RMA_OK;
}

/* Only LOCK_ALL can be refused. */
static rma_status take_global(rma_win *win, lock_mode mode, bool *granted)
{
    target *root;
    TRY(target_get(win, 0, &root));
    if (!root->region.control) {
        handle_lock(win);
        return handle_unlock(win, ask_for_global(root, mode, granted));
    }
    lock_claim claim = {.mode = mode};
    *granted = lock_word_try(&root->region.control->lock, &claim);
    return *granted || mode == LOCK_ALL ? RMA_OK : await_word(root, &claim);
}

/* It does not wait: the next flush of rank 0 does, at the latest when the window is freed. */
static rma_status release_global(rma_win *win, lock_mode mode)
{
    target *root = win->targets[0];
    if (root->region.control) {
        lock_word_release(&root->region.control->lock, mode);
        return RMA_OK;
    }
    handle_lock(win);
    return handle_unlock(win, send_unlock(root, mode, 0));
}

/* Many programs lock exclusively once, to fill a window, and use lock-all from then on. So a rank is a writer
 * only during its first exclusive epoch, and then from its second until its next lock-all. */
static NOINLINE rma_status become_writer(rma_win *win)
{
    _Atomic writer_state *writer = &win->window->lock.writer;
    waiter wait = handle_word_waiter(win, 0, "the lock on");
    writer_state before;
    while ((before = *writer) == WRITER_PENDING ||
           !atomic_compare_exchange_strong(
               writer, &before,
               before == WRITER_NEVER || before == WRITER_RELEASED ? WRITER_PENDING : WRITER_RETAINED))
        TRY(wait_turn_unlocked(&wait));
    if (before == WRITER_FIRST_EPOCH || before == WRITER_RETAINED) return RMA_OK;
    rma_status status = take_global(win, LOCK_WRITER, &(bool){false});
    *writer = status != RMA_OK ? before : before == WRITER_NEVER ? WRITER_FIRST_EPOCH : WRITER_RETAINED;
    return status;
}

static rma_status cease_writing(rma_win *win, writer_state from, writer_state next)
{
    return atomic_compare_exchange_strong(&win->window->lock.writer, &from, next)
               ? release_global(win, LOCK_WRITER)
               : RMA_OK;
}

/* The origin: rma_lock() and rma_unlock() */

rma_status rma_lock(rma_win *win, int rank, rma_lock_type type)
{
    target *to;
    TRY(handle_check_own(win, "rma_lock"));
    if (UNLIKELY(type != RMA_LOCK_SHARED && type != RMA_LOCK_EXCLUSIVE))
        return FAIL(RMA_ERR_ARG, "%d is no type of lock", (int)type);
    TRY(target_get(win, rank, &to));
    if (UNLIKELY(target_lock_state(to) != LOCK_NONE || win->window->lock.all))
        return FAIL(RMA_ERR_SYNC, "rank %d is locked already", rank);
    if (UNLIKELY(requested_on)) TRY(await_earlier_lock(win));
    if (type == RMA_LOCK_EXCLUSIVE && UNLIKELY(win->window->lock.writer != WRITER_RETAINED))
        TRY(become_writer(win));
    to->lock.claim = (lock_claim){.mode = type == RMA_LOCK_EXCLUSIVE ? LOCK_EXCLUSIVE : LOCK_SHARED};
    if (!to->region.control) {
        handle_lock_to_send(win);
        return handle_unlock(win, request_lock(to));
    }
    to->lock.claim.patient = true;
    if (UNLIKELY(!lock_word_try(&to->region.control->lock, &to->lock.claim)))
        TRY(await_word(to, &to->lock.claim));
    set_state(to, LOCK_HELD);
    channels_push(win->context);
    return RMA_OK;
}

static NOINLINE rma_status flush_and_release(target *to)
{
    handle_lock(to->handle);
    rma_status status = begin_unlock(to);
    if (status == RMA_OK) status = completion_flush(to);
    lock_end_request(to);
    release(to);
    return handle_unlock_pushing(to->handle, status);
}

rma_status rma_unlock(rma_win *win, int rank)
{
    target *to = target_if_known(win, rank);
    if (UNLIKELY(!to || target_lock_state(to) == LOCK_NONE || win->window->lock.all || thread_in_handler)) {
        TRY(handle_check_own(win, "rma_unlock"));
        TRY(handle_check(win, rank));
        return FAIL(RMA_ERR_SYNC, "rank %d is not locked by rma_lock", rank);
    }
    bool exclusive = to->lock.claim.mode == LOCK_EXCLUSIVE;
    rma_status status = RMA_OK;
    if (to->region.control && !target_is_active(to))
        release(to);
    else
        status = flush_and_release(to);
    TRY(group_status(win->group));
    if (UNLIKELY(win->window->lock.writer == WRITER_FIRST_EPOCH) && exclusive)
        TRY(cease_writing(win, WRITER_FIRST_EPOCH, WRITER_RELEASED));
    channels_push(win->context);
    return status;
}

rma_status lock_check_none(const rma_win *win)
{
    if (win->window->lock.all) return FAIL(RMA_ERR_SYNC, "all ranks are still locked");
    for (const target *to = win->touched; to; to = to->next)
        if (target_lock_state(to) != LOCK_NONE)
            return FAIL(RMA_ERR_SYNC, "rank %d is still locked", to->region.rank);
    return RMA_OK;
}

/* The origin: lock-all */

/* Makes or renews the claim to a share. */
static rma_status pursue(target *to)
{
    if (target_lock_state(to) != LOCK_NONE) return RMA_OK;
    if (!to->region.control) {
        handle_lock(to->handle);
        return handle_unlock(to->handle, request_lock(to));
    }
    if (lock_word_try(&to->region.control->lock, &to->lock.claim)) set_state(to, LOCK_HELD);
    return RMA_OK;
}

/* A claim that still waits at a remote target ends with a grant of nothing. */
static rma_status withdraw(target *to)
{
    if (to->region.control && to->lock.claim.entered)
        lock_word_release(&to->region.control->lock, LOCK_SHARED);
    to->lock.claim = (lock_claim){.mode = LOCK_SHARED};
    if (to->region.control) return RMA_OK;
    handle_lock(to->handle);
    return handle_unlock(to->handle, send_unlock(to, LOCK_SHARED, 0));
}

/* Leaves in `missing` a part that is not held when the time is up, or NULL. */
static rma_status pursue_all(rma_win *win, int64_t milliseconds, target **missing)
{
    int64_t deadline = clock_ns() + milliseconds * 1000000;
    for (waiter wait = target_waiter(win->touched, "the lock on");;) {
        *missing = NULL;
        for (target *to = win->touched; to; to = to->next) {
            TRY(pursue(to));
            if (target_lock_state(to) != LOCK_HELD) *missing = to;
        }
        if (!*missing || clock_ns() > deadline) return RMA_OK;
        TRY(wait_turn_unlocked(&wait));
    }
}

/* A writer may hold one part and wait for another. So this holds some parts while it waits for others only
 * for a time, which doubles. Then it gives them up, and waits for one that it missed. */
static rma_status share_every_part(rma_win *win)
{
    for (target *to = win->touched; to; to = to->next) to->lock.claim = (lock_claim){.mode = LOCK_SHARED};
    for (int64_t patience = PATIENCE_FIRST_MS;; patience = min64(2 * patience, PATIENCE_MAX_MS)) {
        target *missing;
        TRY(pursue_all(win, patience, &missing));
        if (!missing) return RMA_OK;
        for (target *to = win->touched; to; to = to->next)
            if (to != missing) TRY(withdraw(to));
        waiter wait = target_waiter(missing, "the lock on");
        for (target *to = win->touched; to; to = to->next) {
            while (to != missing && target_lock_state(to) == LOCK_REQUESTED) TRY(wait_turn_unlocked(&wait));
            if (to != missing) set_state(to, LOCK_NONE);
        }
        while (pursue(missing) == RMA_OK && target_lock_state(missing) != LOCK_HELD)
            TRY(wait_turn_unlocked(&wait));
    }
}

rma_status rma_lock_all(rma_win *win)
{
    bool granted = false;
    TRY(handle_check_own(win, "rma_lock_all"));
    TRY(group_status(win->group));
    TRY(lock_check_none(win));
    if (requested_on) TRY(await_earlier_lock(win));
    writer_state writer = win->window->lock.writer;
    if (writer == WRITER_FIRST_EPOCH || writer == WRITER_RETAINED)
        TRY(cease_writing(win, writer, WRITER_NEVER));
    TRY(take_global(win, LOCK_ALL, &granted));
    for (int rank = 0; rank < win->ranks && !granted; rank++) TRY(target_get(win, rank, &(target *){NULL}));
    if (!granted) TRY(group_fail_on_error(win->group, share_every_part(win)));
    win->window->lock.all = granted ? ALL_BY_GLOBAL : ALL_BY_PARTS;
    channels_push(win->context);
    return group_status(win->group);
}

static rma_status unlock_every_part(rma_win *win)
{
    rma_status status = RMA_OK;
    for (target *to = win->touched; to && status == RMA_OK; to = to->next) status = begin_unlock(to);
    if (status == RMA_OK) status = completion_flush_all(win, NULL);
    for (target *to = win->touched; to; to = to->next) release(to);
    return status;
}

rma_status rma_unlock_all(rma_win *win)
{
    TRY(handle_check_own(win, "rma_unlock_all"));
    bool by_parts = win->window->lock.all == ALL_BY_PARTS;
    if (!win->window->lock.all) return FAIL(RMA_ERR_SYNC, "rma_unlock_all without rma_lock_all");
    win->window->lock.all = ALL_UNLOCKED;
    if (by_parts) {
        handle_lock(win);
        return handle_unlock_pushing(win, unlock_every_part(win));
    }
    rma_status status = rma_flush_all(win);
    if (status != RMA_ERR_PEER) TRY(release_global(win, LOCK_ALL));
    return status;
}

/* The target. All with the main worker's lock held. */

/* A remote rank that waits for a lock, with the requests that it has piggybacked. */
typedef struct lock_waiter {
    channel *origin;
    exposure *exposure;
    lock_claim claim;
    deferred *held_back;
    int64_t held_back_bytes;
    struct {
        wire_target place;
        wire_reply_tag read;
    } request;
    struct lock_waiter *prev, *next;
} lock_waiter;

static lock_waiter **waiters_of(const rma_context *context)
{
    return &per_worker_of(context_main(context))->lock_waiters;
}

/* An origin can wait for the part and for the global word at once, in two threads. */
static lock_waiter *waiter_find(const request *in, bool global)
{
    lock_waiter *waiting = *waiters_of(channel_worker(in->from)->context);
    while (waiting && (waiting->origin != in->from || waiting->exposure != in->exposure ||
                       (waiting->claim.mode >= LOCK_ALL) != global))
        waiting = waiting->next;
    return waiting;
}

static void waiter_remove(lock_waiter *waiting)
{
    DL_DELETE(*waiters_of(channel_worker(waiting->origin)->context), waiting);
    deferred_free(waiting->held_back);
    free(waiting);
}

/* What was held back goes first, so the grant tells the origin that it has been served too. */
static void waiter_grant(lock_waiter *waiting)
{
    record head = {.kind = LOCAL_GRANT, .bytes = sizeof waiting->request};
    if (deferred_append(&waiting->held_back, &head, (const char *)&waiting->request)) {
        channel_resume(waiting->origin, waiting->held_back);
        waiting->held_back = NULL;
    } else {
        request_finds_no_memory(waiting->origin);
    }
    waiter_remove(waiting);
}

bool lock_serve_lock(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    request in;
    lock_claim claim = {.mode = head->op};
    if (!request_begin(&in, from, head, body, true) || in.left || claim.mode > LOCK_WRITER)
        return request_is_malformed(from);
    if (request_is_stale(&in)) return true;
    if (!channel_room(from, sizeof in.read + 1)) return false; /* before the claim has any effect */
    if (head->kind != LOCAL_GRANT && waiter_find(&in, claim.mode >= LOCK_ALL))
        return request_fail_peer(from, "it asked for a lock that it waits for already");
    bool granted = head->kind == LOCAL_GRANT || lock_word_try(&in.exposure->control->lock, &claim);
    if (granted || claim.mode == LOCK_ALL) {
        *request_answer(&in, 1) = (char)granted;
        return true;
    }
    lock_waiter *waiting = malloc(sizeof *waiting);
    if (!waiting) return request_finds_no_memory(from);
    *waiting = (lock_waiter){
        .origin = from, .exposure = in.exposure, .claim = claim, .request = {in.place, in.read}};
    DL_APPEND(*waiters_of(channel_worker(from)->context), waiting);
    channel_worker(from)->service_waits = true;
    return true;
}

bool lock_hold_back(const request *in)
{
    lock_waiter *waiting = waiter_find(in, false);
    if (!waiting) return false;
    record head = *in->head;
    head.form &= (uint8_t)~FORM_PIGGYBACKED;
    if ((waiting->held_back_bytes += (int64_t)sizeof head + head.bytes) > HELD_BACK_MAX)
        return request_fail_peer(in->from, "it sent too much ahead of a lock");
    return deferred_append(&waiting->held_back, &head, in->body) || request_finds_no_memory(in->from);
}

bool lock_serve_unlock(channel *from, const record *head, const char *body, int64_t *progress)
{
    (void)progress;
    request in;
    lock_mode mode = head->op;
    if (!request_begin(&in, from, head, body, false) || mode > LOCK_WRITER) return request_is_malformed(from);
    if (request_is_stale(&in) || ((head->form & FORM_PIGGYBACKED) && lock_hold_back(&in))) return true;
    lock_word *word = &in.exposure->control->lock;
    lock_waiter *waiting = mode == LOCK_SHARED ? waiter_find(&in, false) : NULL;
    if (waiting ? waiting->claim.mode != LOCK_SHARED || waiting->held_back : !lock_word_is_held(word, mode))
        return request_fail_peer(from, "it released a lock that is not held");
    if (!waiting || waiting->claim.entered) lock_word_release(word, mode);
    if (waiting) waiter_grant(waiting);
    return true;
}

/* Ranks of this node release a word without a message, so only polling can grant a lock that had to wait. */
bool lock_poll_waiters(rma_context *context)
{
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (*waiters_of(context), waiting, next) {
        if (group_has_failed(waiting->exposure->group))
            waiter_remove(waiting);
        else if (lock_word_try(&waiting->exposure->control->lock, &waiting->claim))
            waiter_grant(waiting);
    }
    return *waiters_of(context) != NULL;
}

void lock_forget_waiters(const exposure *ended)
{
    lock_waiter *waiting, *next;
    DL_FOREACH_SAFE (*waiters_of(ended->group->context), waiting, next)
        if (waiting->exposure == ended) waiter_remove(waiting);
}
