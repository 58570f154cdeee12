/* The checker's messages, with their origin's half and their target's half. */
#include "check/shadow.h"

#include "check/report.h"

#include <rma/call.h>

enum { ON_SITE, ON_ACCESS, ON_DEPOSIT, ON_COLLECT, ON_READ_FLAGS, ON_FLOOR, ON_WATCH, ON_FINDING };
enum { UNDELIVERED_MAX = 4096, OUTBOX_BYTES = 32 << 10, TIDY_FROM = 2048 };

typedef struct mailbox {
    uint64_t key;
    vclock *clock;
    UT_hash_handle hh;
} mailbox;

/* Accesses wait here, since each message may wake its target. It is a message of its own. */
typedef struct outbox {
    size_t used;
    char bytes[OUTBOX_BYTES];
} outbox;

typedef struct flag_question {
    block range;
    stamp seen;
} flag_question;

checked_window *watched_windows;
static checked_window *checked_windows, *undelivered;
static _Atomic int64_t entered;                 /* blocks, since the ledgers were last tidied */
static int undelivered_count, undelivered_rank; /* the second is -1 if they are several */
static vclock *own_floor;                       /* under the state lock */

/* The target */

static mailbox *mailbox_at(checked_window *self, uint64_t key)
{
    mailbox *found;
    HASH_FIND_WORD(self->mailboxes, key, found);
    return found ? found : CHECK_INSERT(self->mailboxes, key, (mailbox){.key = key});
}

static rma_status reply_with(rma_invocation *call, const void *data, int64_t bytes)
{
    if (bytes > call->reply_room) return RMA_ERR_LIMIT;
    memcpy(call->reply, data, (size_t)(call->reply_bytes = bytes));
    return RMA_OK;
}

static rma_status reply_with_clock(rma_invocation *call, const vclock *clock)
{
    return clock ? reply_with(call, clock->stamps, clock->count * (int64_t)sizeof(stamp)) : RMA_OK;
}

/* Accesses that follow each other often start at the same clock, which they then share. */
static const void *enter_access(ledger *book, const access_note *note)
{
    static vclock *latest;
    const stamp *stamps = (const stamp *)(note + 1);
    if (!latest || latest->count != note->stamps ||
        memcmp(latest->stamps, stamps, (size_t)note->stamps * sizeof *stamps) != 0) {
        vclock_drop(latest);
        latest = vclock_make(stamps, note->stamps);
    }
    entered += note->blocks;
    ledger_add(book, note, latest, (const block *)(stamps + note->stamps));
    return (const block *)(stamps + note->stamps) + note->blocks;
}

/* A message starts with its kind, in a word. */
static rma_status serve(rma_invocation *call)
{
    checked_window *self = call->argument;
    const uint64_t *words = (const uint64_t *)call->payload + 1;
    const void *body = words;
    vclock *clock = NULL;
    rma_status status = RMA_OK;
    STATE_LOCKED;
    switch (words[-1]) {
    case ON_SITE: site_learn(body); break;
    case ON_ACCESS:
        while (body != address_at(call->payload, call->payload_bytes)) body = enter_access(&self->book, body);
        break;
    case ON_DEPOSIT:
        vclock_join(&mailbox_at(self, *words)->clock, (const stamp *)(words + 1),
                    call->payload_bytes / (int64_t)sizeof(stamp) - 1);
        break;
    case ON_COLLECT: return reply_with_clock(call, mailbox_at(self, *words)->clock);
    case ON_READ_FLAGS:
        ledger_read_flags(&self->book, ((const flag_question *)body)->range,
                          ((const flag_question *)body)->seen, &clock);
        status = reply_with_clock(call, clock);
        vclock_drop(clock);
        break;
    case ON_FLOOR: return reply_with_clock(call, own_floor);
    case ON_WATCH:
        if (!*words) watch_stop(&self->book.memory);
        return reply_with(call, &self->book.memory.bytes, sizeof(int64_t));
    default: return reply_with(call, &(bool){report_is_first(*words)}, sizeof(bool));
    }
    return status;
}

/* The origin */

typedef struct part {
    const void *data;
    size_t bytes;
} part;

static void send_outbox(checked_window *self, int rank)
{
    outbox *box = self->outboxes && rank >= 0 && rank < self->size ? self->outboxes[rank] : NULL;
    if (!box) return;
    rma_call(self->shadow, rank, 0, box->bytes, (int64_t)box->used, NULL, NULL);
    self->outboxes[rank] = NULL;
    free(box);
}

static void send_outboxes(void)
{
    for (checked_window *each = undelivered; each; each = each->next_undelivered)
        for (int rank = 0; rank < each->size; rank++) send_outbox(each, rank);
}

