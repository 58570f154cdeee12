/* A thread is held up inside an update, as by a page fault or the scheduler, while others wait for it. */
#include "support.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* The pauses only make the waits overlap; any order of events must give the same totals. */
enum { HOLD_MS = 150, REQUEST_MS = 40 };

static const int64_t last_words = MIB - 2 * WORD;
static uint64_t *slow_ones;
static atomic_bool held;

static void hold_up(int number)
{
    (void)number;
    held = true;
    pause_ms(HOLD_MS);
    mprotect(slow_ones, WORD, PROT_READ); // NOLINT(bugprone-signal-handler)
}

/* The second thread holds the accumulate lock of the first word while it waits for that of the last. */
static void update_own_part(int thread, void *argument)
{
    const window *w = argument;
    if (thread == 0) OK(rma_accumulate(AT(*w, 0, last_words), slow_ones, 2, RMA_UINT64, RMA_SUM));
    if (thread != 1) return;
    rma_layout *ends;
    OK(rma_layout_vector(2, 1, last_words, rma_layout_of(RMA_UINT64), &ends));
    while (!held) pause_ms(1);
    OK(rma_accumulate_layout(w->win, &(rma_remote){0, 0, 1, ends},
                             &(rma_local){(uint64_t[]){10, 10}, 2, rma_layout_of(RMA_UINT64)}, RMA_SUM,
                             NULL));
    rma_layout_free(ends);
}

CASE(an_update_that_waits_does_not_deadlock_with_one_that_is_served, BY_NAME_ONLY)
{
    NEEDS(job.size == 2);
    window w = window_open_on(job.world, ON_MALLOC, MIB, 0);
    slow_ones = map(MIB);
    slow_ones[0] = slow_ones[1] = 1;
    EQUAL(mprotect(slow_ones, WORD, PROT_NONE), 0);
    struct sigaction before;
    EQUAL(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold_up}, &before), 0);
    barrier();
    if (job.rank == 0) {
        on_threads(update_own_part, &w);
    } else {
        pause_ms(REQUEST_MS);
        OK(rma_accumulate(AT(w, 0, 0), (uint64_t[]){100, 100}, 2, RMA_UINT64, RMA_SUM));
    }
    settle(&w);
    EQUAL(sigaction(SIGSEGV, &before, NULL), 0);
    if (job.rank == 0) {
        SAME(w.base, ((uint64_t[]){110, 100}), 2 * WORD);
        SAME(w.base + last_words, ((uint64_t[]){11, 1}), 2 * WORD);
    }
    unmap(slow_ones, MIB);
    window_close(&w);
}
