/* The host's blocking calls while a window on private memory exists: they do what they did, and serve peers.
 */
#include "check.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { RANKS_MAX = 8, ORIGIN = 0, TARGET = 1 };

static const int ones[RANKS_MAX] = {1, 1, 1, 1, 1, 1, 1, 1}, places[RANKS_MAX] = {0, 1, 2, 3, 4, 5, 6, 7};
static int sent[RANKS_MAX], got[RANKS_MAX];

/* In each of these calls the target waits for the origin. What rank r sends to rank s is 10 r + s + 1. */
static int from_origin(void)
{
    return 10 * ORIGIN + TARGET + 1;
}

#define COLLECTIVES(X)                                                                                   \
    X(MPI_Barrier(WORLD), true)                                                                          \
    X(MPI_Bcast(rank == ORIGIN ? sent + TARGET : got, 1, MPI_INT, ORIGIN, WORLD), *got == from_origin()) \
    X(MPI_Allreduce(sent, got, 1, MPI_INT, MPI_MAX, WORLD), *got == 10 * ranks - 9)                      \
    X(MPI_Reduce(sent + TARGET, got, 1, MPI_INT, MPI_MIN, TARGET, WORLD), *got == from_origin())         \
    X(MPI_Reduce_scatter_block(sent, got, 1, MPI_INT, MPI_MIN, WORLD), *got == from_origin())            \
    X(MPI_Scan(sent, got, 1, MPI_INT, MPI_SUM, WORLD), *got == 12)                                       \
    X(MPI_Exscan(sent, got, 1, MPI_INT, MPI_SUM, WORLD), *got == 1)                                      \
    X(MPI_Gather(sent, 1, MPI_INT, got, 1, MPI_INT, TARGET, WORLD), got[0] == 1 && got[1] == 11)         \
    X(MPI_Gatherv(sent, 1, MPI_INT, got, ones, places, MPI_INT, TARGET, WORLD), got[1] == 11)            \
    X(MPI_Scatter(sent, 1, MPI_INT, got, 1, MPI_INT, ORIGIN, WORLD), *got == from_origin())              \
    X(MPI_Scatterv(sent, ones, places, MPI_INT, got, 1, MPI_INT, ORIGIN, WORLD), *got == from_origin())  \
    X(MPI_Allgather(sent, 1, MPI_INT, got, 1, MPI_INT, WORLD), got[0] == 1 && got[1] == 11)              \
    X(MPI_Allgatherv(sent, 1, MPI_INT, got, ones, places, MPI_INT, WORLD), got[0] == 1 && got[1] == 11)  \
    X(MPI_Alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, WORLD), got[0] == 2 && got[1] == 12)               \
    X(MPI_Alltoallv(sent, ones, places, MPI_INT, got, ones, places, MPI_INT, WORLD), got[1] == 12)

enum pairwise {
    RECV,
    PROBE,
    IPROBE,
    MPROBE,
    WAIT,
    WAITALL,
    WAITANY,
    WAITSOME,
    TEST,
    SSEND,
    SENDRECV,
    PAIRWISE
};

static void receive(enum pairwise way)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Status status = {.MPI_TAG = -1};
    int index = -1;
    int done = 0;
    if (way >= WAIT) MPI_Irecv(got, 1, MPI_INT, ORIGIN, 7, WORLD, &request);
    if (way == PROBE) MPI_Probe(ORIGIN, MPI_ANY_TAG, WORLD, &status);
    while (way == IPROBE && !done) MPI_Iprobe(ORIGIN, 7, WORLD, &done, &status);
    if (way <= IPROBE) MPI_Recv(got, 1, MPI_INT, ORIGIN, 7, WORLD, way == RECV ? &status : IGNORE);
    if (way == MPROBE) MPI_Mprobe(MPI_ANY_SOURCE, 7, WORLD, &message, &status);
    if (way == MPROBE) MPI_Mrecv(got, 1, MPI_INT, &message, IGNORE);
    if (way == WAIT) MPI_Wait(&request, &status);
    if (way == WAITALL) MPI_Waitall(1, &request, &status);
    if (way == WAITANY) MPI_Waitany(1, &request, &index, &status);
    if (way == WAITSOME) MPI_Waitsome(1, &request, &done, &index, &status);
    while (way == TEST && !done) MPI_Test(&request, &done, &status);
    CHECK(status.MPI_TAG == 7 && *got == from_origin());
    CHECK(way < WAIT || request == MPI_REQUEST_NULL);
}

