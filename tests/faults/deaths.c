/* A peer is killed, at each moment in turn. The job has three survivors and a victim for each moment. */
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { SURVIVORS = 3, FIRST_VICTIM = 2, VICTIM = 1 /* in the team of a scene */, OWN_BYTE = 0x3c };

typedef struct scene {
    rma_team *team;
    int rank;
    uint64_t holds;
    window allocated, private, shared;
} scene;

static void *kill_soon(void *unused)
{
    pause_ms(100);
    raise(SIGKILL);
    return unused;
}

/* Whichever comes first, the result must be the same; mostly the others are waiting by then. */
static void die_soon(void)
{
    pthread_t killer;
    EQUAL(pthread_create(&killer, NULL, kill_soon, NULL), 0);
}

static rma_status await_failure(const scene *s)
{
    return rma_wait_signal(s->allocated.win, WORD, RMA_NE, 0, NULL);
}

/* Keeps the victim until the survivors have left the calls before, which must succeed. */
static void hold_victim(scene *s)
{
    s->holds++;
    if (s->rank == VICTIM)
        OK(rma_wait_signal(s->allocated.win, 0, RMA_GE, s->holds * SURVIVORS, NULL));
    else
        OK(rma_accumulate(AT(s->allocated, VICTIM, 0), &(uint64_t){1}, 1, RMA_UINT64, RMA_SUM));
}

/* Each moment returns the error that a survivor gets. */

static rma_status inside_an_accumulate(scene *s)
{
    if (s->rank == VICTIM) return accumulate_with_signal(&s->allocated, 0, SIGKILL);
    rma_status status = RMA_OK;
    uint64_t word = 0;
    /* The update stops just short of this word, with its stripe held, or with pieces still to come. */
    while (status == RMA_OK) {
        EQUAL(word, 0);
        status = rma_fetch_op(AT(s->allocated, 0, MIB / 2), NULL, &word, RMA_UINT64, RMA_NO_OP);
        THEN(status, rma_flush(s->allocated.win, 0));
        pause_ms(1);
    }
    return status;
}

static rma_status holding_a_lock(scene *s)
{
    rma_win *win = s->allocated.win;
    if (s->rank == VICTIM) {
        OK(rma_lock(win, 0, RMA_LOCK_EXCLUSIVE));
        word_put(&s->allocated, 0, 0, 1);
        for (int rank = 0; rank <= SURVIVORS; rank++) word_put(&s->private, rank, 0, 1);
        kill_soon(NULL);
    }
    uint64_t word;
    rma_status status = rma_wait_signal(s->private.win, 0, RMA_EQ, 1, NULL);
    THEN(status, s->rank == 2 ? rma_lock_all(win) : rma_lock(win, 0, RMA_LOCK_EXCLUSIVE));
    THEN(status, rma_get(AT(s->allocated, 0, 0), &word, WORD));
    return THEN(status, rma_flush(win, 0));
}

/* The survivors' transfers with each other are cut short too, and their buffers go right after. */
static rma_status in_a_transfer(scene *s)
{
    const int64_t bytes = job.quick ? MIB / 4 : 4 * MIB;
    char *memory = map(4 * bytes);
    rma_win *win;
    OK(rma_win_create(s->team, memory, 2 * bytes, NULL, &win));
    hold_victim(s);
    rma_status status = RMA_OK;
    for (int round = 0; status == RMA_OK; round++) {
        for (int rank = 0; rank <= SURVIVORS; rank++) {
            if (rank == s->rank) continue;
            THEN(status, rma_put(win, rank, 0, memory + 2 * bytes, bytes));
            THEN(status, rma_get(win, rank, bytes, memory + 3 * bytes, bytes));
        }
        if (s->rank == VICTIM && round == 2) raise(SIGKILL);
        THEN(status, rma_flush_all(win));
    }
    LOST(VICTIM, status);
    status = rma_win_free(win);
    unmap(memory, 4 * bytes);
    return status;
}

/* Rank 0 comes only afterwards, so the call cannot end before. */
static void enter_collective(const scene *s)
{
    if (s->rank == VICTIM) die_soon();
    if (s->rank == 0) LOST(VICTIM, await_failure(s));
}

static rma_status in_a_barrier(scene *s)
{
    enter_collective(s);
    return rma_barrier(s->team);
}

static rma_status in_window_creation(scene *s)
{
    void *base;
    rma_win *win;
    enter_collective(s);
    return rma_win_allocate(s->team, MIB, NULL, &base, &win);
}

static bool never(void *unused)
{
    return unused != NULL;
}

