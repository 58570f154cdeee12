/* A peer is killed: every wait that needs it ends with RMA_ERR_PEER, and the others can go on. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>

static bool never(void *argument)
{
    (void)argument;
    return false;
}

typedef struct scene {
    window locked, exposed, plain, mapped;
    rma_team *team;
    int victim;
} scene;

/* Each thread is in another kind of wait when the victim dies. */
static void wait_for_the_victim(int thread, void *argument)
{
    const scene *s = argument;
    if (thread == 0) FAILS(RMA_ERR_PEER, rma_barrier(s->team));
    if (thread == 1) FAILS(RMA_ERR_PEER, rma_start(s->exposed.win, &s->victim, 1, 0));
    if (thread == 2) {
        uint64_t word;
        rma_status status = rma_lock(s->locked.win, 0, RMA_LOCK_EXCLUSIVE);
        if (status == RMA_OK) {
            status = rma_get(AT(s->locked, 0, 0), &word, WORD);
            rma_status unlocked = rma_unlock(s->locked.win, 0);
            status = status ? status : unlocked;
        }
        /* Whether the dead holder's lock is broken or passes on, the wait must end. */
        CHECK(status == RMA_ERR_PEER || status == RMA_OK);
    }
}

#define PEER_LOST(call, finish)                          \
    do {                                                 \
        rma_status issued = (call);                      \
        FAILS(RMA_ERR_PEER, issued ? issued : (finish)); \
    } while (0)

/* The script `killed-peer` counts the survivors' last lines, since the job as a whole has failed. */
CASE(waits_on_a_killed_peer_end_with_an_error, BY_NAME_ONLY)
{
    NEEDS(job.size > 1);
    const int64_t bytes = 5 * MIB;
    scene s = {window_open(WORD), window_open(WORD), window_open_on(job.world, ON_MALLOC, bytes, 0),
               window_open(WORD), .victim = job.size - 1};
    rma_team *survivors;
    OK(rma_team_split(job.world, 0, 0, &s.team));
    OK(rma_team_split(job.world, job.rank == s.victim, 0, &survivors));
    window theirs = window_open_on(survivors, ON_MALLOC, WORD, 0);
    word_put(&s.plain, s.victim, job.rank, 1);
    if (job.rank == s.victim) {
        OK(rma_lock(s.locked.win, 0, RMA_LOCK_EXCLUSIVE));
        word_put(&s.locked, 0, 0, 1);
    }
    barrier();
    if (job.rank == s.victim) {
        pause_ms(100);
        raise(SIGKILL);
    }
    on_threads(wait_for_the_victim, &s);

    rma_win *win = s.plain.win;
    char *data = zeroes(bytes);
    rma_request *request;
    FAILS(RMA_ERR_PEER, rma_wait_until(job.context, never, NULL));
    FAILS(RMA_ERR_PEER, rma_wait_signal(s.mapped.win, 0, RMA_NE, 0, NULL));
    PEER_LOST(rma_put(win, s.victim, 0, data, WORD), rma_flush(win, s.victim));
    PEER_LOST(rma_put(win, s.victim, 0, data, bytes), rma_flush_all(win));
    PEER_LOST(rma_get(win, s.victim, 0, data, bytes), rma_flush_local(win, s.victim));
    PEER_LOST(rma_rfetch_op(win, s.victim, 0, data, data, RMA_INT, RMA_SUM, &request),
              rma_request_wait(&request));
    FAILS(RMA_ERR_PEER, rma_fence(s.mapped.win));
    FAILS(RMA_ERR_PEER, rma_win_free(win));
    free(s.plain.base - GUARD);

    word_update(&theirs, 0, 0, 1, RMA_SUM);
    settle(&theirs);
    EQUAL(word_get(&theirs, 0, 0), job.size - 1);
    window_close(&theirs);
    FAILS(RMA_ERR_PEER, rma_finalize(job.world));
    printf("rank %d survived\n", job.rank);
    exit(EXIT_SUCCESS);
}