static void meet_in_pair(enum pairwise way)
{
    int other = TARGET - rank;
    if (way == SENDRECV) {
        MPI_Sendrecv(sent + other, 1, MPI_INT, other, 7, got, 1, MPI_INT, other, 7, WORLD, IGNORE);
        CHECK_EQUAL(*got, 10 * other + rank + 1);
    } else if (rank == (way == SSEND ? TARGET : ORIGIN)) {
        (way == SSEND ? MPI_Ssend : MPI_Send)(sent + other, 1, MPI_INT, other, 7, WORLD);
    } else if (way == SSEND) {
        MPI_Recv(got, 1, MPI_INT, other, 7, WORLD, IGNORE);
        CHECK_EQUAL(*got, 10 * TARGET + ORIGIN + 1);
    } else {
        receive(way);
    }
}

/* Makes the call of that number. False if there is none. */
static bool meet(int way)
{
    snprintf(circumstance, sizeof circumstance, "way %d", way);
    for (int i = 0; i < RANKS_MAX; i++) sent[i] = 10 * rank + i + 1, got[i] = 0;
    if (way < PAIRWISE && rank <= TARGET) meet_in_pair((enum pairwise)way);
    int number = PAIRWISE;
#define CALL(call, is_right)                 \
    if (way == number++) {                   \
        CHECK_CLASS(call, MPI_SUCCESS);      \
        CHECK(rank != TARGET || (is_right)); \
    }
    COLLECTIVES(CALL)
    return way < number;
}

static atomic_bool parking, was_parked;

/* The progress thread sleeps in this call. While `parking`, it is kept here, and ends that after half a
 * second. */
__attribute__((visibility("default"))) int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    char name[16] = "";
    if (parking) pthread_getname_np(pthread_self(), name, sizeof name);
    for (int naps = 0; parking && strcmp(name, "rma-progress") == 0; usleep(1000)) {
        was_parked = true;
        if (++naps == 500) parking = false;
    }
    struct timespec limit = {timeout / 1000, timeout % 1000 * 1000000L};
    return ppoll(fds, nfds, timeout < 0 ? NULL : &limit, NULL);
}

static bool is_pair_on_one_node(void)
{
    MPI_Comm node;
    int size = 0;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    MPI_Comm_free(&node);
    return ranks == 2 && size == 2;
}

/* A target may give up on an origin that has lost its core, so each call has several rounds. */
TEST(a_target_serves_from_each_call_that_it_waits_in)
{
    enum { REQUESTS = 20, ROUNDS = 20 };
    bool judged = is_pair_on_one_node();
    struct window w = window_open(CREATE, sizeof(long));
    long expected = 0;
    MPI_Win_lock_all(0, w.win);
    for (int way = 0, exists = 1; exists; way++) {
        int served = 0;
        for (int round = 0; !served; round++) {
            CHECK(round < ROUNDS);
            parking = judged && rank == TARGET;
            MPI_Barrier(WORLD);
            for (long i = 0, old; rank == ORIGIN && i < REQUESTS; i++) {
                MPI_Fetch_and_op(&(long){1}, &old, MPI_LONG, TARGET, 0, MPI_SUM, w.win);
                MPI_Win_flush(TARGET, w.win);
                CHECK_EQUAL(old, expected++);
            }
            exists = meet(way);
            served = atomic_exchange(&parking, false) || !judged || !exists;
            MPI_Bcast(&served, 1, MPI_INT, TARGET, WORLD);
        }
    }
    /* It looks up a few times a second, which shows that it can be parked. */
    for (int naps = 0; judged && rank == TARGET && !was_parked && naps < 5000; naps++) {
        parking = true;
        usleep(1000);
    }
    parking = false;
    CHECK(was_parked || !judged || rank != TARGET);
    MPI_Win_unlock_all(w.win);
    window_close(&w);
}