static char *outbox_room(checked_window *self, int rank, size_t bytes)
{
    if (!self->outboxes) self->outboxes = check_allocate((size_t)self->size * sizeof(outbox *));
    if (self->outboxes[rank] && self->outboxes[rank]->used + bytes > OUTBOX_BYTES) send_outbox(self, rank);
    outbox *box = self->outboxes[rank];
    if (!box) {
        box = self->outboxes[rank] = check_got(malloc(sizeof *box));
        memcpy(box->bytes, &(uint64_t){ON_ACCESS}, box->used = sizeof(uint64_t));
    }
    return box->bytes + (box->used += bytes) - bytes;
}

/* `parts` ends with one that has no data. */
static rma_status send_parts(checked_window *self, int rank, uint64_t kind, const part *parts,
                             const rma_reply *reply)
{
    char small[512];
    size_t bytes = sizeof kind;
    if (!self->shadow) return RMA_ERR_SYNC;
    for (const part *each = parts; each->data; each++) bytes += each->bytes;
    bool waits = kind == ON_ACCESS && rank != self->rank && bytes <= OUTBOX_BYTES;
    char *message = waits || bytes <= sizeof small ? small : check_allocate(bytes);
    char *end = waits ? outbox_room(self, rank, bytes - sizeof kind) : mempcpy(message, &kind, sizeof kind);
    for (const part *each = parts; each->data; each++) end = mempcpy(end, each->data, each->bytes);
    if (waits) return RMA_OK;
    send_outbox(self, rank);
    rma_status status = rma_call(self->shadow, rank, 0, message, (int64_t)bytes, reply, NULL);
    if (message != small) free(message);
    return status == RMA_OK && reply ? rma_flush_local(self->shadow, rank) : status;
}

#define PARTS(...) ((const part[]){__VA_ARGS__, {NULL, 0}})
#define PART_OF(variable)             \
    {                                 \
        &(variable), sizeof(variable) \
    }

static part stamps_of(const vclock *clock)
{
    return (part){clock->stamps, (size_t)clock->count * sizeof(stamp)};
}

static void tell(checked_window *self, int rank, uint64_t kind, const part *parts)
{
    if (send_parts(self, rank, kind, parts, NULL) != RMA_OK || rank == self->rank) return;
    undelivered_rank = !undelivered_count || (undelivered == self && undelivered_rank == rank) ? rank : -1;
    if (!self->prev_undelivered) DL_APPEND2(undelivered, self, prev_undelivered, next_undelivered);
    if (++undelivered_count == UNDELIVERED_MAX) shadow_deliver();
}

void shadow_deliver(void)
{
    send_outboxes();
    for (checked_window *each; (each = undelivered); each->prev_undelivered = NULL) {
        rma_flush_all(each->shadow);
        DL_DELETE2(undelivered, each, prev_undelivered, next_undelivered);
    }
    undelivered_count = 0;
}

void shadow_deliver_before(const checked_window *self, int rank)
{
    if (undelivered != self || undelivered_rank != rank || rank < 0) shadow_deliver();
}

static vclock *ask_for_clock(checked_window *self, int rank, uint64_t kind, part question)
{
    static int64_t room = 1024;
    for (;; room *= 2) {
        int64_t bytes = 0;
        stamp *stamps = check_got(malloc((size_t)room));
        rma_status status = send_parts(self, rank, kind, PARTS(question), &(rma_reply){stamps, room, &bytes});
        vclock *clock = status == RMA_OK ? vclock_make(stamps, bytes / (int64_t)sizeof *stamps) : NULL;
        free(stamps);
        if (status != RMA_ERR_LIMIT) return clock;
    }
}

void shadow_note(checked_window *self, int rank, access_note note, const site_text *site, const vclock *start,
                 const blocks *where)
{
    static key_set *told;
    if (!self->shadow || !where->count) return;
    if (key_set_add(&told, hash_mix(site->id, self->members[rank].process))) {
        tell(self, rank, ON_SITE, PARTS({site, site_text_bytes(site)}));
        shadow_deliver(); /* since other windows will rely on it */
    }
    note.site = site->id;
    note.stamps = start->count;
    note.blocks = where->count;
    tell(self, rank, ON_ACCESS,
         PARTS(PART_OF(note), stamps_of(start), {where->list, (size_t)where->count * sizeof(block)}));
}

void shadow_deposit(checked_window *self, int rank, uint64_t key, const vclock *clock)
{
    tell(self, rank, ON_DEPOSIT, PARTS(PART_OF(key), stamps_of(clock)));
}

