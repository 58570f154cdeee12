/* Times an empty remote call with its reply beside a fetch-and-add that goes by message, in alternating
 * trials. It prints the lines that probes.c does. */
#include "common.h"

#include <err.h>
#include <rma/rma.h>
#include <stdio.h>
#include <unistd.h>

#define MUST(call) ((call) == RMA_OK ? (void)0 : errx(1, "%s: %s", #call, rma_last_error()))

enum { TRIALS = 9 };

static rma_win *win;
static int64_t counter, issued;

static rma_status count(rma_invocation *call)
{
    ++*(int64_t *)call->base;
    return RMA_OK;
}

static double run(const void *calls, int64_t steps)
{
    const double start = bench_seconds(CLOCK_MONOTONIC);
    for (int64_t i = 0, old; i < steps; i++, issued++) {
        MUST(calls ? rma_call(win, TARGET, 0, NULL, 0, &(rma_reply){0}, NULL)
                   : rma_fetch_op(win, TARGET, 0, &(int64_t){1}, &old, RMA_INT64, RMA_SUM));
        MUST(rma_flush_local(win, TARGET));
    }
    return bench_seconds(CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv)
{
    rma_team *world;
    double times[2][TRIALS];
    if (argc != 3) errx(2, "is run by scripts/bench, with PLACE SAMPLE_MICROSECONDS");
    alarm(HANG_SECONDS);
    MUST(rma_init(&world));
    MUST(rma_win_create(world, &counter, sizeof counter, NULL, &win));
    MUST(rma_win_set_handler(win, 0, count, NULL));
    MUST(rma_barrier(world));
    const bool is_origin = rma_team_rank(world) == ORIGIN;
    for (int i = 0; i < 2 * TRIALS && is_origin; i++)
        times[i % 2][i / 2] = bench_time(run, i % 2 ? &win : NULL, bench_sample_seconds(argv[2]));
    MUST(rma_win_free(win));
    MUST(rma_broadcast(world, &issued, sizeof issued, ORIGIN));
    if (!is_origin && counter != issued) errx(1, "the counter is wrong");
    for (int i = 0; i < 2 && is_origin; i++)
        printf("probe remote_%s_%s %.1f\n", argv[1], i ? "call" : "fetch_add",
               1e9 * bench_median(times[i], TRIALS));
    MUST(rma_finalize(world));
    return 0;
}
