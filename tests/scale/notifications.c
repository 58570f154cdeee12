/* How many messages notifications take, on two ranks. Each would take two, or two round trips, if its signal
 * went apart. */
#include "scale.h"

static void notify(const window *w, rma_access access, uint64_t *buffer)
{
    const rma_local local = {buffer, 1, rma_layout_of(RMA_UINT64)};
    OK(rma_access_notify(w->win, access, &(rma_remote){job.next, at(w, job.next, WORD), 1, local.layout},
                         &local, &local, RMA_SUM, &(rma_notification){w->win, at(w, job.next, 0), 1, RMA_SUM},
                         NULL));
}

static void await(const window *w, int count)
{
    OK(rma_wait_signal(w->win, at(w, job.rank, 0), RMA_GE, (uint64_t)count, NULL));
}

CASE(a_notification_travels_in_the_message_of_its_data, EACH_FLAVOUR)
{
    enum { ROUNDS = 200, SPARE = 20 /* for the wire-up and the barrier */ };
    window w = window_open(2 * WORD);
    uint64_t one = 1;
    int64_t before = inside_messages(job.context);
    barrier();
    for (int round = 1; round <= ROUNDS; round++) {
        if (job.rank == 1) await(&w, round);
        notify(&w, round % 2 ? RMA_PUT : RMA_ACCUMULATE, &one);
        if (job.rank == 0) await(&w, round);
    }
    AT_MOST(inside_messages(job.context) - before, ROUNDS + SPARE);
    EQUAL(w.words[1], 2);
    window_close(&w);
}

CASE(a_stream_of_notifications_shares_messages, EACH_FLAVOUR)
{
    enum { STREAM = 10000, LEAST_PER_MESSAGE = 8 };
    uint64_t *buffers = zeroes(STREAM * WORD);
    for (rma_access access = RMA_PUT; access <= RMA_GET_ACCUMULATE; access++) {
        window w = window_open(2 * WORD);
        int64_t before = inside_messages(job.context);
        barrier();
        for (int i = 0; i < STREAM && job.rank == 0; i++) notify(&w, access, &buffers[i]);
        if (job.rank == 1) await(&w, STREAM);
        settle(&w);
        AT_MOST(inside_messages(job.context) - before, STREAM / LEAST_PER_MESSAGE);
        window_close(&w);
    }
}
