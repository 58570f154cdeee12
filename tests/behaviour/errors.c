/* Bad arguments and calls out of order: each gives the status that names its cause and changes nothing. */
#include "harness.h"

#include <limits.h>

enum { BYTES = 256, MARK = 0x5a };

/* The arguments that the data calls have in common. */
typedef struct attempt {
    rma_win *win;
    int rank;
    int64_t offset, count;
    rma_type type;
    rma_op op;
    bool no_buffers;
} attempt;

/* Which of them a call takes. */
enum { COUNTED = 1, TYPED = 2, WITH_OP = 4 };

/* Tries every data call that takes the arguments in `needs`. */
static void refused_by_all(rma_status want, unsigned needs, attempt a)
{
    char *source = a.no_buffers ? NULL : pattern(0, BYTES), *kept = zeroes(BYTES),
         *result = a.no_buffers ? NULL : kept;
    int64_t bytes = a.count > INT64_MAX / WORD ? INT64_MAX : a.count * WORD;
    rma_request *untouched = (rma_request *)kept, *request = untouched;
    rma_remote target = {a.rank, a.offset, a.count, rma_layout_of(a.type)};
    rma_local in = {source, a.count, target.layout}, out = {result, a.count, target.layout};
#define TRY_CALL(takes, call, ...) \
    if (((takes)&needs) == needs) FAILS(want, call(a.win, __VA_ARGS__))
#define TRY_BOTH(takes, call, ...)                              \
    TRY_CALL(takes, rma_##call, a.rank, a.offset, __VA_ARGS__); \
    TRY_CALL(takes, rma_r##call, a.rank, a.offset, __VA_ARGS__, &request)
    TRY_BOTH(COUNTED, put, source, bytes);
    TRY_BOTH(COUNTED, get, result, bytes);
    TRY_BOTH(COUNTED | TYPED | WITH_OP, accumulate, source, a.count, a.type, a.op);
    TRY_BOTH(COUNTED | TYPED | WITH_OP, get_accumulate, source, result, a.count, a.type, a.op);
    TRY_BOTH(TYPED | WITH_OP, fetch_op, source, result, a.type, a.op);
    TRY_BOTH(TYPED, compare_swap, source, source, result, a.type);
    TRY_CALL(COUNTED, rma_put_notify, a.rank, a.offset, source, bytes, a.win, 0, 1, RMA_SUM);
    if (!a.no_buffers) { /* a layout may hold absolute addresses */
        TRY_CALL(COUNTED, rma_put_layout, &target, &in, &request);
        TRY_CALL(COUNTED, rma_get_layout, &target, &out, NULL);
        TRY_CALL(COUNTED | WITH_OP, rma_accumulate_layout, &target, &in, a.op, NULL);
        TRY_CALL(COUNTED | WITH_OP, rma_get_accumulate_layout, &target, &in, &out, a.op, &request);
    }
    CHECK(request == untouched);
    FILLED(kept, 0, BYTES);
}

static window open_marked(void)
{
    window w = window_open(BYTES);
    memset(w.base, MARK, BYTES);
    settle(&w);
    return w;
}

static void close_marked(window *w)
{
    settle(w);
    FILLED(w->base, MARK, BYTES);
    window_close(w);
}

static attempt good_attempt(const window *w)
{
    return (attempt){w->win, job.next, at(w, job.next, 0), 1, RMA_UINT64, RMA_SUM, false};
}

/* Tries a good call with one argument changed. */
#define REFUSED(want, needs, field, value)    \
    do {                                      \
        attempt changed = good_attempt(&w);   \
        changed.field = (value);              \
        note("%s = %s", #field, #value);      \
        refused_by_all(want, needs, changed); \
    } while (0)

CASE(data_calls_refuse_bad_arguments, EACH_FLAVOUR)
{
    window w = open_marked();
    REFUSED(RMA_ERR_RANK, 0, rank, -1);
    REFUSED(RMA_ERR_RANK, 0, rank, job.size);
    REFUSED(RMA_ERR_RANK, 0, rank, INT_MIN);
    REFUSED(RMA_ERR_COUNT, COUNTED, count, -1);
    REFUSED(RMA_ERR_TYPE, TYPED, type, RMA_TYPE_MIXED);
    REFUSED(RMA_ERR_TYPE, TYPED, type, (rma_type)(RMA_PAIR_FLOAT64_FLOAT64 + 1));
    REFUSED(RMA_ERR_TYPE, TYPED, type, (rma_type)-1);
    REFUSED(RMA_ERR_OP, WITH_OP, op, RMA_MINLOC);
    REFUSED(RMA_ERR_OP, WITH_OP, op, (rma_op)(RMA_MAXLOC + 1));
    REFUSED(RMA_ERR_OP, WITH_OP, op, (rma_op)-1);
    REFUSED(RMA_ERR_ARG, 0, no_buffers, true);
    REFUSED(RMA_ERR_ARG, 0, win, NULL);
    close_marked(&w);
}

CASE(data_calls_refuse_to_leave_the_window, EACH_FLAVOUR)
{
    NEEDS(job.flavour < DYNAMIC);
    window w = open_marked();
    REFUSED(RMA_ERR_RANGE, 0, offset, -1);
    REFUSED(RMA_ERR_RANGE, 0, offset, BYTES - WORD + 1);
    REFUSED(RMA_ERR_RANGE, 0, offset, BYTES);
    REFUSED(RMA_ERR_RANGE, 0, offset, 4 * KIB * MIB);
    REFUSED(RMA_ERR_RANGE, 0, offset, INT64_MAX - 3);
    REFUSED(RMA_ERR_RANGE, 0, offset, INT64_MIN);
    REFUSED(RMA_ERR_RANGE, COUNTED, count, BYTES / WORD + 1);
    REFUSED(RMA_ERR_RANGE, COUNTED, count, 4 * KIB * MIB + 1);
    FAILS(RMA_ERR_RANGE, rma_put_notify(AT(w, job.next, 0), "data", 4, w.win, BYTES, 1, RMA_SUM));
    FAILS(RMA_ERR_RANGE, rma_wait_signal(w.win, BYTES, RMA_NE, 0, NULL));
    FAILS(RMA_ERR_RANGE, rma_wait_signal(w.win, -WORD, RMA_NE, 0, NULL));
    close_marked(&w);
}

#define TOO_LARGE(call)                                            \
    do {                                                           \
        rma_status status = (call);                                \
        CHECK(status == RMA_ERR_COUNT || status == RMA_ERR_RANGE); \
    } while (0)

/* Each of these would wrap round to a small size or offset. */
CASE(sizes_that_overflow_are_refused, EACH_FLAVOUR)
{
    window w = open_marked();
    const int64_t wraps = ((int64_t)1 << 61) + 1;
    const rma_layout *word = rma_layout_of(RMA_UINT64);
    uint64_t *data = pattern(0, BYTES);
    rma_layout *far;
    OK(rma_layout_resized(word, 0, (int64_t)1 << 62, &far));
    rma_remote many = {job.next, at(&w, job.next, 0), wraps, word}, spread = {job.next, many.offset, 5, far};
    TOO_LARGE(rma_accumulate(AT(w, job.next, 0), data, wraps, RMA_UINT64, RMA_SUM));
    TOO_LARGE(rma_get_accumulate(AT(w, job.next, 0), data, data, wraps, RMA_UINT64, RMA_SUM));
    TOO_LARGE(rma_put_layout(w.win, &many, &(rma_local){data, wraps, word}, NULL));
    TOO_LARGE(rma_put_layout(w.win, &many, &(rma_local){data, 1, word}, NULL));
    TOO_LARGE(rma_put_layout(w.win, &spread, &(rma_local){data, 5, word}, NULL));
    many.count = 5;
    TOO_LARGE(rma_put_layout(w.win, &many, &(rma_local){data, wraps, word}, NULL));
    TOO_LARGE(rma_put_layout(w.win, &many, &(rma_local){data, 5, far}, NULL));
    rma_layout_free(far);
    close_marked(&w);
}

CASE(layouts_must_match_and_fit, EACH_FLAVOUR)
{
    window w = open_marked();
    const rma_layout *word = rma_layout_of(RMA_INT64), *real = rma_layout_of(RMA_DOUBLE);
    rma_layout *mixed, *backwards;
    OK(rma_layout_struct(2, (int64_t[]){1, 1}, (int64_t[]){0, WORD}, (const rma_layout *[]){word, real},
                         &mixed));
    OK(rma_layout_vector(2, 1, -WORD, word, &backwards));
    char *data = pattern(0, BYTES), *result = zeroes(BYTES);
    int64_t start = at(&w, job.next, 0);
    rma_remote two = {job.next, start, 2, word};
    rma_local in = {data, 2, word}, out = {result, 2, word};

    FAILS(RMA_ERR_COUNT, rma_put_layout(w.win, &two, &(rma_local){data, 3, word}, NULL));
    FAILS(RMA_ERR_COUNT, rma_get_layout(w.win, &two, &(rma_local){result, 1, word}, NULL));
    FAILS(RMA_ERR_COUNT, rma_accumulate_layout(w.win, &two, &(rma_local){data, 3, word}, RMA_SUM, NULL));
    FAILS(RMA_ERR_COUNT,
          rma_get_accumulate_layout(w.win, &two, &in, &(rma_local){result, 1, word}, RMA_SUM, NULL));
    FAILS(RMA_ERR_TYPE, rma_accumulate_layout(w.win, &two, &(rma_local){data, 2, real}, RMA_SUM, NULL));
    FAILS(RMA_ERR_TYPE,
          rma_get_accumulate_layout(w.win, &two, &in, &(rma_local){result, 2, real}, RMA_SUM, NULL));
    FAILS(RMA_ERR_TYPE, rma_accumulate_layout(w.win, &(rma_remote){job.next, start, 1, mixed},
                                              &(rma_local){data, 1, mixed}, RMA_BOR, NULL));
    FAILS(RMA_ERR_ARG, rma_put_layout(w.win, &two, &(rma_local){data, 2, NULL}, NULL));
    FAILS(RMA_ERR_ARG, rma_get_layout(w.win, &(rma_remote){job.next, start, 2, NULL}, &out, NULL));
    FAILS(RMA_ERR_ARG, rma_put_layout(w.win, NULL, &in, NULL));
    FAILS(RMA_ERR_ARG, rma_get_layout(w.win, &two, NULL, NULL));
    FAILS(RMA_ERR_ARG, rma_get_accumulate_layout(w.win, &two, NULL, &out, RMA_SUM, NULL));
    if (w.flavour < DYNAMIC) {
        FAILS(RMA_ERR_RANGE, rma_put_layout(w.win, &(rma_remote){job.next, 0, 1, backwards}, &in, NULL));
        FAILS(RMA_ERR_RANGE, rma_put_layout(w.win, &(rma_remote){job.next, 0, BYTES, word}, &in, NULL));
    }
    FILLED(result, 0, BYTES);
    rma_layout_free(mixed);
    rma_layout_free(backwards);
    close_marked(&w);
}

CASE(a_bad_notification_sends_no_data, EACH_FLAVOUR)
{
    window w = open_marked();
    int64_t signal = at(&w, job.next, WORD);
    FAILS(RMA_ERR_OP, rma_put_notify(AT(w, job.next, 0), "data", 4, w.win, signal, 1, RMA_MAXLOC));
    FAILS(RMA_ERR_ARG, rma_put_notify(AT(w, job.next, 0), "data", 4, NULL, signal, 1, RMA_SUM));
    rma_team *reversed;
    OK(rma_team_split(job.world, 0, -job.rank, &reversed));
    window foreign = window_open_on(reversed, ALLOCATED, WORD, 0);
    FAILS(RMA_ERR_ARG, rma_put_notify(AT(w, job.next, 0), "data", 4, foreign.win, 0, 1, RMA_SUM));
    FAILS(RMA_ERR_ARG, rma_wait_signal(w.win, at(&w, job.rank, 1), RMA_NE, 0, NULL));
    FAILS(RMA_ERR_ARG, rma_wait_signal(w.win, at(&w, job.rank, 0), (rma_compare)(RMA_GE + 1), 0, NULL));
    window_close(&foreign);
    rma_team_free(reversed);
    close_marked(&w);
}

CASE(queries_and_synchronisation_refuse_a_bad_rank, EACH_FLAVOUR)
{
    window w = open_marked();
    for (int rank = -1; rank <= job.size; rank += job.size + 1) {
        int64_t bytes = MARK;
        rma_route route;
        void *pointer = NULL;
        int group[] = {rank, 0}, count = job.size > 1 ? 2 : 1;
        FAILS(RMA_ERR_RANK, rma_flush(w.win, rank));
        FAILS(RMA_ERR_RANK, rma_flush_local(w.win, rank));
        FAILS(RMA_ERR_RANK, rma_lock(w.win, rank, RMA_LOCK_SHARED));
        FAILS(RMA_ERR_RANK, rma_unlock(w.win, rank));
        FAILS(RMA_ERR_RANK, rma_post(w.win, group, count, 0));
        FAILS(RMA_ERR_RANK, rma_start(w.win, group, count, 0));
        FAILS(RMA_ERR_RANK, rma_win_size(w.win, rank, &bytes));
        FAILS(RMA_ERR_RANK, rma_win_route(w.win, rank, &route));
        FAILS(RMA_ERR_RANK, rma_win_pointer(w.win, rank, &pointer));
        CHECK(bytes == MARK && pointer == NULL);
    }
    CHECK(strstr(rma_last_error(), "rank"));
    close_marked(&w);
}

CASE(locks_out_of_order_are_refused, EACH_FLAVOUR)
{
    window w = open_marked();
    FAILS(RMA_ERR_SYNC, rma_unlock(w.win, job.next));
    FAILS(RMA_ERR_SYNC, rma_unlock_all(w.win));
    FAILS(RMA_ERR_ARG, rma_lock(w.win, job.next, (rma_lock_type)0));

    OK(rma_lock(w.win, job.next, RMA_LOCK_SHARED));
    FAILS(RMA_ERR_SYNC, rma_lock(w.win, job.next, RMA_LOCK_SHARED));
    FAILS(RMA_ERR_SYNC, rma_lock_all(w.win));
    FAILS(RMA_ERR_SYNC, rma_unlock_all(w.win));
    FAILS(RMA_ERR_SYNC, rma_win_free(w.win));
    OK(rma_unlock(w.win, job.next));

    OK(rma_lock_all(w.win));
    FAILS(RMA_ERR_SYNC, rma_lock_all(w.win));
    FAILS(RMA_ERR_SYNC, rma_lock(w.win, job.next, RMA_LOCK_EXCLUSIVE));
    FAILS(RMA_ERR_SYNC, rma_unlock(w.win, job.next));
    FAILS(RMA_ERR_SYNC, rma_win_free(w.win));
    OK(rma_unlock_all(w.win));
    close_marked(&w);
}

CASE(epochs_out_of_order_are_refused, EACH_FLAVOUR)
{
    window w = open_marked();
    bool done = false;
    FAILS(RMA_ERR_SYNC, rma_complete(w.win));
    FAILS(RMA_ERR_SYNC, rma_post_wait(w.win));
    FAILS(RMA_ERR_SYNC, rma_post_test(w.win, &done));
    FAILS(RMA_ERR_COUNT, rma_post(w.win, &job.next, -1, 0));
    FAILS(RMA_ERR_ARG, rma_post(w.win, NULL, 1, 0));
    FAILS(RMA_ERR_ARG, rma_start(w.win, &job.next, 1, 1U << 9));
    CHECK(rma_post(w.win, (int[]){0, 0}, 2, 0) != RMA_OK);

    OK(rma_post(w.win, &job.previous, 1, 0));
    FAILS(RMA_ERR_SYNC, rma_post(w.win, &job.previous, 1, 0));
    FAILS(RMA_ERR_SYNC, rma_win_free(w.win));
    OK(rma_start(w.win, &job.next, 1, 0));
    FAILS(RMA_ERR_SYNC, rma_start(w.win, &job.next, 1, 0));
    OK(rma_complete(w.win));
    OK(rma_post_wait(w.win));
    close_marked(&w);
}

CASE(a_stream_takes_no_locks_or_epochs, ONCE)
{
    window w = open_marked();
    rma_win *stream;
    OK(rma_win_stream(w.win, &stream));
    CHECK(rma_lock(stream, job.next, RMA_LOCK_SHARED) != RMA_OK);
    CHECK(rma_lock_all(stream) != RMA_OK);
    CHECK(rma_fence(stream) != RMA_OK);
    CHECK(rma_post(stream, &job.previous, 1, 0) != RMA_OK);
    CHECK(rma_start(stream, &job.next, 1, 0) != RMA_OK);
    close_marked(&w);
}

/* The rank at fault learns the cause; the others need only learn that there is no window. */
#define FAILS_ON_ALL(want, call) \
    FAILS(culprit ? (want) : RMA_OK, culprit ? (call) : (call) ? RMA_OK : RMA_ERR_ARG)

CASE(creation_that_fails_on_one_rank_fails_on_all, ONCE)
{
    for (int turn = 0; turn < 2; turn++) {
        bool culprit = job.rank == (turn ? job.size - 1 : 0);
        rma_win_options crooked = job.options, unknown = job.options;
        crooked.alignment = culprit ? 48 : 0;
        unknown.flags |= culprit ? (uint64_t)1 << 40 : 0;
        int64_t negative = culprit ? -1 : WORD, vast = culprit ? (int64_t)1 << 50 : WORD, word = 0;
        void *base = NULL;
        rma_win *win = NULL;
        FAILS_ON_ALL(RMA_ERR_COUNT, rma_win_allocate(job.world, negative, NULL, &base, &win));
        FAILS_ON_ALL(RMA_ERR_NO_MEMORY, rma_win_allocate(job.world, vast, NULL, &base, &win));
        FAILS_ON_ALL(RMA_ERR_ARG, rma_win_allocate(job.world, WORD, &crooked, &base, &win));
        FAILS_ON_ALL(RMA_ERR_ARG, rma_win_allocate(job.world, WORD, NULL, &base, culprit ? NULL : &win));
        FAILS_ON_ALL(RMA_ERR_COUNT, rma_win_create(job.world, &word, negative, NULL, &win));
        FAILS_ON_ALL(RMA_ERR_ARG, rma_win_create(job.world, culprit ? NULL : &word, WORD, NULL, &win));
        FAILS_ON_ALL(RMA_ERR_ARG, rma_win_create_dynamic(job.world, &unknown, &win));
        if (job.one_node) {
            FAILS_ON_ALL(RMA_ERR_COUNT, rma_win_allocate_shared(job.world, negative, NULL, &base, &win));
            FAILS_ON_ALL(RMA_ERR_NO_MEMORY, rma_win_allocate_shared(job.world, vast, NULL, &base, &win));
            FAILS(RMA_ERR_NO_MEMORY, rma_win_allocate_shared(job.world, INT64_MAX, NULL, &base, &win));
        }
        CHECK(base == NULL && win == NULL);
    }
    window w = open_marked();
    close_marked(&w);
}

CASE(memory_calls_refuse_bad_arguments, ONCE)
{
    void *memory = NULL;
    FAILS(RMA_ERR_COUNT, rma_mem_alloc(job.context, -1, 0, &memory));
    FAILS(RMA_ERR_ARG, rma_mem_alloc(job.context, WORD, 48, &memory));
    FAILS(RMA_ERR_NO_MEMORY, rma_mem_alloc(job.context, WORD, (int64_t)1 << 62, &memory));
    FAILS(RMA_ERR_NO_MEMORY, rma_mem_alloc(job.context, (int64_t)1 << 50, 0, &memory));
    FAILS(RMA_ERR_NO_MEMORY, rma_mem_alloc(job.context, INT64_MAX, 0, &memory));
    CHECK(memory == NULL);
    window w = open_marked();
    OK(rma_mem_alloc(job.context, KIB, 0, &memory));
    FAILS(RMA_ERR_ARG, rma_mem_free(job.context, (char *)memory + 64));
    FAILS(RMA_ERR_ARG, rma_mem_free(job.context, &memory));
    FAILS(RMA_ERR_ARG, rma_mem_free(job.context, w.base));
    OK(rma_mem_free(job.context, memory));
    FAILS(RMA_ERR_ARG, rma_mem_free(job.context, memory));
    close_marked(&w);
}

CASE(every_status_has_its_own_text, ONCE)
{
#define CHECK_TEXT(name, value, text) CHECK(strcmp(rma_status_string(name), text) == 0);
    RMA_STATUSES(CHECK_TEXT)
    CHECK(rma_status_string((rma_status)-1) != NULL);
}
