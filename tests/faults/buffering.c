/* When buffered work leaves. The progress thread would send it in the end, so these look at the channel. */
#include "inside.h"
#include "support.h"

static bool is_true(void *unused)
{
    (void)unused;
    return true;
}

/* Each is satisfied already, and none concerns the window that has buffered work. */
static rma_status wait_in_way(int way, const window *idle)
{
    switch (way) {
    case 0: return rma_flush(idle->win, job.next);
    case 1: return rma_flush_all(idle->win);
    case 2: return rma_wait_signal(idle->win, 0, RMA_EQ, 0, NULL);
    case 3: return rma_wait_until(job.context, NULL, -1, is_true, NULL);
    case 4: return rma_lock(idle->win, job.rank, RMA_LOCK_SHARED);
    case 5: return rma_unlock(idle->win, job.rank);
    case 6: return rma_lock_all(idle->win);
    case 7: return rma_unlock_all(idle->win);
    case 8: return rma_post(idle->win, NULL, 0, 0);
    case 9: return rma_start(idle->win, NULL, 0, 0);
    case 10: return rma_complete(idle->win);
    case 11: return rma_post_wait(idle->win);
    default: rma_push(job.context); return RMA_OK;
    }
}

CASE(buffered_work_leaves_at_every_wait, ONCE)
{
    enum { WAYS = 13, LAPS = 20 };
    NEEDS(job.size == 2);
    window busy = window_open_on(job.world, ON_MALLOC, WORD, 0),
           idle = window_open_on(job.world, ALLOCATED, WORD, 0);
    board_open();
    int buffered = 0;
    for (int step = 0; job.rank == 0 && step < WAYS * LAPS; step++) {
        note("way %d", step % WAYS);
        OK(rma_flush_all(busy.win));
        for (int i = 0; i < 2; i++) OK(rma_put(AT(busy, 1, 0), &(uint64_t){1}, WORD));
        buffered += inside_is_buffering(job.world, 1);
        OK(wait_in_way(step % WAYS, &idle));
        CHECK(!inside_is_buffering(job.world, 1));
    }
    CHECK(job.rank || buffered > 0);
    board_barrier();
    window_close(&idle);
    window_close(&busy);
}
