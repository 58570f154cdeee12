/* Keeps a target's accesses, and finds those that conflict. */
#include "check/ledger.h"

#include "check/report.h"

typedef struct entry {
    access_note note;
    vclock *start;
    stamp done;
    vclock *readers; /* a flag is also done at the moment at which each other process first saw it */
    struct piece *pieces;
    blocks stores; /* too many for pieces, so those of a comparison share one */
    struct entry *prev, *next;
    struct entry *prev_unseen, *next_unseen;
} entry;

/* One block of an entry. */
typedef struct piece {
    span in_tree;
    bool alone;                /* no other write has been landing on its bytes */
    struct piece *prev, *next; /* of the entry */
    struct piece *prev_landing, *next_landing;
} piece;

static entry *unseen_flags;

static bool writes(use how)
{
    return how >= USE_PUT;
}

static bool is_done(const entry *access, const vclock *clock)
{
    for (int64_t i = 0; access->readers && i < access->readers->count; i++)
        if (vclock_knows(clock, access->readers->stamps[i])) return true;
    return vclock_knows(clock, access->done);
}

static void end_landing(ledger *book, piece *part)
{
    if (part->prev_landing) DL_DELETE2(book->landing, part, prev_landing, next_landing);
    part->prev_landing = NULL;
}

/* The entry goes with its last piece. */
static void remove_piece(ledger *book, piece *part)
{
    entry *access = part->in_tree.owner;
    spans_remove(&book->trees[writes(access->note.use)], &part->in_tree);
    end_landing(book, part);
    DL_DELETE(access->pieces, part);
    free(part);
    book->size--;
    if (access->pieces) return;
    if (access->prev_unseen) DL_DELETE2(unseen_flags, access, prev_unseen, next_unseen);
    DL_DELETE(book->entries, access);
    vclock_drop(access->start);
    vclock_drop(access->readers);
    free(access->stores.list);
    free(access);
}

/* Conflicts */

static bool is_atomic(use how)
{
    return how == USE_PEEK || how == USE_UPDATE;
}

static bool is_exclusive(use how)
{
    return how == USE_EXCLUSIVE || how == USE_UNTAKEN_EXCLUSIVE;
}

/* Integers of one width are atomic against each other, whatever their signs. */
static int unsigned_form(int type)
{
    return type >= RMA_INT8 && type <= RMA_INT128 ? type + (RMA_UINT8 - RMA_INT8) : type;
}

/* Of two that overlap, of which one writes. */
static bool conflict(const access_note *a, const access_note *b)
{
    if (a->use >= USE_SHARED)
        return (is_exclusive(a->use) || is_exclusive(b->use)) &&
               (a->use >= USE_UNTAKEN_SHARED || b->use >= USE_UNTAKEN_SHARED);
    if (a->use == USE_NO_PUT || b->use == USE_NO_PUT) return a->use != USE_STORE && b->use != USE_STORE;
    if (!is_atomic(a->use) || !is_atomic(b->use)) return true;
    /* One origin's updates apply in order, and plain bytes have no type to differ in. */
    if (a->done.process == b->done.process && (a->type == RMA_BYTE || b->type == RMA_BYTE)) return false;
    return unsigned_form(a->type) != unsigned_form(b->type);
}

/* Whether `later` began after it had heard from the other's origin since that one began. */
static bool began_after(const entry *later, const entry *other)
{
    uint64_t origin = other->note.done.process;
    return vclock_time(later->start, origin) > vclock_time(other->start, origin);
}

