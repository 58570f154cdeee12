/* Holds operations back, and completes them. */
#include "check/pending.h"

#include "check/buffers.h"
#include "check/order.h"
#include "check/report.h"
#include "datatype/transient.h"
#include "window/route.h"

enum {
    UNSENT_MAX = 1024,      /* to one rank */
    QUEUE_MAX = 1 << 17,    /* beyond which they count as complete */
    COPIES_MAX = 256 << 20, /* bytes */
    LOOK_BACK = 64,         /* for the updates that a fetch completes */
    BURST_GAP_NS = 10000,
    PATIENCE_MIN_NS = 5000000,
    FLAG_WORD = 8,
    FLAG_ARRAY = 64, /* bytes of the largest put and the largest update that may be a flag */
};

typedef struct pending {
    struct queue *queue;
    operation what; /* it holds references to its layouts */
    access_note note;
    site *site;
    vclock *start;
    int64_t started_at;
    blocks where;
    buffers local;
    char *copy; /* of the source */
    int64_t copy_bytes;
    _Alignas(max_align_t) char scale[ELEMENT_MAX];
    checked_request *request;
    rma_request *engine_request;
    bool is_noted, is_wanted, is_ending; /* the last two only while its queue advances */
    struct pending *prev, *next;         /* in the queue */
    struct pending *prev_open, *next_open, *prev_unsent, *next_unsent, *prev_any, *next_any;
    struct pending *prev_ending, *next_ending;
} pending;

/* A handle's operations on one rank. They are open until they are complete locally. */
typedef struct queue {
    uint64_t rank;
    checked_handle *handle;
    pending *all, *open, *unsent, *ending;
    int64_t count, unsent_count;
    UT_hash_handle hh;
} queue;

static pending *everything;
static checked_handle *busy_handles;
static int64_t copied;

static bool writes(const pending *item)
{
    return item->note.use >= USE_PUT;
}

static block hull(const pending *item)
{
    return (block){item->what.low, item->what.high};
}

static void copy_source(pending *item)
{
    operation *what = &item->what;
    if (item->copy || !(item->copy_bytes = operation_payload(what, what->bytes))) return;
    side_pack(&what->source, 0, item->copy = check_got(malloc((size_t)item->copy_bytes)), item->copy_bytes);
    rma_layout_free((rma_layout *)what->source.layout);
    what->source = (side){.address = item->copy};
    copied += item->copy_bytes;
}

/* Letting go */

static void note(pending *item, stamp done)
{
    const operation *what = &item->what;
    item->note.done = done;
    item->note.is_again = item->is_noted;
    item->is_noted = true;
    checked_window *window = item->queue->handle->window;
    if (what->kind == ACCESS_PUT && !what->layout && !what->source.layout && !operation_is_staged(what) &&
        !item->note.is_again && what->high <= window->members[item->queue->rank].watched)
        item->note.digest = check_digest(0, what->source.address, what->bytes);
    shadow_note(window, (int)item->queue->rank, item->note, item->site->text, item->start, &item->where);
}

/* Updates of one location keep their order, so a wanted one takes earlier ones along. */
static void want_earlier_updates(pending *last)
{
    block wanted = {INT64_MAX, INT64_MIN};
    for (pending *each = last;; each = each->prev_unsent) {
        if (operation_updates(&each->what) && (each->is_wanted |= block_meets(wanted, hull(each))))
            wanted = (block){min64(wanted.low, each->what.low), max64(wanted.high, each->what.high)};
        if (each == last->queue->unsent) return;
    }
}

/* Tells the target of the ending operations, and gives the engine the wanted ones up to `last`, or all. A
 * flag, and a write to watched memory, must be known there before it lands. */