TEST(collectives_match_when_only_some_ranks_have_a_window)
{
    MPI_Win win = MPI_WIN_NULL;
    MPI_Comm some;
    int word = 0;
    MPI_Comm_split(WORLD, rank % 2, 0, &some);
    if (rank % 2) MPI_Win_create_dynamic(MPI_INFO_NULL, some, &win);
    for (int way = 0; meet(way); way++) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, some);
    if (rank % 2) MPI_Win_free(&win);
    MPI_Comm_free(&some);
}

/* The standard forbids it, but in MPICH's family a small broadcast does not wait. Open MPI 5's first one
 * does. */
#ifndef OPEN_MPI
TEST(a_root_may_broadcast_ahead_of_a_barrier_that_others_enter_first)
{
    struct window w = window_open(CREATE, 8);
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    for (int round = 1; round <= 50; round++) {
        int word = rank == 0 ? round : 0;
        if (rank != 0) MPI_Barrier(WORLD);
        MPI_Bcast(&word, 1, MPI_INT, 0, other);
        if (rank == 0) MPI_Barrier(WORLD);
        CHECK_EQUAL(word, round);
    }
    MPI_Comm_free(&other);
    window_close(&w);
}
#endif

TEST(a_receive_reports_its_error_to_its_own_communicator)
{
    struct window w = window_open(CREATE, 8);
    MPI_Comm own;
    MPI_Comm_dup(WORLD, &own);
    MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
    MPI_Status status;
    MPI_Recv(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    if (rank == 0) MPI_Send(sent, 2, MPI_INT, 1, 0, own);
    if (rank == 1) CHECK_CLASS(MPI_Recv(got, 1, MPI_INT, 0, 0, own, IGNORE), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Recv(got, 1, MPI_INT, ranks, 0, own, IGNORE), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Sendrecv(sent, 1, MPI_INT, next, 0, got, -1, MPI_INT, previous, 0, own, IGNORE),
                MPI_ERR_COUNT);
    MPI_Barrier(own);
    int stray = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, own, &stray, IGNORE);
    CHECK(!stray);
    MPI_Comm_free(&own);
    window_close(&w);
}

static int meet_on_free(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)state;
    return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, comm);
}

TEST(a_delete_callback_may_call_a_collective_on_its_communicator)
{
    struct window w = window_open(CREATE, 8);
    MPI_Comm own;
    int key = 0;
    int word = 1;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet_on_free, &key, NULL);
    MPI_Comm_dup(WORLD, &own);
    MPI_Comm_set_attr(own, key, &word);
    MPI_Barrier(own);
    MPI_Comm_free(&own);
    CHECK_EQUAL(word, ranks);
    MPI_Comm_free_keyval(&key);
    window_close(&w);
}

static void *sum_often(void *comm)
{
    for (int round = 0, sum; round < 20; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
        CHECK_EQUAL(sum, round * ranks);
    }
    return NULL;
}

/* Last, since a process then stops telling its arrivals. */
TEST(threads_may_be_in_collectives_at_once)
{
    struct window w = window_open(CREATE, 8);
    MPI_Comm comms[2];
    pthread_t thread;
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
    pthread_create(&thread, NULL, sum_often, &comms[0]);
    sum_often(&comms[1]);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++) MPI_Comm_free(&comms[i]);
    window_close(&w);
}