static void report_conflict(const ledger *book, const entry *first, const entry *second, block bytes)
{
    bool one_origin = first->note.done.process == second->note.done.process;
    bool promise = first->note.use == USE_NO_PUT || second->note.use == USE_NO_PUT;
    if (promise      ? first->note.use == USE_NO_PUT
        : one_origin ? first->note.serial > second->note.serial && second->note.use != USE_STORE
                     : began_after(first, second)) {
        const entry *other = first;
        first = second;
        second = other;
    }
    finding found = {{first->note.site, first->note.use == USE_STORE ? "before" : NULL},
                     "conflicts with",
                     {second->note.site, second->note.use == USE_STORE ? "before" : NULL},
                     .window = book->window};
    if (first->note.use >= USE_SHARED) {
        found.verb = "opens an epoch that may overlap that of";
        report_add(found,
                   ", on rank %d in window \"%s\": MPI_MODE_NOCHECK is false, as nothing orders the two",
                   book->rank, book->name);
        return;
    }
    char types[96] = "";
    if (is_atomic(first->note.use) && is_atomic(second->note.use))
        snprintf(types, sizeof types, "updates of %s and %s are not atomic against each other, and ",
                 rma_type_name(first->note.type), rma_type_name(second->note.type));
    report_add(
        found, ", on bytes %" PRId64 " to %" PRId64 " of rank %d in window \"%s\": %s%s", bytes.low,
        bytes.high - 1, book->rank, book->name, types,
        promise      ? "MPI_MODE_NOPUT is false"
        : one_origin ? "the first is not complete when the second starts; a flush or the end of an epoch "
                       "is missing between them"
        : began_after(second, first)
            ? "the ranks synchronise between them, but the first is not complete by then; a flush or the "
              "end of its epoch is missing before that"
            : "nothing orders them; complete one, and then synchronise the ranks by a fence, a barrier, a "
              "message, a lock or a flag");
}

typedef struct arrival {
    ledger *book;
    const entry *access;
    piece *part;
} arrival;

static void hold_against(span *item, void *argument)
{
    const arrival *now = argument;
    piece *part = CONTAINER_OF(item, piece, in_tree);
    const entry *earlier = item->owner;
    if (part->prev_landing && writes(now->access->note.use)) part->alone = now->part->alone = false;
    if (earlier == now->access || !conflict(&earlier->note, &now->access->note) ||
        is_done(earlier, now->access->start))
        return;
    const blocks *stores = earlier->stores.count ? &earlier->stores : &now->access->stores;
    block bytes = block_common(item->range, now->part->in_tree.range);
    if (stores->count) bytes = blocks_first_in(stores, bytes);
    if (bytes.low < bytes.high) report_conflict(now->book, earlier, now->access, bytes);
}

/* For a store that no comparison has yet told this rank's clock of, so that nobody can be ordered with it. */
static void report_store(const ledger *book, const entry *write, block bytes)
{
    report_add(
        (finding){
            {book->compared_at, "after"}, "conflicts with", {write->note.site, NULL}, .window = book->window},
        ", on bytes %" PRId64 " to %" PRId64 " of rank %d in window \"%s\": nothing orders them; the ranks "
        "must synchronise between a store and a remote access",
        bytes.low, bytes.high - 1, book->rank, book->name);
}

static void begin_landing(ledger *book, piece *part)
{
    block watched = watch_clip(&book->memory, part->in_tree.range);
    blocks changed = {0};
    if (watched.low >= watched.high) return;
    watch_compare(&book->memory, watched, part->alone ? &changed : NULL);
    if (changed.count) report_store(book, part->in_tree.owner, changed.list[0]);
    free(changed.list);
    DL_APPEND2(book->landing, part, prev_landing, next_landing);
}

static void enter(ledger *book, const access_note *note, vclock *start, const block *list, blocks stores)
{
    uint64_t tag = hash_mix(hash_mix(note->site, note->use), note->type);
    span **tree = &book->trees[writes(note->use)];
    for (int64_t i = 0; note->is_again && i < note->blocks; i++) {
        const span *found = spans_find(*tree, list[i], tag);
        entry *access = found ? found->owner : NULL;
        if (access && access->note.serial == note->serial) access->done = note->done;
    }
    if (note->is_again || !note->blocks) return;

    entry *access = check_allocate(sizeof *access);
    *access = (entry){.note = *note, .start = vclock_retain(start), .done = note->done, .stores = stores};
    DL_APPEND(book->entries, access);
    if (note->is_flag) DL_APPEND2(unseen_flags, access, prev_unseen, next_unseen);
    for (const block *range = list; range < list + note->blocks; range++) {
        piece *part = check_allocate(sizeof *part);
        *part = (piece){.in_tree = {.range = *range, .tag = tag, .owner = access}, .alone = true};
        for (int i = !writes(note->use); i < 2; i++)
            spans_visit(book->trees[i], *range, hold_against, &(arrival){book, access, part});
        /* What is unordered with an earlier access of the same site is so with this one too. */
        span *earlier = spans_find(*tree, *range, tag);
        if (earlier) remove_piece(book, CONTAINER_OF(earlier, piece, in_tree));
        spans_add(tree, &part->in_tree);
        DL_APPEND(access->pieces, part);
        book->size++;
        if (note->use == USE_PUT || note->use == USE_UPDATE) begin_landing(book, part);
    }
}