static void send_wanted(queue *line, pending *last)
{
    checked_window *window = line->handle->window;
    int rank = (int)line->rank;
    pending *each, *next;
    bool flags = false, watched = false;
    if (!last && line->unsent) last = line->unsent->prev_unsent;
    if (last) want_earlier_updates(last);
    const pending *end = last ? last->next_unsent : NULL;
    for (each = line->unsent; each != end; each = each->next_unsent) {
        if (!each->is_wanted) continue;
        if (writes(each) && !each->is_ending) note(each, (stamp){check_process, 0});
        flags |= each->note.is_flag;
        watched |= writes(each) && each->what.low < window->members[rank].watched;
    }
    DL_FOREACH2 (line->ending, each, next_ending) note(each, order_next());
    if (watched) shadow_ask_watched(window, rank);
    if (flags || watched) shadow_deliver();
    for (each = line->unsent; each != end; each = next) {
        next = each->next_unsent;
        if (!each->is_wanted) continue;
        DL_DELETE2(line->unsent, each, prev_unsent, next_unsent);
        each->prev_unsent = NULL;
        line->unsent_count--;
        buffers_hand_over(&each->local, &each->what);
        error_hold(each->request ? &each->request->error : &line->handle->error,
                   route_operation(line->handle->win, rank, &each->what,
                                   each->request ? &each->engine_request : NULL));
    }
}

static void send_early(queue *line, bool gets_too)
{
    for (pending *each = line->unsent; each; each = each->next_unsent)
        each->is_wanted = gets_too || writes(each);
    send_wanted(line, NULL);
    rma_push(line->handle->win->context);
}

/* Completing */

static void close_locally(pending *item)
{
    if (!item->prev_open) return;
    buffers_close(&item->local);
    DL_DELETE2(item->queue->open, item, prev_open, next_open);
    item->prev_open = NULL;
}

static void finish_request(pending *item)
{
    if (item->request && item->engine_request)
        error_hold(&item->request->error, rma_request_wait(&item->engine_request));
    if (item->request) pending_disown(item->request);
}

/* For a place whose faults are known, so that the program gets past them. */
static void send_at_once(pending *item)
{
    item->is_wanted = true;
    send_wanted(item->queue, item);
    finish_request(item);
    error_hold(&item->queue->handle->error, rma_flush(item->queue->handle->win, (int)item->queue->rank));
}

static void mark_ending(pending *item)
{
    if (!item->is_ending) DL_APPEND2(item->queue->ending, item, prev_ending, next_ending);
    item->is_ending = item->is_wanted = true;
}

/* What reads ends there, and so do the earlier updates that it sees. What only writes goes on from a copy. */
static void prepare_local_end(pending *item)
{
    if (!operation_reads(&item->what)) {
        item->is_wanted = copied + item->what.bytes > COPIES_MAX;
        if (item->prev_unsent && !item->is_wanted) copy_source(item);
        return;
    }
    pending *each = item;
    for (int i = 0; operation_updates(&item->what) && i < LOOK_BACK && each != item->queue->all; i++)
        if (each = each->prev, operation_updates(&each->what) && block_meets(hull(each), hull(item)) &&
                                   each->what.low >= item->what.low && each->what.high <= item->what.high)
            mark_ending(each);
    mark_ending(item);
}

static bool is_integer(rma_type type)
{
    return type >= RMA_BOOL && type <= RMA_UINT128;
}

static bool may_be_flag(const operation *what)
{
    return what->bytes <= FLAG_WORD ||
           (operation_updates(what) && is_integer(what->type) && what->bytes <= FLAG_ARRAY);
}

static void destroy(pending *item)
{
    queue *line = item->queue;
    finish_request(item);
    close_locally(item);
    DL_DELETE(line->all, item);
    DL_DELETE2(everything, item, prev_any, next_any);
    line->count--;
    const rma_layout *layouts[] = {item->what.layout, item->what.source.layout, item->what.result.layout};
    for (size_t i = 0; i < LENGTH(layouts); i++) rma_layout_free((rma_layout *)layouts[i]);
    copied -= item->copy_bytes;
    vclock_drop(item->start);
    free(item->copy);
    free(item->where.list);
    free(item);
}

