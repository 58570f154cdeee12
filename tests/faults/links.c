/* A peer lives but is out of reach: by another's report, or since the link is cut with data on its way, while
 * idle, or before the first contact. */
#include "inside.h"
#include "support.h"

#include <sched.h>
#include <stdio.h>

enum { IN_FLIGHT, IDLE, UNCONNECTED };

typedef struct scene {
    rma_team *teams[THREADS];
    window windows[UNCONNECTED];
    double cut_at;
} scene;

/* Only in places that the tests have made. */
static void set_link(bool up)
{
    char command[128];
    if (getenv("TWO_HOSTS_INSIDE")) /* frames to a wrong address vanish, and neither host is told */
        snprintf(command, sizeof command, "ip neigh %s 10.77.0.%d dev v0 lladdr 02:00:00:00:00:01",
                 up ? "del" : "replace", 1 + job.next);
    else
        snprintf(command, sizeof command, "ip link set dummy0 %s && ip address %s 10.77.2.1/24 dev dummy0",
                 up ? "up" : "down", up ? "replace" : "flush to");
    EQUAL(system(command), 0); // NOLINT(cert-env33-c)
}

static void wait_across_the_cut(int thread, void *argument)
{
    const scene *s = argument;
    rma_status status = RMA_OK;
    if (thread == IN_FLIGHT) {
        status = rma_put(AT(s->windows[thread], job.next, 0), zeroes(MIB), MIB);
        THEN(status, rma_flush(s->windows[thread].win, job.next));
    }
    if (thread == IDLE) status = rma_wait_signal(s->windows[thread].win, 0, RMA_NE, 0, NULL);
    if (thread == UNCONNECTED) status = rma_barrier(s->teams[thread]);
    /* The guest has one port for both ends. With that down, its driver refuses at once to find a route. */
    bool silent = !getenv("ON_DEVICE_GUEST");
    if (silent || status != RMA_ERR_TRANSPORT) LOST(job.next, status);
    double took = seconds() - s->cut_at;
    printf("wait %d ended after %.1f s: %s\n", thread, took, rma_last_error());
    /* The lower bound shows that the time-out ended it, and the upper that the kernel's own did not. */
    CHECK((took > 0.5 || !silent) && took < 30);
}

/* As when a third rank reports that it cannot reach the peer. */
CASE(a_freed_window_has_no_transfer_with_a_peer_that_only_counts_as_dead, BY_NAME_ONLY)
{
    NEEDS(job.size == 2);
    enum { PIECE = 256 * KIB, BYTES = 16 * PIECE };
    board_open();
    rma_context *context;
    rma_team *team;
    OK(context_with("RMA_TIMEOUT", "60s", &context));
    OK(board_team(context, &team));
    window w = window_open_on(team, ON_MALLOC, PIECE, 0);
    memset(w.base, 1, PIECE);
    board_barrier();
    if (job.rank == 0) {
        char *results = map(BYTES);
        for (int i = 0; i < 2; i++) { /* the first fetches the key */
            OK(rma_get(AT(w, 1, 0), results, PIECE));
            OK(rma_flush(w.win, 1));
        }
        for (int64_t i = 0; i < BYTES; i += PIECE) OK(rma_get(AT(w, 1, 0), results + i, PIECE));
        inside_fail_rank(team, 1);
        LOST(1, rma_win_free(w.win));
        memset(results, 0, BYTES);
        pause_ms(300); /* for anything late to show */
        FILLED(results, 0, BYTES);
        unmap(results, BYTES);
    }
    board_barrier();
    if (job.rank == 1) {
        LOST(1, rma_wait_signal(w.win, 0, RMA_EQ, 0, NULL));
        LOST(1, rma_win_free(w.win));
    }
    OK(rma_context_destroy(context));
    free(w.base - GUARD);
}

