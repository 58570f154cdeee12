/* The operations that one route is tested and timed with. Every byte is checked by another way than it came.
 */
#include "check.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGE = 1 << 20, CELLS = 64, ADDS = 20, SAMPLES = 201 };

/* Each rank's part. */
typedef struct part {
    uint64_t counter, swapped, signal, released;
    int64_t guarded, exposed;
    uint32_t queue, link;
    double sums[CELLS];
    unsigned char data[LARGE + 8];
} part;

typedef struct trial {
    const char *pair, *memory_name;
    rma_win *win;
    part *own;
    int rank, target, origin; /* the rank whose target this one is, or -1 */
    int turn, origin_turn;    /* in which each is the origin of a target that computes */
    int64_t *starts;
    unsigned char *buffer;
} trial;

#define AT(run, rank, member) (run)->win, rank, (run)->starts[rank] + (int64_t)offsetof(part, member)

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void *room_for(size_t count, size_t bytes)
{
    void *made = calloc(count, bytes);
    if (!made) report_failure("there is no memory");
    return made;
}

static void begin(const trial *run, const char *what)
{
    report_step("in %s on %s memory %s (its target is rank %d, its origin %d)", what, run->memory_name,
                run->pair, run->target, run->origin);
}

static void meet(const trial *run)
{
    must(rma_flush_all(run->win));
    must(rma_barrier(world));
}

static void expect(const char *what, int64_t got, int64_t wanted)
{
    if (got != wanted)
        report_failure("%s is %" PRId64 " and not %" PRId64
                       ": the route corrupts or loses data. Try another adapter or "
                       "RMA_TRANSPORT, and report it with --json",
                       what, got, wanted);
}

static unsigned char byte_of(int rank, int64_t bytes, int64_t at)
{
    return (unsigned char)(at * 7 + at / 251 + rank * 31 + bytes);
}

static void expect_pattern(const char *what, const unsigned char *data, int rank, int64_t bytes, int64_t step)
{
    for (int64_t at = 0; at < bytes; at++) expect(what, data[at * step], byte_of(rank, bytes, at));
}

/* With a `step` above 1 the bytes lie apart at the target. */
static void transfer(const trial *run, int64_t bytes, int64_t step)
{
    rma_layout *spread;
    must(rma_layout_vector(bytes, 1, step, rma_layout_of(RMA_BYTE), &spread));
    rma_local here = {run->buffer, bytes, rma_layout_of(RMA_BYTE)};
    rma_remote there = {run->target,
                        run->target < 0 ? 0 : run->starts[run->target] + (int64_t)offsetof(part, data) + 1, 1,
                        spread};
    begin(run, step == 1 ? "a put" : "a strided put");
    for (int64_t at = 0; at < bytes; at++) run->buffer[at] = byte_of(run->rank, bytes, at);
    if (run->target >= 0) must(rma_put_layout(run->win, &there, &here, NULL));
    meet(run);
    if (run->origin >= 0) expect_pattern("a byte that was put", run->own->data + 1, run->origin, bytes, step);
    begin(run, step == 1 ? "a get" : "a strided get");
    memset(run->buffer, 0, (size_t)bytes);
    if (run->target >= 0) must(rma_get_layout(run->win, &there, &here, NULL));
    meet(run);
    if (run->target >= 0) expect_pattern("a byte that was got", run->buffer, run->rank, bytes, 1);
    rma_layout_free(spread);
}

static void notify_and_swap(const trial *run)
{
    begin(run, "a notification");
    uint64_t word = (uint64_t)run->rank + 1, old = 1;
    if (run->target >= 0) {
        must(rma_put_notify(AT(run, run->target, swapped), &word, sizeof word, run->win,
                            run->starts[run->target] + (int64_t)offsetof(part, signal), 1, RMA_SUM));
    }
    if (run->origin >= 0) {
        must(rma_wait_signal(run->win, run->starts[run->rank] + (int64_t)offsetof(part, signal), RMA_EQ, 1,
                             NULL));
        expect("a notified word", (int64_t)run->own->swapped, run->origin + 1);
    }
    meet(run);
    begin(run, "a compare-and-swap");
    if (run->target >= 0)
        must(rma_compare_swap(AT(run, run->target, swapped), &word, &(uint64_t){0}, &old, RMA_UINT64));
    must(rma_fence(run->win));
    if (run->target >= 0) expect("the old word of a swap", (int64_t)old, (int64_t)word);
    expect("a swapped word", (int64_t)run->own->swapped, 0);
}

static rma_status negate(rma_invocation *call)
{
    int64_t word;
    memcpy(&word, call->payload, sizeof word);
    memcpy(call->reply, &(int64_t){-word}, sizeof word);
    call->reply_bytes = sizeof word;
    return RMA_OK;
}

