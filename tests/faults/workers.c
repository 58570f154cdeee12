/* Threads that compete get workers of their own, which share no lock, keep order and hear of deaths. Rank 0
 * has the threads. Each case has a fresh context, in which no handle has moved. */
#include "inside.h"
#include "support.h"

#include <pthread.h>

enum { BYTES = 300 * KIB };

typedef struct scene {
    rma_context *context;
    rma_team *team;
    window windows[THREADS], handles[THREADS]; /* a thread's handle is its window, or a stream of the first */
    pthread_barrier_t meeting;
} scene;

static void scene_open(scene *s, const char *workers, bool streams)
{
    board_open();
    OK(context_with("RMA_WORKERS", workers, &s->context));
    OK(board_team(s->context, &s->team));
    for (int i = 0; i < THREADS; i++) {
        s->handles[i] = s->windows[i] = window_open_on(s->team, job.flavour, THREADS * BYTES, 0);
        if (streams) s->handles[i] = s->windows[0];
        if (streams) OK(rma_win_stream(s->windows[0].win, &s->handles[i].win));
    }
    EQUAL(pthread_barrier_init(&s->meeting, NULL, THREADS), 0);
}

static void scene_close(scene *s)
{
    board_barrier();
    for (int i = 0; i < THREADS; i++) window_close(&s->windows[i]);
    board_barrier();
    OK(rma_context_destroy(s->context));
}

/* Every kind of call that a thread makes on its handle, on the caller and on the other rank. */
static void use(const scene *s, int thread, bool streams)
{
    const window *w = &s->handles[thread];
    char *data = pattern(thread, BYTES), *got = zeroes(BYTES);
    for (int rank = 0; rank < 2; rank++) {
        for (int64_t bytes = WORD; bytes <= BYTES; bytes += BYTES - WORD) {
            rma_request *request;
            if (!streams) OK(rma_lock(w->win, rank, RMA_LOCK_SHARED));
            OK(rma_put(AT(*w, rank, thread * BYTES), data, bytes));
            OK(streams ? rma_flush_all(w->win) : rma_unlock(w->win, rank));
            OK(rma_rget(AT(*w, rank, thread * BYTES), got, bytes, &request));
            OK(rma_request_wait(&request));
            SAME(got, data, bytes);
        }
        if (!streams) OK(rma_lock_all(w->win));
        word_update(w, rank, thread * BYTES / WORD, 1, RMA_SUM);
        if (!streams) OK(rma_unlock_all(w->win));
    }
}

static bool by_streams(const scene *s)
{
    return s->handles[0].win != s->windows[0].win;
}

/* The threads take turns, twice over, so each finds that another has just sent. */
static void take_turns(int thread, scene *s)
{
    for (int turn = 0; turn < 2 * THREADS; turn++) {
        if (turn % THREADS == thread) use(s, thread, by_streams(s));
        pthread_barrier_wait(&s->meeting);
    }
}

/* Thread 0 holds every lock that thread 1 should not need. */
static void go_on_beside_held_workers(int thread, void *argument)
{
    scene *s = argument;
    take_turns(thread, s);
    rma_route route;
    OK(rma_win_route(s->handles[1].win, 1, &route));
    bool mapped = route == RMA_ROUTE_MAPPED || (route == RMA_ROUTE_SHM && job.flavour == DYNAMIC_MEM);
    int own = mapped ? -1 : inside_worker_of(s->handles[1].win);
    CHECK(own != inside_worker_of(s->handles[0].win) && own != inside_worker_of(s->handles[2].win));
    pthread_barrier_wait(&s->meeting);
    if (thread == 0) inside_hold_workers(s->context, own, true);
    pthread_barrier_wait(&s->meeting);
    if (thread == 1) use(s, thread, by_streams(s));
    pthread_barrier_wait(&s->meeting);
    if (thread == 0) inside_hold_workers(s->context, own, false);
}

CASE(threads_on_separate_handles_share_no_lock, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    for (int streams = 0; streams < 2; streams++) {
        scene s;
        scene_open(&s, "8", streams);
        if (job.rank == 0) on_threads(go_on_beside_held_workers, &s);
        scene_close(&s);
    }
}

static void only_take_turns(int thread, void *argument)
{
    take_turns(thread, argument);
}

