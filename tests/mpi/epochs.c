/* Epochs and their asserts, dynamic regions, threads, and progress on both sides of the shim. */
#include "check.h"

#include <pthread.h>

TEST(exclusive_locks_protect_a_read_and_a_write)
{
    enum { ROUNDS = 30 };
    int *counter = NULL;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
    *counter = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        int value = 0;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_flush_local(0, win);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_fence(0, win);
    CHECK_EQUAL(*counter, rank == 0 ? ROUNDS * ranks : 0);
    MPI_Win_free(&win);
}

static void put_int(const struct window *w, int cell, const int *value)
{
    CHECK_CLASS(MPI_Put(value, 1, MPI_INT, next, w->there + 4 * cell, 1, MPI_INT, w->win), MPI_SUCCESS);
}

TEST(asserts_skip_work_but_not_completion)
{
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, 4 * sizeof(int));
        const int *cells = w.base;
        MPI_Group origin = group_of(previous);
        MPI_Group target = group_of(next);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, MPI_MODE_NOCHECK, w.win);
        put_int(&w, 0, &ranks);
        MPI_Win_unlock(next, w.win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, w.win);
        CHECK_EQUAL(cells[0], ranks);
        put_int(&w, 1, &ranks);
        MPI_Win_unlock_all(w.win);

        MPI_Win_post(origin, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE, w.win);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_EQUAL(cells[1], ranks);
        MPI_Win_start(target, MPI_MODE_NOCHECK, w.win);
        put_int(&w, 2, &ranks);
        MPI_Win_complete(w.win);
        MPI_Win_wait(w.win);
        CHECK_EQUAL(cells[2], ranks);

        MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, w.win);
        put_int(&w, 3, &ranks);
        MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT, w.win);
        CHECK_EQUAL(cells[3], ranks);
        MPI_Group_free(&origin);
        MPI_Group_free(&target);
        window_close(&w);
    }
}

/* Each round's groups are likely to get the last round's handles. */
TEST(post_and_start_follow_groups_whose_handles_are_reused)
{
    struct window w = window_open(CREATE, sizeof(int));
    for (int shift = 0; shift < 2 * ranks; shift++) {
        int from = (rank + 2 * ranks - shift) % ranks;
        int to = (rank + shift) % ranks;
        int done = 0;
        MPI_Group origin = group_of(from);
        MPI_Group target = group_of(to);
        MPI_Win_post(origin, 0, w.win);
        MPI_Win_start(target, 0, w.win);
        MPI_Group_free(&target);
        MPI_Group_free(&origin);
        CHECK_CLASS(MPI_Put(&rank, 1, MPI_INT, to, 0, 1, MPI_INT, w.win), MPI_SUCCESS);
        MPI_Win_complete(w.win);
        while (!done) CHECK_CLASS(MPI_Win_test(w.win, &done), MPI_SUCCESS);
        CHECK_EQUAL(*(int *)w.base, from);
    }
    window_close(&w);
}

TEST(empty_things_do_nothing)
{
    struct window w = window_open(ALLOCATE, 0);
    int value = 3;
    MPI_Datatype nothing;
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_ARE_FATAL);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, w.win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, w.win);
    MPI_Get(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, w.win);
    MPI_Win_complete(w.win);
    MPI_Win_wait(w.win);
    MPI_Win_lock(MPI_LOCK_SHARED, MPI_PROC_NULL, 0, w.win);
    MPI_Fetch_and_op(&rank, &value, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, w.win);
    MPI_Win_flush(MPI_PROC_NULL, w.win);
    MPI_Win_unlock(MPI_PROC_NULL, w.win);
    MPI_Win_lock_all(0, w.win);
    MPI_Get(&value, 0, MPI_INT, next, 99, 0, MPI_INT, w.win);
    MPI_Accumulate(NULL, 2, nothing, next, 0, 0, MPI_DOUBLE, MPI_SUM, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK_EQUAL(value, 3);
    MPI_Type_free(&nothing);
    window_close(&w);
}