static void post_call_and_reduce(const trial *run)
{
    int64_t word = run->rank + 1, ranks = rma_team_size(world), answer = 0;
    must(rma_win_set_handler(run->win, 0, negate, NULL));
    begin(run, "an epoch of post and start");
    must(rma_post(run->win, &run->origin, run->origin >= 0, 0));
    must(rma_start(run->win, &run->target, run->target >= 0, 0));
    if (run->target >= 0) must(rma_put(AT(run, run->target, exposed), &word, sizeof word));
    must(rma_complete(run->win));
    must(rma_post_wait(run->win));
    expect("a word that was put in the epoch", run->own->exposed, run->origin + 1);
    begin(run, "a remote call");
    if (run->target >= 0)
        must(rma_call(run->win, run->target, 0, &word, sizeof word,
                      &(rma_reply){&answer, sizeof answer, NULL}, NULL));
    meet(run);
    if (run->target >= 0) expect("a call's answer", answer, -word);
    begin(run, "a reduction");
    must(rma_allreduce(world, &word, &answer, 1, RMA_INT64, RMA_SUM));
    expect("a reduced sum", answer, ranks * (ranks + 1) / 2);
}

static void count_without_atomics(const trial *run)
{
    int64_t value;
    must(rma_get(AT(run, 0, guarded), &value, sizeof value));
    must(rma_flush(run->win, 0));
    value++;
    must(rma_put(AT(run, 0, guarded), &value, sizeof value));
    must(rma_flush(run->win, 0));
}