/* After the engine has completed the ending operations. The queue goes with its last. */
static void retire(queue *line)
{
    checked_handle *handle = line->handle;
    blocks fetched = {0};
    pending *each, *next;
    if (!line->ending) return;
    order_tick();
    DL_FOREACH_SAFE2 (line->ending, each, next, next_ending) {
        const operation *what = &each->what;
        if (what->kind >= ACCESS_FETCH && (may_be_flag(what) || is_integer(what->type)) &&
            !(fetched.count &&
              memcmp(&fetched.list[fetched.count - 1], (block[]){hull(each)}, sizeof(block)) == 0))
            blocks_add(&fetched, what->low, what->high);
        destroy(each);
    }
    line->ending = NULL;
    if ((int)line->rank == handle->window->rank) order_settle(false);
    for (int64_t i = 0; i < fetched.count; i++)
        order_read_flags(handle->window, (int)line->rank, fetched.list[i]);
    free(fetched.list);
    if (line->all) return;
    HASH_DEL(handle->queues, line);
    free(line);
    if (!handle->queues) DL_DELETE(busy_handles, handle);
}

/* With `gets_too` false, the gets stay as they are. */
static void complete_remotely(queue *line, bool gets_too)
{
    for (pending *each = line->all; each; each = each->next)
        if (gets_too || each->what.kind != ACCESS_GET) mark_ending(each);
    send_wanted(line, NULL);
    error_hold(&line->handle->error, rma_flush(line->handle->win, (int)line->rank));
    retire(line);
}

static void complete_locally(queue *line)
{
    if (!line->open) return;
    for (pending *each = line->open; each; each = each->next_open) prepare_local_end(each);
    send_wanted(line, NULL);
    error_hold(&line->handle->error, rma_flush_local(line->handle->win, (int)line->rank));
    while (line->open) finish_request(line->open), close_locally(line->open);
    retire(line);
}

static queue *queue_at(const checked_handle *handle, uint64_t rank)
{
    queue *found;
    HASH_FIND_WORD(handle->queues, rank, found);
    return found;
}

void pending_complete(checked_handle *handle, int rank, bool remotely)
{
    for (queue *line = rank < 0 ? handle->queues : queue_at(handle, (uint64_t)rank), *next; line;
         line = next) {
        next = rank < 0 ? line->hh.next : NULL;
        if (remotely)
            complete_remotely(line, true);
        else
            complete_locally(line);
    }
}

void pending_complete_writes(const rma_context *context, uint64_t process)
{
    checked_handle *handle, *next_handle;
    queue *line, *next;
    DL_FOREACH_SAFE (busy_handles, handle, next_handle) {
        if (handle->win->context != context) continue;
        HASH_ITER (hh, handle->queues, line, next)
            if (!process || handle->window->members[line->rank].process == process)
                complete_remotely(line, false);
    }
}

void pending_await(checked_request *request)
{
    pending *item = request->operation;
    if (!item) return;
    queue *line = item->queue;
    prepare_local_end(item);
    if (item->is_wanted) send_wanted(line, item->prev_unsent ? item : NULL);
    finish_request(item);
    close_locally(item);
    retire(line);
}

void pending_disown(checked_request *request)
{
    pending *item = request->operation;
    if (!item) return;
    rma_request_free(item->engine_request);
    item->engine_request = NULL;
    item->request = NULL;
    request->operation = NULL;
}

/* A site whose writes are not followed by a flush may be one that another rank polls for, so it gets less
 * patience each time. */
void pending_send(bool all)
{
    int64_t now = clock_ns();
    for (checked_handle *handle = busy_handles; handle; handle = handle->next) {
        for (queue *line = handle->queues; line; line = line->hh.next) {
            pending *first = line->unsent;
            while (first && !writes(first)) first = first->next_unsent;
            if (!first || (!all && now - first->started_at < first->site->patience_ns)) continue;
            if (!all) first->site->patience_ns /= 4;
            send_early(line, false);
        }
    }
}

const site *pending_any(const checked_handle *handle)
{
    return handle->queues ? handle->queues->all->site : NULL;
}

