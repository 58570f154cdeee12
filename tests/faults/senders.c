/* One peer of a node that is dead or stopped holds up no traffic between the others. */
#include "support.h"

#include <linux/capability.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct scene {
    window w;
    pid_t stopped;
    atomic_bool began, answered;
} scene;

enum { STRANGER = 3 }; /* no partner of rank 0 in the collective calls of 8 ranks */

static void contact_or_go_on(int thread, void *argument)
{
    scene *s = argument;
    if (thread == 0) {
        s->began = true;
        word_update(&s->w, STRANGER, 0, 1, RMA_SUM);
        s->answered = true;
    } else if (thread == 1) {
        while (!s->began) pause_ms(1);
        for (int i = 0; i < 50; i++, pause_ms(1)) EQUAL(word_update(&s->w, 5, 0, 1, RMA_SUM), i);
        CHECK(!s->answered);
        EQUAL(kill(s->stopped, SIGCONT), 0);
    }
}

/* Rank 0 may not look into the other processes, so it must ask the stopped one for its memory. */
CASE(a_first_contact_blocks_no_other_thread, BY_NAME_ONLY)
{
    NEEDS(job.size == 8);
    board_open();
    EQUAL(prctl(PR_SET_DUMPABLE, job.rank == 0), 0);
    give_up_capability(CAP_SYS_PTRACE);
    pid_t stopped = (pid_t)sum_over_ranks(job.rank == STRANGER ? (uint64_t)getpid() : 0);
    for (flavour kind = ALLOCATED; kind <= ON_MALLOC; kind += ON_MALLOC) {
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(board_team(context, &team));
        scene s = {.w = window_open_on(team, kind, WORD, 0), .stopped = stopped};
        board_barrier();
        if (job.rank == STRANGER) raise(SIGSTOP);
        if (job.rank == 0) await_stop(stopped), on_threads(contact_or_go_on, &s);
        board_barrier();
        EQUAL(s.w.words[0], job.rank == STRANGER ? 1 : job.rank == 5 ? 50 : 0);
        window_close(&s.w);
        board_barrier();
        OK(rma_context_destroy(context));
    }
    EQUAL(prctl(PR_SET_DUMPABLE, 1), 0); /* for the leak checker */
}

/* The limit leaves an inbox two rings, so the victim dies with the turn at a ring that others need. */
CASE(a_sender_that_is_killed_in_a_message_blocks_nobody, BY_NAME_ONLY)
{
    enum { VICTIM = 1 };
    rma_context *context;
    rma_team *all, *survivors;
    struct rlimit usual;
    board_open();
    EQUAL(getrlimit(RLIMIT_FSIZE, &usual), 0);
    EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB / 2, usual.rlim_max}), 0);
    OK(rma_context_create(NULL, &context));
    EQUAL(setrlimit(RLIMIT_FSIZE, &usual), 0);
    OK(board_team(context, &all));
    OK(rma_team_split(all, job.rank == VICTIM ? RMA_NO_COLOUR : 0, 0, &survivors));
    window doomed = window_open_on(all, ON_MALLOC, MIB, 0);
    word_put(&doomed, 0, job.rank, 1);
    window w = survivors ? window_open_on(survivors, ON_MALLOC, WORD, 0) : doomed;
    board_barrier();
    if (job.rank == VICTIM) OK(accumulate_with_signal(&doomed, 0, SIGKILL));

    LOST(VICTIM, rma_wait_signal(doomed.win, MIB - WORD, RMA_NE, 0, NULL));
    for (int i = 0; i < 100; i++) word_update(&w, 0, 0, 1, RMA_SUM);
    OK(rma_barrier(survivors));
    EQUAL(word_get(&w, 0, 0), 100 * (job.size - 1));
    window_close(&w);
    OK(rma_barrier(survivors));
    OK(rma_context_destroy(context));
    free(doomed.base - GUARD);
    LOST(VICTIM, rma_finalize(job.world));
    survive();
}
