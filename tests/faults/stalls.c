/* Rank 1 is stopped for longer than RMA_TIMEOUT. Each of rank 0's waits reports that once, and ends well. */
#include "support.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { WAITER = 0, SLEEPER = 1, STOP_MS = 3500 };

static struct {
    rma_context *leaving, *flooding;
    rma_team *barrier, *creation;
    window flushed, locked, fenced, started, posted, signalled, updated, flooded, left;
    char *flood;
    int64_t flood_bytes;
    atomic_bool continued;
} s;

static const int sleeper = SLEEPER, waiter = WAITER;

static void in_barrier(void)
{
    OK(rma_barrier(s.barrier));
}

static void in_creation(void)
{
    window w = window_open_on(s.creation, ALLOCATED, WORD, 0);
    window_close(&w);
}

static void in_fence(void)
{
    OK(rma_fence(s.fenced.win));
}

static void in_flush(void)
{
    EQUAL(word_update(&s.flushed, SLEEPER, 0, 5, RMA_SUM), 0);
}

static void in_request(void)
{
    rma_request *request;
    uint64_t old = 1;
    OK(rma_rfetch_op(AT(s.flushed, SLEEPER, WORD), &(uint64_t){7}, &old, RMA_UINT64, RMA_SUM, &request));
    OK(rma_request_wait(&request));
    EQUAL(old, 0);
}

static void in_lock(void)
{
    OK(rma_lock(s.locked.win, SLEEPER, RMA_LOCK_EXCLUSIVE));
    EQUAL(word_get(&s.locked, SLEEPER, 0), 1);
    OK(rma_unlock(s.locked.win, SLEEPER));
}

static void in_start(void)
{
    OK(rma_start(s.started.win, &sleeper, 1, 0));
    OK(rma_complete(s.started.win));
}

static void in_post_wait(void)
{
    OK(rma_post(s.posted.win, &sleeper, 1, 0));
    OK(rma_post_wait(s.posted.win));
}

static void in_signal(void)
{
    OK(rma_wait_signal(s.signalled.win, 0, RMA_EQ, 1, NULL));
}

static bool has_continued(void *unused)
{
    return s.continued && !unused;
}

static void in_condition(void)
{
    OK(rma_wait_until(job.context, NULL, -1, has_continued, NULL));
}

/* More than every buffer on the way holds. Updates, since they need the target's CPU on every route. */
static void in_flood(void)
{
    OK(rma_accumulate(AT(s.flooded, SLEEPER, 0), s.flood, s.flood_bytes, RMA_UINT8, RMA_SUM));
    OK(rma_flush(s.flooded.win, SLEEPER));
}

static void in_leaving(void)
{
    OK(rma_accumulate(AT(s.left, SLEEPER, 0), &(uint64_t){9}, 1, RMA_UINT64, RMA_SUM));
    OK(rma_context_destroy(s.leaving));
}

static void in_update(void)
{
    word_update(&s.updated, WAITER, MIB / 2 / WORD, 1, RMA_SUM);
}

/* The last applies only where the sleeper has the waiter's memory mapped. */
static const struct {
    void (*wait)(void);
    const char *words;
} waits[] = {
    {in_barrier, "a barrier to hear from rank 1 ("},
    {in_creation, "the part in a collective call of rank 1 ("},
    {in_fence, "a fence to hear from rank 1 ("},
    {in_flush, "operations to complete on rank 1 ("},
    {in_request, "a request to complete on rank 1 ("},
    {in_lock, "the lock on rank 1 ("},
    {in_start, "a post from rank 1 ("},
    {in_post_wait, "the ranks that it posted to, to complete"},
    {in_signal, "a signal from any rank"},
    {in_condition, "a condition of the program's"},
    {in_flood, "room in the channel to rank 1 ("},
    {in_leaving, "a peer to take its last messages"},
    {in_update, "another update to leave the memory of rank 0 ("},
};

static void *run_wait(void *index)
{
    waits[(intptr_t)index].wait();
    return NULL;
}

static int times_reported(int file, const char *words)
{
    char text[8192] = "", line[256];
    CHECK(pread(file, text, sizeof text - 1, 0) >= 0);
    snprintf(line, sizeof line, "librma: rank 0 has waited 1 s for %s", words);
    int count = 0;
    for (const char *at = text; (at = strstr(at, line)); at++) count++;
    return count;
}