vclock *shadow_collect(checked_window *self, int rank, uint64_t key)
{
    return ask_for_clock(self, rank, ON_COLLECT, (part)PART_OF(key));
}

vclock *shadow_take(checked_window *self, uint64_t key)
{
    STATE_LOCKED;
    mailbox *box = mailbox_at(self, key);
    vclock *clock = box->clock;
    box->clock = NULL;
    return clock;
}

vclock *shadow_read_flags(checked_window *self, int rank, block range, stamp seen)
{
    flag_question question = {range, seen};
    return ask_for_clock(self, rank, ON_READ_FLAGS, (part)PART_OF(question));
}

static void ask_about_watch(checked_window *self, int rank, uint64_t goes_on)
{
    if (!self->shadow || rank < 0 || rank >= self->size || !self->members[rank].watched) return;
    send_parts(self, rank, ON_WATCH, PARTS(PART_OF(goes_on)),
               &(rma_reply){&self->members[rank].watched, sizeof(int64_t), NULL});
}

void shadow_unwatch(checked_window *self, int rank)
{
    ask_about_watch(self, rank, false);
}

void shadow_ask_watched(checked_window *self, int rank)
{
    ask_about_watch(self, rank, true);
}

void shadow_set_floor(vclock *floor)
{
    if (undelivered || floor == own_floor) return;
    STATE_LOCKED;
    vclock_drop(own_floor);
    own_floor = vclock_retain(floor);
}

static void tidy(checked_window *self)
{
    pthread_mutex_lock(&check_state_lock);
    int64_t size = self->book.size;
    pthread_mutex_unlock(&check_state_lock);
    if (size < max64(TIDY_FROM, 2 * self->size_kept)) return;
    vclock *floor = NULL;
    for (int rank = 0; rank < self->size; rank++) {
        vclock *its = ask_for_clock(self, rank, ON_FLOOR, (part){0});
        if (!rank) floor = vclock_retain(its);
        vclock_meet(&floor, its);
        vclock_drop(its);
    }
    STATE_LOCKED;
    ledger_forget(&self->book, floor);
    self->size_kept = self->book.size;
    vclock_drop(floor);
}

void shadow_tidy(void)
{
    send_outboxes();
    if (entered < TIDY_FROM) return;
    entered = 0;
    for (checked_window *each = checked_windows; each; each = each->next) tidy(each);
}

bool shadow_is_first(void *window, uint64_t key)
{
    checked_window *self = checked_windows;
    while (self && self != window) self = self->next;
    if (!self) self = checked_windows;
    bool first = true;
    if (self &&
        send_parts(self, 0, ON_FINDING, PARTS(PART_OF(key)), &(rma_reply){&first, 1, NULL}) == RMA_OK &&
        (self->rank == 0 || !first))
        return first;
    STATE_LOCKED;
    return report_is_first(key);
}

/* The shadow's life */

rma_status shadow_open(checked_window *self)
{
    rma_team *team = rma_win_team(self->win);
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_HOST_BUFFERS;
    self->members = check_allocate((size_t)self->size * sizeof(member));
    pthread_mutex_lock(&check_state_lock);
    member own = {check_process, self->book.memory.bytes};
    pthread_mutex_unlock(&check_state_lock);
    thread_caller.is_library = true; /* so that the shadow takes no window's number */
    rma_status status = rma_win_create(team, NULL, 0, &options, &self->shadow);
    thread_caller.is_library = false;
    TRY(status);
    status = rma_win_set_handler(self->shadow, 0, serve, self);
    rma_status gathered = rma_allgather(team, &own, self->members, sizeof own);
    return status == RMA_OK ? gathered : status;
}

void shadow_enlist(checked_window *self)
{
    DL_APPEND(checked_windows, self);
    if (self->members[self->rank].watched) DL_APPEND2(watched_windows, self, prev_watched, next_watched);
}

rma_win *shadow_detach(checked_window *self)
{
    rma_win *shadow = self->shadow;
    shadow_deliver();
    if (self->prev) DL_DELETE(checked_windows, self);
    if (self->prev_watched) DL_DELETE2(watched_windows, self, prev_watched, next_watched);
    self->prev = self->prev_watched = NULL;
    self->shadow = NULL;
    return shadow;
}

static void free_mailbox(mailbox *box)
{
    vclock_drop(box->clock);
    free(box);
}

void shadow_forget(checked_window *self)
{
    STATE_LOCKED;
    ledger_close(&self->book);
    HASH_DESTROY(self->mailboxes, free_mailbox);
    free(self->members);
    free((void *)self->outboxes);
}