static void wait_in_a_thread(int thread, void *argument)
{
    const scene *s = argument;
    const int victim = VICTIM;
    if (thread == 0) LOST(VICTIM, rma_fence(s->private.win));
    if (thread == 1) LOST(VICTIM, rma_start(s->allocated.win, &victim, 1, 0));
    if (thread == 2) LOST(VICTIM, rma_wait_until(job.context, NULL, -1, never, NULL));
}

static rma_status while_others_wait(scene *s)
{
    if (s->rank == VICTIM) kill_soon(NULL);
    on_threads(wait_in_a_thread, s);
    return await_failure(s);
}

static void *continue_soon(void *process)
{
    pause_ms(200);
    EQUAL(kill(atomic_exchange((_Atomic pid_t *)process, 0), SIGCONT), 0);
    return NULL;
}

/* Until it hears of the death, the stopped rank could still write into the window, so freeing waits for it.
 */
static rma_status while_a_survivor_is_stopped(scene *s)
{
    static uint64_t word;
    pid_t processes[SURVIVORS + 1];
    rma_win *win;
    OK(rma_win_create(s->team, &word, WORD, NULL, &win));
    OK(rma_allgather(s->team, &(pid_t){getpid()}, processes, sizeof(pid_t)));
    hold_victim(s);
    _Atomic pid_t stopped = processes[SURVIVORS];
    if (s->rank == VICTIM) {
        await_stop(stopped);
        raise(SIGKILL);
    }
    if (s->rank == SURVIVORS) {
        OK(rma_flush(s->allocated.win, VICTIM));
        raise(SIGSTOP);
    }
    LOST(VICTIM, await_failure(s));
    if (s->rank != 0) return rma_win_free(win);
    pthread_t timer;
    EQUAL(pthread_create(&timer, NULL, continue_soon, (void *)&stopped), 0);
    rma_status status = rma_win_free(win);
    EQUAL(stopped, 0);
    EQUAL(pthread_join(timer, NULL), 0);
    return status;
}

#define MOMENT(name) \
    {                \
#name, name  \
    }
static const struct {
    const char *name;
    rma_status (*play)(scene *s);
} moments[] = {MOMENT(inside_an_accumulate),
               MOMENT(holding_a_lock),
               MOMENT(in_a_transfer),
               MOMENT(in_a_barrier),
               MOMENT(in_window_creation),
               MOMENT(while_others_wait),
               MOMENT(while_a_survivor_is_stopped)};

static void check_calls_fail(const window *w)
{
    uint64_t word = 0;
    rma_request *request;
    for (int rank = 0; rank <= SURVIVORS; rank++) {
        LOST(VICTIM, rma_put(AT(*w, rank, 0), &word, WORD));
        LOST(VICTIM, rma_get(AT(*w, rank, 0), &word, WORD));
        LOST(VICTIM, rma_fetch_op(AT(*w, rank, 0), &word, &word, RMA_UINT64, RMA_SUM));
        LOST(VICTIM, rma_rget(AT(*w, rank, 0), &word, WORD, &request));
        LOST(VICTIM, rma_flush(w->win, rank));
        LOST(VICTIM, rma_lock(w->win, rank, RMA_LOCK_SHARED));
    }
    LOST(VICTIM, rma_flush_local_all(w->win));
    LOST(VICTIM, rma_fence(w->win));
}

static void check_and_free(const window *w)
{
    if (!w->win) return;
    check_calls_fail(w);
    FILLED(w->base + w->bytes - KIB, OWN_BYTE, KIB);
    char *untouched = w->base + w->bytes * 3 / 4; /* by any other rank, even a victim */
    *untouched = OWN_BYTE;
    LOST(VICTIM, rma_win_free(w->win));
    if (w->flavour == ALLOCATED) EQUAL(*untouched, 0); /* its page has gone back to the system */
    if (w->flavour == ON_MALLOC) free(w->base - GUARD);
    if (w->flavour != ON_MEM_ALLOC) return;
    char *next; /* must not be where a survivor may still store */
    OK(rma_mem_free(job.context, w->base - GUARD));
    OK(rma_mem_alloc(job.context, w->bytes + 2 * (int64_t)GUARD, 0, &next));
    CHECK(next >= w->base + w->bytes || next + w->bytes <= w->base - GUARD);
    OK(rma_mem_free(job.context, next));
}

static window open_marked(rma_team *team, flavour kind, int64_t bytes)
{
    window w = window_open_on(team, kind, bytes + KIB, 0);
    memset(w.base + bytes, OWN_BYTE, KIB);
    return w;
}

