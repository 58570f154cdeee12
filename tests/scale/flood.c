/* An origin that never flushes, and a target that does not run: flow control bounds what piles up. */
#include "scale.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SLOTS = 16, STALL_MS = 100 };

typedef struct flood {
    pid_t target;
    _Atomic int64_t puts;
} flood;

static bool is_stopped(pid_t process)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE *file = fopen(text, "re");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return strrchr(text, ')')[2] == 'T';
}

/* The target goes on only once the origin has come to a halt or is done. A busy machine may make that
 * seem so too early, which weakens the case but does not fail it. */
static void *continue_target(void *argument)
{
    flood *state = argument;
    for (int64_t seen = 0; !seen || seen != state->puts; pause_ms(STALL_MS)) seen = state->puts;
    CHECK(is_stopped(state->target));
    figure("puts_while_stopped", (double)state->puts);
    EQUAL(kill(state->target, SIGCONT), 0);
    return NULL;
}

static void forget_peak_memory(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "we");
    CHECK(file && fputs("5", file) >= 0 && fclose(file) == 0);
}

static void flood_rank_1(int64_t puts, int64_t bytes)
{
    window w = window_open(SLOTS * bytes);
    char *source = pattern(0, SLOTS * bytes);
    flood state = {(pid_t)sum_over_ranks(job.rank == 1 ? (uint64_t)getpid() : 0), 0};
    if (job.rank == 0) {
        /* A route is set up by its first use, which needs the target. */
        OK(rma_put(AT(w, 1, 0), zeroes(bytes), bytes));
        OK(rma_flush(w.win, 1));
        EQUAL(kill(state.target, SIGSTOP), 0);
        while (!is_stopped(state.target)) pause_ms(1);
        pthread_t waker;
        EQUAL(pthread_create(&waker, NULL, continue_target, &state), 0);
        forget_peak_memory();
        int64_t before = status_bytes("VmRSS:");
        for (int64_t i = 0; i < puts; i++) {
            OK(rma_put(AT(w, 1, i % SLOTS * bytes), source + i % SLOTS * bytes, bytes));
            atomic_store_explicit(&state.puts, i + 1, memory_order_relaxed);
        }
        OK(rma_flush(w.win, 1));
        EQUAL(pthread_join(waker, NULL), 0);
        int64_t growth = status_bytes("VmHWM:") - before;
        figure("growth_mib", (double)growth / (double)MIB);
        if (MEASURES_MEMORY) AT_MOST(growth, 64 * MIB);
    }
    barrier();
    if (job.rank == 1) SAME(w.base, source, SLOTS * bytes);
    window_close(&w);
}

CASE(ten_million_puts_to_a_stopped_target_take_bounded_memory, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    flood_rank_1(job.quick ? 100000 : 10000000, WORD);
}

/* These are large enough for cross-memory attach and RDMA, and are 160 MiB in all. */
CASE(large_puts_to_a_stopped_target_take_bounded_memory, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    flood_rank_1(rounds(20000), 8 * KIB);
}