CASE(a_further_worker_reaches_a_peer_whose_first_team_chose_another_network, BY_NAME_ONLY)
{
    scene s;
    scene_open(&s, "8", false);
    inside_choose_ofi(s.context);
    OK(board_team(s.context, &s.team));
    for (int i = 0; i < THREADS; i++) {
        window_close(&s.windows[i]);
        s.handles[i] = s.windows[i] = window_open_on(s.team, ON_MALLOC, THREADS * BYTES, 0);
    }
    if (job.rank == 0) on_threads(only_take_turns, &s);
    CHECK(job.rank != 0 || inside_worker_count(s.context) > 1);
    scene_close(&s);
}

CASE(no_further_worker_is_made_for_one_thread_or_beyond_the_limit, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    for (int most = 1; most <= 2; most++) {
        scene s;
        scene_open(&s, most == 1 ? "1" : "2", true);
        for (int i = 0; i < 2 * THREADS && job.rank == 0; i++) use(&s, i % THREADS, true);
        EQUAL(inside_worker_count(s.context), 1);
        if (job.rank == 0) on_threads(only_take_turns, &s);
        CHECK(inside_worker_count(s.context) <= most);
        scene_close(&s);
    }
}

/* A worker that waited for a peer's idle one would wait out the transport's limit of two seconds. */
CASE(the_workers_of_two_ranks_close_without_waiting_for_each_other, ONCE)
{
    NEEDS(job.size == 2);
    scene s;
    job.flavour = ON_MALLOC;
    scene_open(&s, "8", true);
    for (int rank = 0; rank < 2; rank++, board_barrier())
        if (job.rank == rank) on_threads(only_take_turns, &s);
    CHECK(inside_worker_count(s.context) > 1);
    double began = seconds();
    scene_close(&s);
    CHECK(seconds() - began < 2);
}

enum { LAPS = 12 };

/* One thread writes the data, and another the flag. The first laps come before any handle has moved. */
static void write_in_order(int thread, void *argument)
{
    scene *s = argument;
    uint64_t *data = zeroes(BYTES);
    for (uint64_t lap = 1; lap <= LAPS; lap++) {
        int writer = (int)(lap % THREADS), flagger = (writer + 1) % THREADS;
        for (int i = 0; i < BYTES / WORD && thread == writer; i++) data[i] = lap;
        if (thread == writer) OK(rma_put(AT(s->handles[thread], 1, BYTES), data, BYTES));
        if (thread == writer && lap % 2 == 0) /* through the other's handle, and so its worker */
            OK(rma_put_notify(AT(s->handles[flagger], 1, 0), NULL, 0, s->handles[flagger].win,
                              at(&s->windows[0], 1, 0), lap, RMA_REPLACE));
        pthread_barrier_wait(&s->meeting);
        if (thread == flagger && lap % 2) {
            OK(rma_order(s->context));
            word_update(&s->handles[thread], 1, 0, lap, RMA_REPLACE);
        }
        if (thread == writer) board_barrier();
        pthread_barrier_wait(&s->meeting);
        OK(rma_flush_all(s->handles[thread].win));
    }
}

CASE(order_holds_across_workers, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    scene s;
    scene_open(&s, "8", true);
    if (job.rank == 0) on_threads(write_in_order, &s);
    for (uint64_t lap = 1; lap <= LAPS && job.rank == 1; lap++) {
        OK(rma_wait_signal(s.windows[0].win, at(&s.windows[0], 1, 0), RMA_EQ, lap, NULL));
        for (int i = BYTES / WORD; i-- > 0;) EQUAL(s.windows[0].words[BYTES / WORD + i], lap);
        board_barrier();
    }
    scene_close(&s);
}

static void get_until_lost(int thread, void *argument)
{
    scene *s = argument;
    const window *w = &s->handles[thread];
    char *got = map(BYTES);
    take_turns(thread, s);
    rma_status status = RMA_OK;
    for (int round = 0; status == RMA_OK; round++) {
        status = rma_get(AT(*w, 1, 0), got, BYTES);
        if (thread == 0 && round == 5) inside_fail_rank(s->team, 1);
        THEN(status, rma_flush(w->win, 1));
    }
    LOST(1, status);
    LOST(1, rma_win_free(w->win));
    unmap(got, BYTES); /* whatever landed later would crash the process */
}

CASE(a_death_ends_the_waits_of_every_worker, ONCE)
{
    NEEDS(job.size == 2);
    scene s;
    job.flavour = ON_MALLOC;
    scene_open(&s, "8", true);
    board_barrier();
    if (job.rank == 0) on_threads(get_until_lost, &s);
    if (job.rank == 1) LOST(1, rma_wait_signal(s.windows[1].win, 0, RMA_NE, 0, NULL));
    board_barrier();
    OK(rma_context_destroy(s.context));
    for (int i = 0; i < THREADS; i++) free(s.windows[i].base - GUARD);
}