/* Nothing lies between the report and the close that would have sent the news. */
CASE(a_peer_that_only_counts_as_dead_hears_so_before_the_close, BY_NAME_ONLY)
{
    NEEDS(job.size == 2);
    board_open();
    rma_context *context;
    rma_team *team;
    OK(context_with("RMA_TIMEOUT", "60s", &context));
    OK(board_team(context, &team));
    window w = window_open_on(team, ON_MALLOC, WORD, 0);
    board_barrier();
    if (job.rank == 0) {
        inside_fail_rank(team, 1);
    } else {
        LOST(1, rma_wait_signal(w.win, 0, RMA_NE, 0, NULL));
    }
    OK(rma_context_destroy(context));
    free(w.base - GUARD);
}

CASE(a_cut_link_ends_every_wait, BY_NAME_ONLY)
{
    NEEDS(job.size == 2 && (getenv("TWO_HOSTS_INSIDE") || getenv("ON_DEVICE_GUEST")));
    board_open();
    scene s;
    rma_context *contexts[THREADS];
    for (int i = 0; i < THREADS; i++) {
        OK(context_with("RMA_TIMEOUT", "2s", &contexts[i]));
        OK(board_team(contexts[i], &s.teams[i]));
        if (i != UNCONNECTED) s.windows[i] = window_open_on(s.teams[i], ALLOCATED, MIB, 0);
    }
    OK(rma_finalize(job.world));
    s.cut_at = seconds();
    board_barrier();
    set_link(false);
    board_barrier();

    on_threads(wait_across_the_cut, &s);
    for (int i = 0; i < THREADS; i++) {
        if (i != UNCONNECTED) LOST(job.next, rma_win_free(s.windows[i].win));
        OK(rma_context_destroy(contexts[i]));
    }
    board_barrier();
    set_link(true); /* the launcher needs it too */
    board_barrier();
    survive();
}

CASE(a_closed_window_keeps_its_contents_after_a_death, BY_NAME_ONLY)
{
    rma_context *context;
    rma_team *team;
    char *base;
    rma_win *win;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    OK(rma_win_allocate(team, 4 * MIB, NULL, &base, &win));
    memset(base, 0x5a, 4 * MIB);
    barrier();
    inside_fail_rank(team, job.next);
    FAILS(RMA_ERR_PEER, rma_lock(win, job.next, RMA_LOCK_EXCLUSIVE));
    FAILS(RMA_ERR_PEER, rma_win_close(win));
    FILLED(base, 0x5a, 4 * MIB);
    (void)rma_win_free(win);
    barrier();
    OK(rma_context_destroy(context));
}

/* The barrier is another context's, so it polls nothing of the closed one. */
CASE(ranks_that_close_together_need_no_more_of_each_other, BY_NAME_ONLY)
{
    for (int round = 0; round < 12; round++) {
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(team_like(job.world, context, &team));
        for (int i = 0; i < 2; i++) OK(rma_barrier(team));
        OK(rma_context_close(context));
        barrier();
        OK(rma_context_destroy(context));
    }
}

/* The ranks share a CPU, so that the reader cannot keep pace. */
CASE(the_news_of_more_deaths_than_a_channel_holds_has_an_end, BY_NAME_ONLY)
{
    rma_context *context;
    rma_team *team;
    cpu_set_t one = {0};
    CPU_SET(sum_over_ranks(job.rank ? 0 : (uint64_t)sched_getcpu()), &one);
    EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    inside_fail_strangers(context, 50000);
    window w = window_open_on(team, ON_MALLOC, WORD, 0);
    EQUAL(word_update(&w, job.next, 0, 1, RMA_SUM), 0);
    window_close(&w);
    OK(rma_context_destroy(context));
}

static bool time_is_up(void *end)
{
    return seconds() > *(double *)end;
}

CASE(a_peer_that_leaves_after_a_network_s_trial_is_not_dead, BY_NAME_ONLY)
{
    NEEDS(job.size == 2);
    rma_context *context;
    rma_team *team;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    if (job.rank == 0) inside_try_network(team, 1);
    barrier();
    if (job.rank == 0) OK(rma_wait_until(context, NULL, -1, time_is_up, &(double){seconds() + 0.5}));
    OK(rma_context_destroy(context));
}