void ledger_add(ledger *book, const access_note *note, vclock *start, const block *list)
{
    enter(book, note, start, list, (blocks){0});
}

/* Flags */

typedef struct reading {
    stamp seen;
    vclock **clock;
} reading;

static void see(entry *flag, const reading *reader)
{
    vclock_join(reader->clock, flag->start->stamps, flag->start->count);
    if (flag->note.done.process != reader->seen.process && !vclock_time(flag->readers, reader->seen.process))
        vclock_join(&flag->readers, &reader->seen, 1);
}

static void see_if_flag(span *item, void *reader)
{
    entry *access = item->owner;
    if (access->note.is_flag) see(access, reader);
}

void ledger_read_flags(ledger *book, block range, stamp seen, vclock **clock)
{
    spans_visit(book->trees[true], range, see_if_flag, &(reading){seen, clock});
}

void ledger_poll_flags(stamp seen, vclock **clock)
{
    for (entry *flag; (flag = unseen_flags); flag->prev_unseen = NULL) {
        see(flag, &(reading){seen, clock});
        DL_DELETE2(unseen_flags, flag, prev_unseen, next_unseen);
    }
}

/* Stores */

static int by_start(const piece *left, const piece *right)
{
    return (left->in_tree.range.low > right->in_tree.range.low) -
           (left->in_tree.range.low < right->in_tree.range.low);
}

/* Takes out of the changes those where a write may be landing. */
static blocks own_changes(ledger *book, const blocks *changed)
{
    blocks own = {0};
    DL_SORT2(book->landing, by_start, prev_landing, next_landing);
    const piece *next = book->landing;
    int64_t covered = 0; /* up to here, by the pieces before `next` */
    for (const block *each = changed->list; each < changed->list + changed->count; each++) {
        for (int64_t at = each->low; at < each->high; at++) {
            for (; next && next->in_tree.range.low <= at; next = next->next_landing)
                covered = max64(covered, next->in_tree.range.high);
            if (at >= covered) blocks_add(&own, at, at + 1);
        }
    }
    return own;
}

bool ledger_find_stores(ledger *book, uint64_t site, vclock *now, stamp done)
{
    blocks changed = {0};
    book->compared_at = site;
    watch_compare(&book->memory, (block){0, INT64_MAX}, &changed);
    if (!changed.count) return false;
    blocks own = own_changes(book, &changed);
    free(changed.list);
    if (!own.count) return false;
    enter(book, &(access_note){.site = site, .done = done, .blocks = 1, .use = USE_STORE}, now,
          &(block){0, book->memory.bytes}, own);
    return book->stored = true;
}

void ledger_settle(ledger *book, const vclock *now, bool chance)
{
    piece *part, *next;
    DL_FOREACH_SAFE2 (book->landing, part, next, next_landing) {
        const entry *write = part->in_tree.owner;
        block range = part->in_tree.range;
        if (book->memory.bytes && !vclock_knows(now, write->done)) continue;
        end_landing(book, part);
        watch_compare(&book->memory, range, NULL);
        if (!chance && part->alone && write->note.digest && !write->readers &&
            range.high <= book->memory.bytes &&
            check_digest(0, book->memory.copy + range.low, range.high - range.low) != write->note.digest)
            report_store(book, write, range);
    }
}

/* Forgetting */

/* A write that is landing stays, and so do the epochs of locks, of which there are few. */
void ledger_forget(ledger *book, const vclock *floor)
{
    entry *access, *next;
    piece *part, *next_part;
    DL_FOREACH_SAFE (book->entries, access, next) {
        if (access->note.use >= USE_SHARED || !is_done(access, floor)) continue;
        DL_FOREACH_SAFE (access->pieces, part, next_part)
            if (!part->prev_landing) remove_piece(book, part);
    }
}

void ledger_close(ledger *book)
{
    while (book->entries) remove_piece(book, book->entries->pieces);
    watch_stop(&book->memory);
}
