/* The calls of <rma/mpix.h>: notified access against a model, the counters, and their requests. */
#include "check.h"
#include "support/random.h"

#include <rma/mpix.h>

enum { ACK, FIRST_COUNTER, COUNTERS = 4 };
enum { SLOTS = 3, SLOT_WORDS = 1 << 16, WORDS = SLOTS * SLOT_WORDS, ROUNDS = 24 };
enum kind { PUT, GET, ADD, FETCH_ADD, KINDS };

/* One access, to its own slot of the window. The origin and the target draw the same ones. */
struct step {
    enum kind kind;
    int count, stride, start, counter;
    bool large, with_request;
    int64_t first; /* the operands are this, and the numbers after it */
};

static struct step draw_step(uint64_t *state, int slot)
{
    struct step step = {.kind = (enum kind)draw_below(state, KINDS), .stride = 1 + (int)draw_below(state, 2)};
    step.count = (int)draw_size(state, SLOT_WORDS / 2 - 8) - 1;
    step.start = slot * SLOT_WORDS + (int)draw_below(state, 8);
    step.counter = FIRST_COUNTER + (int)draw_below(state, COUNTERS - FIRST_COUNTER);
    step.large = draw_below(state, 2);
    step.with_request = draw_below(state, 2);
    step.first = draw_below(state, 1000000);
    return step;
}

/* What the target stores into a word before each round. */
static int64_t background(int round, int word)
{
    return (int64_t)round * 7000003 + word;
}

