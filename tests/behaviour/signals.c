/* Notification by any operation, and waits for several signals. */
#include "harness.h"

#include <string.h>

/* The target learns of each operation only by its signal, and then at once checks and overwrites the data. */
CASE(any_operation_is_over_at_its_target_when_its_signal_shows, EACH_FLAVOUR)
{
    enum { DONE, READY };
    window w = window_open(200 * KIB),
           flags = window_open_on(job.world, job.flavour % 2 ? ALLOCATED : ON_MALLOC, 2 * WORD, 0);
    rma_layout *every_other;
    OK(rma_layout_resized(rma_layout_of(RMA_UINT64), 0, 2 * WORD, &every_other));
    uint64_t state = seeded(0);
    for (uint64_t round = 1; round <= 12 + (uint64_t)rounds(40); round++) {
        rma_access access = (rma_access)(round % 4);
        int64_t count = 1 + draw_below(&state, round % 3 ? 4 : w.bytes / WORD / 2),
                step = 1 + draw_below(&state, 2);
        const uint64_t *old = pattern((int64_t)round, w.bytes),
                       *source = pattern(-(int64_t)round, count * WORD);
        uint64_t *result = zeroes(count * WORD);
        rma_request *request;
        note("round %d with %d words", (int)round, (int)count);
        memcpy(w.base, old, (size_t)w.bytes);
        OK(rma_put_notify(AT(w, job.previous, 0), NULL, 0, flags.win, READY * WORD, round, RMA_REPLACE));
        OK(rma_wait_signal(flags.win, READY * WORD, RMA_EQ, round, NULL));
        OK(rma_access_notify(w.win, access,
                             &(rma_remote){job.next, at(&w, job.next, 0), count,
                                           step == 2 ? every_other : rma_layout_of(RMA_UINT64)},
                             &(rma_local){source, count, rma_layout_of(RMA_UINT64)},
                             &(rma_local){result, count, rma_layout_of(RMA_UINT64)}, RMA_BXOR,
                             &(rma_notification){flags.win, DONE * WORD, 1, RMA_SUM}, &request));
        OK(rma_wait_signal(flags.win, DONE * WORD, RMA_EQ, round, NULL));
        for (int64_t i = count - 1; i >= 0; i--) {
            EQUAL(w.words[i * step], access == RMA_PUT   ? source[i]
                                     : access == RMA_GET ? old[i * step]
                                                         : old[i * step] ^ source[i]);
            w.words[i * step] = 0;
        }
        OK(rma_request_wait(&request));
        for (int64_t i = 0; i < count; i++)
            EQUAL(result[i], access == RMA_GET || access == RMA_GET_ACCUMULATE ? old[i * step] : 0);
    }
    rma_layout_free(every_other);
    window_close(&flags);
    window_close(&w);
}

CASE(a_wait_ends_with_the_first_signal_that_holds_or_at_its_deadline, EACH_FLAVOUR)
{
    window w = window_open(WORD), other = window_open_on(job.world, ALLOCATED, WORD, 0);
    rma_signal signals[] = {{other.win, 0, RMA_NE, 0}, {w.win, at(&w, job.rank, 0), RMA_GE, 7}};
    uint64_t seen = 0;
    int index;
    OK(rma_wait_signals(signals, 2, 0, &index, &seen));
    EQUAL(index, -1);
    double start = seconds();
    OK(rma_wait_signals(signals, 2, 5000000, &index, &seen));
    CHECK(index == -1 && seen == 0 && seconds() - start >= 0.005);
    FAILS(RMA_ERR_COUNT, rma_wait_signals(signals, 0, 0, &index, NULL));
    barrier();
    OK(rma_put_notify(AT(w, job.next, 0), NULL, 0, w.win, at(&w, job.next, 0), 9, RMA_SUM));
    OK(rma_wait_signals(signals, 2, RMA_FOREVER, &index, &seen));
    CHECK(index == 1 && seen == 9);
    barrier();
    OK(rma_put_notify(AT(w, job.next, 0), NULL, 0, other.win, 0, 3, RMA_SUM));
    do OK(rma_wait_signals(signals, 2, 0, &index, &seen));
    while (index != 0);
    EQUAL(seen, 3);
    window_close(&other);
    window_close(&w);
}