/* Every rank updates rank 0, whatever its route. */
static void contend(const trial *run, bool with_mutex)
{
    int64_t ranks = rma_team_size(world);
    double ones[CELLS];
    uint64_t old = 0, latest = 0;
    for (int i = 0; i < CELLS; i++) ones[i] = 1;
    begin(run, "atomics under contention");
    for (int i = 0; i < ADDS; i++, latest = old + 1) {
        must(rma_accumulate(AT(run, 0, sums), ones, CELLS, RMA_DOUBLE, RMA_SUM));
        must(rma_fetch_op(AT(run, 0, counter), &(uint64_t){1}, &old, RMA_UINT64, RMA_SUM));
        must(rma_flush(run->win, 0));
        if (old < latest) expect("a counter's value", (int64_t)old, (int64_t)latest);
    }
    begin(run, "a lock under contention");
    must(rma_lock(run->win, 0, RMA_LOCK_EXCLUSIVE));
    count_without_atomics(run);
    must(rma_unlock(run->win, 0));
    meet(run);
    if (with_mutex) {
        begin(run, "a mutex under contention");
        const rma_mutex mutex = {AT(run, 0, queue), offsetof(part, link)};
        must(rma_mutex_lock(&mutex));
        count_without_atomics(run);
        must(rma_mutex_unlock(&mutex));
        meet(run);
    }
    if (run->rank != 0) return;
    expect("the sum of all fetch-and-adds", (int64_t)run->own->counter, ranks * ADDS);
    expect("a count under locks", run->own->guarded, with_mutex ? 2 * ranks : ranks);
    for (int i = 0; i < CELLS; i++) expect("an accumulated sum", (int64_t)run->own->sums[i], ranks * ADDS);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef enum verb { PUT, GET, ADD } verb;

/* The median of a completed operation, from as many as a tenth of a second holds. Mapped memory is quicker
 * than the clock, so several make one sample. */
static double time_of(const trial *run, verb what, int64_t bytes)
{
    double times[SAMPLES], end = now_us() + 1e5;
    int count = 0;
    for (int batch = 1; run->target >= 0 && count < SAMPLES && (count < 3 || now_us() < end);) {
        double start = now_us();
        for (int i = 0; i < batch; i++) {
            must(what == PUT   ? rma_put(AT(run, run->target, data), run->buffer, bytes)
                 : what == GET ? rma_get(AT(run, run->target, data), run->buffer, bytes)
                               : rma_fetch_op(AT(run, run->target, counter), &(uint64_t){1}, run->buffer,
                                              RMA_UINT64, RMA_SUM));
            must(rma_flush(run->win, run->target));
        }
        double took = now_us() - start;
        times[count++] = took / batch;
        if (took < 1) batch *= 2;
    }
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return count ? times[count / 2] : 0;
}

/* A target computes, with no call, until its origin releases it. Ranks take turns at that, by their place in
 * the ring, so that no pair waits for more than one other. */
static double time_busy_target(const trial *run)
{
    double took = 0;
    begin(run, "operations on a target that computes");
    for (int turn = 0; turn < 3; turn++) {
        if (run->target >= 0 && run->turn == turn) {
            took = time_of(run, ADD, sizeof(uint64_t));
            must(rma_accumulate(AT(run, run->target, released), &(uint64_t){1}, 1, RMA_UINT64, RMA_REPLACE));
            must(rma_flush(run->win, run->target));
        }
        if (run->origin >= 0 && run->origin_turn == turn)
            while (!atomic_load((_Atomic uint64_t *)&run->own->released)) continue;
        meet(run);
    }
    return took;
}

static void measure(const trial *run)
{
    static const char *const routes[] = {"mapped", "shm", "ucx", "verbs", "ofi"};
    struct outcome {
        double times[6];
        int64_t route;
    } mine = {.route = -1}, worst = {0}, *all = room_for((size_t)rma_team_size(world), sizeof *all);
    rma_route route;
    must(rma_barrier(world));
    for (int i = 0; i < 5; i++) {
        begin(run, "timing");
        mine.times[i] = time_of(run, (verb)(i % 3), i < 3 ? sizeof(uint64_t) : LARGE);
        meet(run);
    }
    mine.times[5] = time_busy_target(run);
    if (run->target >= 0) must(rma_win_route(run->win, run->target, &route)), mine.route = route;
    must(rma_allgather(world, &mine, all, sizeof mine));
    int pairs = 0;
    for (const struct outcome *each = all; each < all + rma_team_size(world); each++) {
        pairs += each->route >= 0;
        if (each->route > worst.route) worst.route = each->route;
        for (int i = 0; i < 6; i++)
            if (each->times[i] > worst.times[i]) worst.times[i] = each->times[i];
    }
    const double *t = worst.times;
    report_route(run->pair, run->memory_name, routes[worst.route], pairs,
                 &(figures){t[0], t[1], t[2], t[5], LARGE / t[3], LARGE / t[4]});
    free(all);
}

static bool is_allocated(memory kind)
{
    return kind == MEMORY_ALLOCATED || kind == MEMORY_ADAPTER;
}

static void open_window(trial *run, memory kind)
{
    if (is_allocated(kind)) {
        rma_win_options options = RMA_WIN_OPTIONS_INIT;
        if (kind == MEMORY_ADAPTER) options.flags = RMA_WIN_NIC_ATOMICS;
        must(rma_win_allocate(world, sizeof(part), &options, &run->own, &run->win));
        return;
    }
    run->own = room_for(1, sizeof(part));
    if (kind == MEMORY_PRIVATE) {
        must(rma_win_create(world, run->own, sizeof(part), NULL, &run->win));
        return;
    }
    must(rma_win_create_dynamic(world, NULL, &run->win));
    must(rma_win_attach(run->win, run->own, sizeof(part)));
    must(rma_allgather(world, &(int64_t){(intptr_t)run->own}, run->starts, sizeof *run->starts));
}

/* A ring ascends from its lowest rank. Neighbours in it get different turns. */
static int turn_of(const int *targets, int rank)
{
    int hops = 0;
    for (; targets[rank] > rank; rank = targets[rank]) hops++;
    return hops ? hops % 2 : 2;
}

void try_route(const char *pair, int target, memory kind)
{
    static const char *const names[MEMORIES] = {"allocated", "private", "dynamic", "atomics"};
    size_t ranks = (size_t)rma_team_size(world);
    trial run = {pair,
                 names[kind],
                 .rank = rma_team_rank(world),
                 .target = target,
                 .origin = -1,
                 .starts = room_for(ranks, sizeof *run.starts),
                 .buffer = room_for(1, LARGE)};
    int *targets = room_for(ranks, sizeof *targets);
    begin(&run, "making a window");
    must(rma_allgather(world, &target, targets, sizeof target));
    for (int rank = 0; rank < (int)ranks; rank++)
        if (targets[rank] == run.rank) run.origin = rank;
    run.turn = turn_of(targets, run.rank);
    if (run.origin >= 0) run.origin_turn = turn_of(targets, run.origin);
    open_window(&run, kind);
    static const int64_t shapes[][2] = {{8, 1}, {1, 1}, {1000, 1}, {70001, 1}, {LARGE, 1}, {3000, 5}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) transfer(&run, shapes[i][0], shapes[i][1]);
    notify_and_swap(&run);
    post_call_and_reduce(&run);
    contend(&run, kind != MEMORY_DYNAMIC);
    measure(&run);
    begin(&run, "freeing a window");
    must(rma_win_free(run.win));
    if (!is_allocated(kind)) free(run.own);
    free(targets);
    free(run.starts);
    free(run.buffer);
}