static void play(int moment, rma_team *team)
{
    note("%s", moments[moment].name);
    scene s = {.team = team, .rank = rma_team_rank(team), .allocated = open_marked(team, ALLOCATED, MIB)};
    s.private = open_marked(team, ON_MALLOC, WORD);
    window lent = open_marked(team, ON_MEM_ALLOC, WORD);
    /* The first rank holds all parts of a shared window, so that is to be the victim. With such a
     * window, shared memory would report the death before a network could. */
    rma_team *victim_first;
    OK(rma_team_split(team, 0, s.rank != VICTIM, &victim_first));
    if (job.one_node && !job.network_forced) s.shared = open_marked(victim_first, SHARED, 0);
    rma_team_free(victim_first);
    hold_victim(&s);

    double began = seconds();
    LOST(VICTIM, moments[moment].play(&s));
    double took = seconds() - began;
    if (s.rank == 0) printf("%s: the error came after %.2f s\n", moments[moment].name, took);
    /* The victim takes its time to die. An adapter needs 4 of the 5 s, and emulation adds its own. */
    CHECK(s.rank != VICTIM && took < (getenv("ON_DEVICE_GUEST") ? 15 : 5.5));

    check_and_free(&s.allocated);
    check_and_free(&s.private);
    check_and_free(&lent);
    if (s.shared.win) {
        FILLED(s.shared.base, OWN_BYTE, KIB);
        LOST(0, rma_win_free(s.shared.win));
    }
    rma_team_free(team);
}

static void go_on(rma_team *survivors)
{
    rma_team *fresh;
    OK(team_like(survivors, job.context, &fresh));
    for (flavour kind = ALLOCATED; kind <= ON_MALLOC; kind += ON_MALLOC) {
        window w = window_open_on(fresh, kind, WORD, 0);
        for (int rank = 0; rank < SURVIVORS; rank++) word_update(&w, rank, 0, 1, RMA_SUM);
        settle(&w);
        EQUAL(w.words[0], SURVIVORS);
        window_close(&w);
    }
    rma_team_free(fresh);
}

/* How many different heaps this process has mapped. */
static int heaps_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    char line[4096], files[64][sizeof "1234567890123456789"];
    int count = 0;
    while (fgets(line, sizeof line, maps) && count < COUNT_OF(files)) {
        if (!strstr(line, "/memfd:librma")) continue;
        EQUAL(sscanf(line, "%*s %*s %*s %*s %19s", files[count]), 1);
        int same = 0;
        while (strcmp(files[same], files[count]) != 0) same++;
        count += same == count;
    }
    fclose(maps);
    return count;
}

CASE(survivors_get_errors_and_go_on, BY_NAME_ONLY)
{
    /* The last rank survives, so that on two hosts each has survivors and victims. */
    int played = job.size - SURVIVORS, own_moment = job.rank - FIRST_VICTIM;
    NEEDS(played > 0 && played <= COUNT_OF(moments));
    bool survives = own_moment < 0 || own_moment == played;
    int open_at_first = descriptors();
    rma_team *survivors, *teams[COUNT_OF(moments)];
    OK(rma_team_split(job.world, survives ? 0 : RMA_NO_COLOUR, 0, &survivors));
    for (int moment = 0; moment < played; moment++)
        OK(rma_team_split(job.world, survives || moment == own_moment ? 0 : RMA_NO_COLOUR,
                          job.rank == 0 ? 0 : 1 + survives, &teams[moment]));
    /* A death must not find a rank still in these calls. */
    board_open();
    board_barrier();
    rma_team_free(job.world);

    for (int moment = 0; moment < played; moment++) {
        if (!teams[moment]) continue;
        if (job.rank == 0) board_wake(FIRST_VICTIM + moment);
        if (!survives) board_sleep();
        play((moment + (int)job.seed - 1) % COUNT_OF(moments), teams[moment]);
        go_on(survivors);
    }
    note("waiting for the victims' heaps and descriptors to be given back");
    while (heaps_mapped() > SURVIVORS) pause_ms(10);
    while (!job.network_forced && job.one_node &&
           descriptors() > open_at_first + SURVIVORS + 1) /* their heaps, and a pair of sockets */
        pause_ms(10);
    OK(rma_finalize(survivors));
    survive();
}

/* Only the launcher can end this job. */
CASE(the_others_compute_while_one_is_killed, BY_NAME_ONLY)
{
    board_open();
    window w = window_open(MIB);
    word_put(&w, job.next, 0, 1);
    board_barrier();
    if (job.rank == FIRST_VICTIM) {
        OK(rma_wait_signal(w.win, 0, RMA_EQ, 1, NULL));
        kill_soon(NULL);
    }
    for (;;) pause_ms(1000);
}