TEST(dynamic_accesses_span_regions_and_follow_a_new_attach)
{
    enum { REGIONS = 3000 };
    static int sent[REGIONS];
    struct window w = window_open(DYNAMIC, sizeof sent);
    int *cells = w.base;
    MPI_Win_lock_all(0, w.win);
    MPI_Win_detach(w.win, cells);
    for (int i = 0; i < REGIONS; i++) {
        sent[i] = i + 1;
        CHECK_CLASS(MPI_Win_attach(w.win, &cells[i], sizeof(int)), MPI_SUCCESS);
    }
    CHECK_CLASS(MPI_Win_attach(w.win, cells, 8), MPI_ERR_RMA_ATTACH);
    window_settle(&w);
    MPI_Put(sent, REGIONS, MPI_INT, next, w.there, REGIONS, MPI_INT, w.win);
    window_settle(&w);
    CHECK(memcmp(cells, sent, sizeof sent) == 0);

    MPI_Win_detach(w.win, &cells[5]);
    window_settle(&w);
    put_int(&w, 5, &sent[0]);
    CHECK_CLASS(MPI_Win_flush(next, w.win), MPI_ERR_RMA_RANGE);
    window_settle(&w);
    CHECK_EQUAL(cells[5], 6);
    MPI_Win_attach(w.win, &cells[5], sizeof(int));
    window_settle(&w);
    put_int(&w, 5, &sent[0]);
    window_settle(&w);
    CHECK_EQUAL(cells[5], 1);
    MPI_Win_unlock_all(w.win);
    window_close(&w);
}

static void wait_in_a_fence(const struct window *w)
{
    MPI_Win_fence(0, w->win);
}

static void poll_a_counter(const struct window *w, bool with_requests)
{
    int arrived = 0;
    MPI_Win_lock_all(0, w->win);
    MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, w->win);
    MPI_Win_flush(0, w->win);
    while (arrived < ranks && !with_requests) {
        MPI_Fetch_and_op(NULL, &arrived, MPI_INT, 0, 0, MPI_NO_OP, w->win);
        MPI_Win_flush(0, w->win);
    }
    while (arrived < ranks) {
        MPI_Request request;
        MPI_Rget_accumulate(NULL, 0, MPI_INT, &arrived, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_NO_OP, w->win,
                            &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Win_unlock_all(w->win);
}

static void poll_with_flushes(const struct window *w)
{
    poll_a_counter(w, false);
}

static void poll_with_requests(const struct window *w)
{
    poll_a_counter(w, true);
}

/* The receiver gets to the meeting only if the sender, who is there already, serves the host's rendezvous. */
static void meet_during_a_message(void (*meet)(const struct window *))
{
    static char message[1 << 22];
    struct window w = window_open(ALLOCATE, 8);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype strided; /* which no host reads from the sender's memory unaided */
    MPI_Type_vector(sizeof message / 128, 64, 128, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    message[sizeof message - 128] = (char)(rank == 0);
    if (rank == 0) MPI_Isend(message, 1, strided, 1, 2, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Recv(message, 1, strided, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    meet(&w);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(message[sizeof message - 128], rank < 2);
    MPI_Type_free(&strided);
    window_close(&w);
}

TEST(waits_and_polling_loops_keep_the_hosts_messages_moving)
{
    meet_during_a_message(wait_in_a_fence);
    meet_during_a_message(poll_with_flushes);
    meet_during_a_message(poll_with_requests);
}

enum { THREADS = 3, UPDATES = 40 };

struct worker {
    pthread_t thread;
    const struct window *shared;
    MPI_Datatype common;
    MPI_Comm comm;
    int stride;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    const struct window *w = worker->shared;
    for (int i = 0; i < UPDATES; i++) {
        MPI_Datatype own;
        MPI_Request request;
        int old[2];
        MPI_Type_vector(2, 1, worker->stride, MPI_INT, &own);
        MPI_Type_commit(&own);
        MPI_Accumulate((int[]){1, 1}, 1, worker->common, next, w->there, 1, own, MPI_SUM, w->win);
        MPI_Rget_accumulate(NULL, 0, MPI_INT, old, 2, MPI_INT, next, w->there, 1, own, MPI_NO_OP, w->win,
                            &request);
        MPI_Type_free(&own);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush_local(next, w->win);
        CHECK_EQUAL(old[1], i + 1);
    }
    for (int i = 0; i < 5; i++) {
        MPI_Win win;
        int cell = -1;
        MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, worker->comm, &win);
        MPI_Win_fence(0, win);
        MPI_Put(&worker->stride, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK_EQUAL(cell, worker->stride);
        MPI_Win_free(&win);
    }
    return NULL;
}

TEST(threads_share_a_window_and_make_their_own)
{
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, (1 + THREADS) * sizeof(int));
        struct worker workers[THREADS];
        MPI_Datatype common;
        MPI_Type_contiguous(2, MPI_INT, &common);
        MPI_Type_commit(&common);
        MPI_Win_lock_all(0, w.win);
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (struct worker){.shared = &w, .common = common, .stride = 1 + i};
            MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
        }
        for (int i = 0; i < THREADS; i++) pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
        for (int i = 0; i < THREADS; i++) MPI_Comm_free(&workers[i].comm);
        window_settle(&w);
        CHECK_EQUAL(*(int *)w.base, THREADS * UPDATES);
        MPI_Win_unlock_all(w.win);
        MPI_Type_free(&common);
        window_close(&w);
    }
}