vclock *pending_floor(void)
{
    return everything ? everything->start : NULL;
}

/* Starting */

static void keep_layout(const rma_layout **layout)
{
    if (*layout && transient_keep(*layout, layout) != RMA_OK) check_got(NULL);
}

static use use_of(const operation *what)
{
    if (!operation_updates(what)) return what->kind == ACCESS_PUT ? USE_PUT : USE_GET;
    return what->op == RMA_NO_OP ? USE_PEEK : USE_UPDATE;
}

static pending *describe(checked_window *window, const target *to, const operation *what)
{
    static uint64_t serial;
    pending *item = check_allocate(sizeof *item);
    item->what = *what;
    item->what.notified = item->what.by_message = false;
    keep_layout(&item->what.layout);
    keep_layout(&item->what.source.layout);
    keep_layout(&item->what.result.layout);
    if (what->scale) item->what.scale = memcpy(item->scale, what->scale, elements[what->type].extent);
    item->site = site_here();
    item->started_at = clock_ns();
    item->note = (access_note){.serial = ++serial, .use = (uint8_t)use_of(what), .type = (uint8_t)what->type};
    item->note.is_flag = writes(item) && may_be_flag(what);

    /* Its start must come after the stores that it may tell of, or meet. */
    if (item->note.is_flag || to->region.rank == window->rank)
        order_find_stores(item->note.is_flag ? NULL : window);
    item->start = vclock_retain(order_now());

    block twice = {0};
    side place = operation_target(what, NULL);
    item->where = blocks_of(&place, what->bytes, &twice);
    if (what->kind == ACCESS_PUT && twice.low < twice.high)
        report_here(window, false, "has a target layout that overlaps itself",
                    ", on bytes %" PRId64 " to %" PRId64 " of rank %d in window \"%s\"", twice.low,
                    twice.high - 1, to->region.rank, window->book.name);
    if (!item->where.count && writes(item)) shadow_unwatch(window, to->region.rank);
    return item;
}

void pending_start(checked_handle *handle, const target *to, const operation *what, checked_request *request)
{
    uint64_t rank = (uint64_t)to->region.rank;
    pending *item = describe(handle->window, to, what);
    /* The operands of single elements are copied at once. */
    bool has_operands = what->notifies || (operation_reads(what) && what->bytes == operation_unit(what));
    if (has_operands && !what->source_kind) copy_source(item);
    item->local = (buffers){.site = item->site, .window = handle->window};
    buffers_open(&item->local, &item->what, to, !item->copy && operation_payload(what, 1));
    if (request) request->operation = item, request->site = item->site;
    item->request = request;

    queue *line = queue_at(handle, rank);
    if (!handle->queues) DL_APPEND(busy_handles, handle);
    if (!line) line = CHECK_INSERT(handle->queues, rank, (queue){.rank = rank, .handle = handle});
    handle->has_work = true;
    item->queue = line;
    DL_APPEND(line->all, item);
    DL_APPEND2(line->open, item, prev_open, next_open);
    DL_APPEND2(line->unsent, item, prev_unsent, next_unsent);
    DL_APPEND2(everything, item, prev_any, next_any);
    site *from = item->site;
    if (from->standing == SITE_NEW)
        from->standing = report_suppresses(from->text) ? SITE_SUPPRESSED : SITE_CHECKED;
    /* Within a burst it is left to the timer, since each sending may take a round trip. */
    static int64_t latest_at;
    bool due =
        writes(item) && from->patience_ns < PATIENCE_MIN_NS && item->started_at - latest_at > BURST_GAP_NS;
    bool crowded = ++line->unsent_count == UNSENT_MAX || operation_is_staged(what);
    if (++line->count == QUEUE_MAX || what->notified) {
        complete_remotely(line, true);
    } else if (from->standing == SITE_SUPPRESSED) {
        send_at_once(item);
    } else if (crowded || what->notifies || due) {
        send_early(line, crowded);
    }
    latest_at = clock_ns();
}