#define NOTIFIED(name, request_name, ...)                                                          \
    (step->with_request                                                                            \
         ? (step->large ? MPIX_##request_name##_notify_c(__VA_ARGS__, step->counter, win, request) \
                        : MPIX_##request_name##_notify(__VA_ARGS__, step->counter, win, request))  \
     : step->large ? MPIX_##name##_notify_c(__VA_ARGS__, step->counter, win)                       \
                   : MPIX_##name##_notify(__VA_ARGS__, step->counter, win))

static void issue(const struct window *window, const struct step *step, int64_t *operands, int64_t *results,
                  MPI_Request *request)
{
    MPI_Win win = window->win;
    MPI_Datatype word = MPI_INT64_T;
    MPI_Datatype type = word;
    MPI_Aint at = window->there + (MPI_Aint)8 * step->start;
    int n = step->count;
    int count = step->stride > 1 ? 1 : n;
    if (step->stride > 1) {
        MPI_Type_vector(n, 1, step->stride, word, &type);
        MPI_Type_commit(&type);
    }
    for (int i = 0; i < n; i++) operands[i] = step->first + i;
    *request = MPI_REQUEST_NULL;
    int code = step->kind == PUT   ? NOTIFIED(Put, Rput, operands, n, word, next, at, count, type)
               : step->kind == GET ? NOTIFIED(Get, Rget, results, n, word, next, at, count, type)
               : step->kind == ADD
                   ? NOTIFIED(Accumulate, Raccumulate, operands, n, word, next, at, count, type, MPI_SUM)
                   : NOTIFIED(Get_accumulate, Rget_accumulate, operands, n, word, results, n, word, next, at,
                              count, type, MPI_SUM);
    CHECK_CLASS(code, MPI_SUCCESS);
    if (step->stride > 1) MPI_Type_free(&type);
}

static MPI_Count value_of(MPI_Win win, int counter)
{
    MPI_Count value = -1;
    CHECK_CLASS(MPIX_Win_get_notify_value(win, counter, &value), MPI_SUCCESS);
    return value;
}

static void await(MPI_Win win, int counter, MPI_Count value)
{
    MPI_Request request;
    CHECK_CLASS(MPIX_Win_get_notify_request(win, counter, value, &request), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

/* Waits for so many notifications in one of three ways, and leaves the counter at 0. */
static void consume(MPI_Win win, int counter, MPI_Count wanted, int way)
{
    MPI_Count taken = 0;
    if (way == 0) await(win, counter, wanted);
    while (way == 1 && value_of(win, counter) < wanted) continue;
    for (MPI_Count got = 0; taken < wanted; taken += got)
        CHECK_CLASS(MPIX_Win_reset_notify_value(win, counter, &got), MPI_SUCCESS);
    CHECK_EQUAL(taken, wanted);
}

/* From the far end, which arrives last. Each word is overwritten at once, so a read that is still under way
 * shows. */
static void check_and_overwrite(int64_t *memory, const struct step *step, int round)
{
    for (int i = step->count * step->stride; i >= 0; i--) {
        int word = step->start + i;
        bool touched = i % step->stride == 0 && i / step->stride < step->count && step->kind != GET;
        int64_t operand = touched ? step->first + i / step->stride : 0;
        CHECK_EQUAL(memory[word], operand + (touched && step->kind == PUT ? 0 : background(round, word)));
        memory[word] = -1;
    }
}

/* Nothing but notifications orders the ranks: the origin completes its accesses only after its target's
 * check. */
static void run_model(const struct window *window, uint64_t seed)
{
    static int64_t operands[SLOTS][SLOT_WORDS];
    static int64_t results[SLOTS][SLOT_WORDS];
    int64_t *memory = window->base;
    MPI_Win win = window->win;
    uint64_t mine = seed + (uint64_t)rank;
    uint64_t theirs = seed + (uint64_t)previous;
    CHECK_CLASS(MPIX_Win_set_num_notify(win, MPI_INFO_NULL, COUNTERS), MPI_SUCCESS);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        struct step out[SLOTS];
        struct step in[SLOTS];
        MPI_Request requests[SLOTS];
        MPI_Count wanted[COUNTERS] = {0};
        for (int slot = 0; slot < SLOTS; slot++) {
            const struct step *step = &in[slot];
            in[slot] = draw_step(&theirs, slot);
            wanted[step->counter]++;
            for (int word = step->start; word <= step->start + step->count * step->stride; word++)
                memory[word] = background(round, word);
        }
        CHECK_CLASS(MPIX_Put_notify(NULL, 0, MPI_INT, previous, 0, 0, MPI_INT, ACK, win), MPI_SUCCESS);
        await(win, ACK, round + 1);
        for (int slot = 0; slot < SLOTS; slot++) {
            out[slot] = draw_step(&mine, slot);
            issue(window, &out[slot], operands[slot], results[slot], &requests[slot]);
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            consume(win, in[slot].counter, wanted[in[slot].counter], round % 3);
            wanted[in[slot].counter] = 0;
            check_and_overwrite(memory, &in[slot], round);
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            const struct step *step = &out[slot];
            CHECK_CLASS(step->with_request ? MPI_Wait(&requests[slot], MPI_STATUS_IGNORE)
                                           : MPI_Win_flush_local(next, win),
                        MPI_SUCCESS);
            for (int i = 0; i < step->count && (step->kind == GET || step->kind == FETCH_ADD); i++)
                CHECK_EQUAL(results[slot][i], background(round, step->start + i * step->stride));
        }
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int counter = 0; counter < COUNTERS; counter++)
        CHECK_EQUAL(value_of(win, counter), counter == ACK ? ROUNDS : 0);
}

TEST(a_notification_follows_its_access)
{
    FOR_EACH_FLAVOUR
    {
        struct window window = window_open(flavour, (MPI_Aint)8 * WORDS);
        run_model(&window, 100 * (uint64_t)flavour);
        window_close(&window);
    }
}

TEST(a_notification_follows_its_access_in_a_shared_window)
{
    MPI_Comm node;
    int size = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    if (size == ranks) {
        struct window window = {.flavour = ALLOCATE};
        MPI_Win_allocate_shared((MPI_Aint)8 * WORDS, 1, MPI_INFO_NULL, node, &window.base, &window.win);
        run_model(&window, 1000);
        window_close(&window);
    }
    MPI_Comm_free(&node);
}

static int notify(const struct window *window, int target, int counter)
{
    static const int one = 1;
    return MPIX_Accumulate_notify(&one, 1, MPI_INT, target, window->there, 1, MPI_INT, MPI_SUM, counter,
                                  window->win);
}

TEST(each_end_of_an_epoch_completes_a_burst_of_notifications)
{
    enum { FLUSH, FLUSH_ALL, UNLOCK, UNLOCK_ALL, FENCE, COMPLETE, ENDS, BURST = 50 };
    MPI_Group origins = group_of(previous);
    MPI_Group targets = group_of(next);
    FOR_EACH_FLAVOUR
    {
        struct window window = window_open(flavour, 8);
        MPI_Win win = window.win;
        MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL); /* under which active epochs pass too */
        MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
        for (int end = 0; end < ENDS; end++) {
            if (end == FLUSH || end == UNLOCK_ALL) MPI_Win_lock_all(0, win);
            if (end == UNLOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
            if (end == FENCE) MPI_Win_fence(0, win);
            if (end == COMPLETE) MPI_Win_post(origins, 0, win), MPI_Win_start(targets, 0, win);
            for (int i = 0; i < BURST; i++) notify(&window, next, 0);
            if (end == FLUSH) MPI_Win_flush(next, win);
            if (end == FLUSH_ALL) MPI_Win_flush_all(win);
            if (end == UNLOCK) MPI_Win_unlock(next, win);
            if (end == UNLOCK_ALL) MPI_Win_unlock_all(win);
            if (end == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
            if (end == COMPLETE) MPI_Win_complete(win), MPI_Win_wait(win);
            if (end < FENCE) MPI_Barrier(MPI_COMM_WORLD);
            CHECK_EQUAL(value_of(win, 0), (end + 1) * BURST);
            CHECK_EQUAL(*(int *)window.base, (end + 1) * BURST);
            if (end == FLUSH_ALL) MPI_Win_unlock_all(win);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        window_close(&window);
    }
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

/* Rank 0 looks at its counter under its own lock, while the last rank notifies it in pairs under that lock.
 */
TEST(notifications_stay_inside_their_exclusive_lock)
{
    enum { PAIRS = 300 };
    FOR_EACH_FLAVOUR
    {
        struct window window = window_open(flavour, 8);
        MPI_Win win = window.win;
        MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
        for (int pair = 0; rank == ranks - 1 && pair < PAIRS; pair++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            for (int i = 0; i < 2; i++)
                MPIX_Put_notify(&pair, pair % 2, MPI_INT, 0, window.there, pair % 2, MPI_INT, 0, win);
            MPI_Win_unlock(0, win);
        }
        for (MPI_Count seen = 0; rank == 0 && seen < 2 * PAIRS;) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            seen = value_of(win, 0);
            CHECK_EQUAL(seen % 2, 0);
            for (int look = 0; look < 100; look++) CHECK_EQUAL(value_of(win, 0), seen);
            MPI_Win_unlock(0, win);
        }
        window_close(&window);
    }
}

TEST(each_rank_has_its_own_number_of_counters_and_a_new_number_zeroes_them)
{
    struct window window = window_open(ALLOCATE, 8);
    int count = -1;
    CHECK_CLASS(MPIX_Win_get_num_notify(window.win, next, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, 0);
    for (int step = 1000; step > 0; step /= 40) {
        CHECK_CLASS(MPIX_Win_set_num_notify(window.win, MPI_INFO_NULL, rank * step), MPI_SUCCESS);
        for (int counter = 0; counter < rank * step; counter++) CHECK_EQUAL(value_of(window.win, counter), 0);
        MPIX_Win_get_num_notify(window.win, next, &count);
        CHECK_EQUAL(count, next * step);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(0, window.win);
        CHECK_CLASS(notify(&window, next, count), MPIX_ERR_RMA_NOTIFICATION);
        if (count) CHECK_CLASS(notify(&window, next, 0), MPI_SUCCESS);
        if (count) CHECK_CLASS(notify(&window, next, count - 1), MPI_SUCCESS);
        MPI_Win_unlock_all(window.win);
        if (rank) await(window.win, rank * step - 1, 1);
    }
    window_close(&window);
}

TEST(a_refused_call_neither_writes_nor_notifies)
{
    FOR_EACH_FLAVOUR
    {
        struct window window = window_open(flavour, 8);
        MPI_Win win = window.win;
        MPI_Request request;
        int data[3] = {1, 2, 3};
        CHECK_CLASS(MPIX_Win_get_notify_value(win, 0, &(MPI_Count){0}), MPIX_ERR_RMA_NOTIFICATION);
        MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
        CHECK_CLASS(MPIX_Win_set_num_notify(win, MPI_INFO_NULL, rank ? 2 : -1), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Win_set_num_notify(win, MPI_INFO_NULL, MPIX_MAX_NUM_NOTIFY + 1), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Win_reset_notify_value(win, 1, &(MPI_Count){0}), MPIX_ERR_RMA_NOTIFICATION);
        CHECK_CLASS(MPIX_Win_get_notify_value(win, 0, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Win_get_num_notify(win, ranks, &(int){0}), MPI_ERR_RANK);
        CHECK_CLASS(notify(&window, next, 0), MPI_ERR_RMA_SYNC);
        MPI_Win_lock_all(0, win);
        CHECK_CLASS(MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(notify(&window, next, -1), MPIX_ERR_RMA_NOTIFICATION);
        CHECK_CLASS(notify(&window, ranks, 0), MPI_ERR_RANK);
        CHECK_CLASS(notify(&window, MPI_PROC_NULL, 5), MPI_SUCCESS);
        CHECK_CLASS(MPIX_Rput_notify(data, 1, MPI_INT, next, window.there, 1, MPI_INT, 1, win, &request),
                    MPIX_ERR_RMA_NOTIFICATION);
        CHECK(request == MPI_REQUEST_NULL);
        /* Only the owner of a dynamic window can tell, so the error may come from the flush. */
        for (int reads = 0; reads < 2; reads++) {
            int code = reads ? MPIX_Get_notify(data, 3, MPI_INT, next, window.there, 3, MPI_INT, 0, win)
                             : MPIX_Put_notify(data, 3, MPI_INT, next, window.there, 3, MPI_INT, 0, win);
            CHECK_CLASS(code != MPI_SUCCESS ? code : MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE);
        }
        window_settle(&window);
        CHECK_EQUAL(value_of(win, 0), 0);
        CHECK_EQUAL(*(int64_t *)window.base, 0);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_CLASS(notify(&window, next, 0), MPI_SUCCESS);
        await(win, 0, 1);
        MPI_Win_unlock_all(win);
        window_close(&window);
    }
}

TEST(a_counters_request_mixes_with_others_and_outlasts_a_reset)
{
    struct window window = window_open(CREATE, 8);
    MPI_Win win = window.win;
    MPI_Request requests[4];
    int flag = 1;
    int index = -1;
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    MPI_Win_lock_all(0, win);
    MPI_Irecv(NULL, 0, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
    MPIX_Win_get_notify_request(win, 0, 3, &requests[1]);
    MPIX_Win_get_notify_request(win, 1, 1, &requests[2]);
    MPIX_Win_get_notify_request(win, 0, 2, &requests[3]);
    MPI_Testany(4, requests, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 3; i++) notify(&window, next, i / 2);
    MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQUAL(index, 2);
    window_settle(&window);
    consume(win, 0, 2, 2);
    MPI_Send(NULL, 0, MPI_INT, next, 0, MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Wait(&requests[3], MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPIX_Win_get_notify_request(win, 0, 9, &requests[0]);
    CHECK_CLASS(MPI_Request_free(&requests[0]), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    CHECK_CLASS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPIX_ERR_RMA_NOTIFICATION);
    window_close(&window);
}

TEST(the_request_of_a_single_element_call_brings_its_result)
{
    enum { CALLS = 20 };
    FOR_EACH_FLAVOUR
    {
        struct window window = window_open(flavour, 16);
        MPI_Request requests[CALLS];
        int64_t numbers[CALLS + 1];
        int64_t old[CALLS];
        for (int i = 0; i <= CALLS; i++) numbers[i] = i;
        MPI_Win_lock_all(0, window.win);
        for (int i = 0; i < CALLS; i++)
            MPIX_Rfetch_and_op(&numbers[3], &old[i], MPI_INT64_T, next, window.there, MPI_SUM, window.win,
                               &requests[i]);
        CHECK_CLASS(MPI_Waitall(CALLS, requests, (MPI_Status[CALLS]){0}), MPI_SUCCESS);
        for (int i = 0; i < CALLS; i++) CHECK_EQUAL(old[i], 3 * i);
        /* Every second swap expects the value that the one before it has replaced. */
        for (int i = 0; i < CALLS; i++)
            MPIX_Rcompare_and_swap(&numbers[i % 2 ? CALLS : i / 2 + 1], &numbers[i / 2], &old[i], MPI_INT64_T,
                                   next, window.there + 8, window.win, &requests[i]);
        for (int i = 0; i < CALLS; i++) {
            CHECK_CLASS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_SUCCESS);
            CHECK_EQUAL(old[i], (i + 1) / 2);
        }
        MPI_Win_unlock_all(window.win);
        window_close(&window);
    }
}
