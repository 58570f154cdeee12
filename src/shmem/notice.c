/* The notice that one PE ends the job. A PE may compute or sleep when it comes, so a thread of its own looks
 * for it. That thread also ends a leaving process that is stuck, whether in an exit handler, on a stream that
 * another thread holds, or on a PE that has stopped. */
#include "notice.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_S = 1000000000, LOOK_NS = 100000000, PATIENCE_SECONDS = 5 };

/* A call has a PE plus one in its upper half, and that PE's exit status in the lower. */
typedef struct board {
    _Atomic uint64_t first; /* on PE 0: the call that came first. Only its PE tells the others */
    _Atomic uint64_t call;
    _Atomic uint64_t answers;
} board;

static rma_win *boards;
static board *mine;

static struct {
    atomic_bool leaving, aborts, sent, concluded;
    atomic_int status;
    _Atomic int64_t deadline; /* or 0 */
} self;

static struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool running;
} listener = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

static uint64_t call_heard(void)
{
    return mine ? atomic_load_explicit(&mine->call, memory_order_relaxed) : 0;
}

bool notice_heard(int *status)
{
    uint64_t call = call_heard();
    *status = (int)(uint32_t)call;
    return call;
}

static _Noreturn void end_process(void)
{
    if (self.aborts) rma_job_abort(self.status);
    _exit(self.status);
}

/* Errors are of no use here and below: the job ends in any case. */
static void tell(int pe, size_t offset, uint64_t value, rma_op op)
{
    rma_put_notify(boards, pe, 0, NULL, 0, boards, (int64_t)offset, value, op);
    rma_push(rma_team_context(rma_win_team(boards)));
}

/* Returns whether to go on. */
static bool rest(void)
{
    int64_t end = clock_ns() + LOOK_NS;
    pthread_mutex_lock(&listener.lock);
    if (listener.running)
        pthread_cond_timedwait(&listener.stopped, &listener.lock,
                               &(struct timespec){end / NS_PER_S, end % NS_PER_S});
    bool running = listener.running;
    pthread_mutex_unlock(&listener.lock);
    return running;
}

static void *listen_for_end(void *unused)
{
    for (bool answered = false; rest();) {
        int64_t deadline = self.deadline;
        if (deadline && clock_ns() > deadline) end_process();
        uint64_t call = call_heard();
        if (!call || answered || (self.leaving && !self.concluded)) continue;
        if (!self.leaving) (void)fflush(NULL);
        tell((int)(call >> 32) - 1, offsetof(board, answers), 1, RMA_SUM);
        answered = true;
    }
    return unused;
}

rma_status notice_open(rma_team *world)
{
    return rma_win_allocate(world, sizeof *mine, NULL, (void *)&mine, &boards);
}

int notice_listen(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&listener.stopped, &monotonic);
    pthread_condattr_destroy(&monotonic);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* signals are for the program's threads */
    listener.running = true;
    int error = pthread_create(&listener.thread, NULL, listen_for_end, NULL);
    if (error) listener.running = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void notice_close(void)
{
    if (listener.running) {
        pthread_mutex_lock(&listener.lock);
        listener.running = false;
        pthread_cond_signal(&listener.stopped);
        pthread_mutex_unlock(&listener.lock);
        pthread_join(listener.thread, NULL);
        pthread_cond_destroy(&listener.stopped);
    }
    mine = NULL;
}

void notice_prepare(int status, bool aborts)
{
    self.status = status;
    self.aborts = aborts;
    self.leaving = true;
}

static void flush_in_time(void)
{
    self.deadline = clock_ns() + (int64_t)PATIENCE_SECONDS * NS_PER_S;
    (void)fflush(NULL);
}

void notice_send(void)
{
    if (atomic_exchange(&self.sent, true)) return;
    flush_in_time();
    int me = rma_team_rank(rma_win_team(boards)), size = rma_team_size(rma_win_team(boards));
    uint64_t call = (uint64_t)(me + 1) << 32 | (uint32_t)self.status, none = 0, first = 0;
    if (rma_compare_swap(boards, 0, offsetof(board, first), &none, &call, &first, RMA_UINT64) ||
        rma_flush(boards, 0))
        return;
    for (int pe = 0; pe < size && !first; pe++)
        if (pe != me) tell(pe, offsetof(board, call), call, RMA_REPLACE);
}

/* A PE that was not the first gets no answer, and so waits for the end of the one that was. */
void notice_conclude(void)
{
    notice_send();
    flush_in_time();
    self.concluded = true;
    uint64_t others = (uint64_t)rma_team_size(rma_win_team(boards)) - 1;
    rma_wait_signal(boards, offsetof(board, answers), RMA_GE, others, NULL);
    if (self.aborts) end_process();
    self.deadline = 0;
}