static void wait_in_every_way(pid_t process, int count)
{
    await_stop(process);
    int reports = memfd_create("reports", MFD_CLOEXEC), errors = dup(STDERR_FILENO);
    EQUAL(fcntl(reports, F_SETFL, O_APPEND), 0);
    EQUAL(dup2(reports, STDERR_FILENO), STDERR_FILENO);
    double began = seconds();
    pthread_t threads[COUNT_OF(waits)];
    for (intptr_t i = 0; i < count; i++) EQUAL(pthread_create(&threads[i], NULL, run_wait, pointer_to(i)), 0);
    pause_ms(500);
    bool early = lseek(reports, 0, SEEK_END) > 0 && seconds() - began < 1;
    pause_ms(STOP_MS - 500);
    for (int i = 0; i < count; i++)
        while (!times_reported(reports, waits[i].words) && seconds() - began < 30) pause_ms(10);
    EQUAL(dup2(errors, STDERR_FILENO), STDERR_FILENO);
    EQUAL(kill(process, SIGCONT), 0);
    s.continued = true;

    sendfile(STDOUT_FILENO, reports, &(off_t){0}, 8192); /* for whoever looks into a failure */
    CHECK(!early);
    for (int i = 0; i < count; i++) {
        note("%s", waits[i].words);
        EQUAL(times_reported(reports, waits[i].words), 1);
    }
    for (int i = 0; i < count; i++) EQUAL(pthread_join(threads[i], NULL), 0);
    close(reports);
    close(errors);
}

static void stop_and_catch_up(bool mapped)
{
    if (mapped)
        OK(accumulate_with_signal(&s.updated, WAITER, SIGSTOP));
    else
        raise(SIGSTOP);
    s.locked.words[0] = 1;
    OK(rma_unlock(s.locked.win, SLEEPER));
    in_barrier();
    in_creation();
    in_fence();
    OK(rma_post(s.started.win, &waiter, 1, 0));
    OK(rma_post_wait(s.started.win));
    OK(rma_start(s.posted.win, &waiter, 1, 0));
    OK(rma_complete(s.posted.win));
    word_update(&s.signalled, WAITER, 0, 1, RMA_SUM);
}

static window open_in(rma_context *context, int64_t bytes)
{
    rma_team *team;
    OK(team_like(job.world, context, &team));
    return window_open_on(team, ON_MALLOC, bytes, 0);
}

CASE(a_stopped_peer_is_reported_and_loses_nothing, BY_NAME_ONLY)
{
    NEEDS(job.size == 2 && getenv("RMA_STALL") && getenv("RMA_TIMEOUT"));
    OK(rma_context_create(NULL, &s.leaving));
    OK(context_with("RMA_FLOW_WINDOW", "1G", &s.flooding));
    s.flood_bytes = job.quick ? 2 * MIB : 48 * MIB;
    s.flood = pattern(0, s.flood_bytes);
    s.flooded = open_in(s.flooding, s.flood_bytes);
    s.left = open_in(s.leaving, WORD);
    OK(rma_team_split(job.world, 0, 0, &s.barrier));
    OK(rma_team_split(job.world, 0, 0, &s.creation));
    window *plain[] = {&s.locked, &s.fenced, &s.started, &s.posted, &s.signalled, &s.updated};
    for (int i = 0; i < COUNT_OF(plain); i++) *plain[i] = window_open(MIB);
    s.flushed = window_open_on(job.world, ON_MALLOC, 2 * WORD, 0);
    rma_route route;
    OK(rma_win_route(s.updated.win, job.next, &route));
    bool mapped = route == RMA_ROUTE_MAPPED;
    if (job.rank == SLEEPER) OK(rma_lock(s.locked.win, SLEEPER, RMA_LOCK_EXCLUSIVE));
    pid_t process = (pid_t)sum_over_ranks(job.rank == SLEEPER ? (uint64_t)getpid() : 0);
    /* On some networks a stopped rank's last message would stay with it. */
    if (job.rank == WAITER)
        OK(rma_put_notify(AT(s.fenced, SLEEPER, 0), NULL, 0, s.fenced.win, 0, 1, RMA_SUM));
    if (job.rank == SLEEPER) OK(rma_wait_signal(s.fenced.win, 0, RMA_EQ, 1, NULL));

    if (job.rank == WAITER)
        wait_in_every_way(process, COUNT_OF(waits) - !mapped);
    else
        stop_and_catch_up(mapped);
    barrier();
    if (job.rank == SLEEPER) {
        SAME(s.flooded.base, s.flood, s.flood_bytes);
        SAME(s.flushed.words, ((uint64_t[]){5, 7}), 2 * WORD);
        EQUAL(s.left.words[0], 9);
        OK(rma_context_destroy(s.leaving));
    } else if (mapped) {
        for (int64_t i = 0; i < MIB / WORD; i++)
            EQUAL(s.updated.words[i], (i % 2 == 0) + (i == MIB / 2 / WORD));
    }
    free(s.left.base - GUARD);
    for (int i = 0; i < COUNT_OF(plain); i++) window_close(plain[i]);
    window_close(&s.flushed);
    window_close(&s.flooded);
    barrier();
    OK(rma_context_destroy(s.flooding));
}
