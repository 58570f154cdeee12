/* Times transfers and checks their data. Prints "cell OP SHAPE BYTES RESULT" for each, where the result is
 * nanoseconds for one transfer and its flush, "wrong", or "slow" for one that was not tried. */
#include "bench.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_WORDS = 16 };

#define X(name, ...) #name,
static const char *const shape_names[] = {BENCH_SHAPES(X)};
#undef X

static const struct {
    int period;
    bench_side origin, target;
} shapes[] = {
#define X(name, period, length, stride, target_length, target_stride) \
    {period, {length, stride}, {target_length, target_stride}},
    BENCH_SHAPES(X)
#undef X
};

/* The size is rounded to a whole number of the shape's periods. */
static bench_transfer parse_cell(char *text)
{
    char *op = strsep(&text, ":"), *shape = strsep(&text, ":");
    if (!text) bench_usage();
    bench_transfer cell = {.op = (bench_op)bench_choice(op, bench_op_names, OP_ACC + 1),
                           .shape = (bench_shape)bench_choice(shape, shape_names, COUNT_OF(shape_names))};
    int period = shapes[cell.shape].period;
    int64_t periods = (bench_number(text, INT_MAX) / 8 + period / 2) / period;
    cell.words = (periods ? periods : 1) * period;
    cell.origin = shapes[cell.shape].origin;
    cell.target = shapes[cell.shape].target;
    return cell;
}

static int64_t span(bench_side side, int64_t words)
{
    return side_index(side, words) + GUARD_WORDS;
}

/* What memory holds before a transfer. Sums of these stay exact. */
static double initial(int rank, int64_t index)
{
    return rank == ORIGIN ? (double)(int)(index + 1) : -0.5 - (double)(int)index;
}

static void fill(double *memory, int rank, int64_t words)
{
    for (int64_t i = 0; i < words; i++) memory[i] = initial(rank, i);
}

/* Whether the side that is written holds the data of `times` transfers, and its gaps what they held. */
static bool arrived(const bench_transfer *cell, const double *memory, int64_t times)
{
    const bool get = cell->op == OP_GET;
    const bench_side to = get ? cell->origin : cell->target, from = get ? cell->target : cell->origin;
    const int here = get ? ORIGIN : TARGET, there = get ? TARGET : ORIGIN;
    int64_t at = 0, wrong = 0;
    for (int64_t i = 0; i < cell->words; i++, at++) {
        for (int64_t next = side_index(to, i); at < next; at++) wrong += memory[at] != initial(here, at);
        double value = initial(there, side_index(from, i));
        wrong += memory[at] != (cell->op == OP_ACC ? initial(here, at) + (double)times * value : value);
    }
    for (; at < span(to, cell->words); at++) wrong += memory[at] != initial(here, at);
    return wrong == 0;
}

typedef struct repetition {
    const bench_transfer *cell;
    double *local;
    int64_t *times; /* how many have been made */
} repetition;

static double repeat(const void *argument, int64_t steps)
{
    const repetition *self = argument;
    double start = bench_seconds(CLOCK_MONOTONIC);
    api_repeat(self->cell, self->local, steps);
    *self->times += steps;
    return bench_seconds(CLOCK_MONOTONIC) - start;
}

static double time_cell(const bench_transfer *cell, double *local, double sample_seconds, int64_t *times)
{
    const repetition self = {cell, local, times};
    api_prepare(cell);
    /* The first transfer may connect or fault pages in, so it does not decide the batch. */
    const bool lengthy = repeat(&self, 1) >= ENOUGH_SECONDS / SAMPLES && cell->words >= 1024;
    const double seconds = lengthy ? bench_time_batch(repeat, &self, 1, sample_seconds)
                                   : bench_time(repeat, &self, sample_seconds);
    api_release();
    return seconds;
}

/* Returns the seconds of one transfer on the origin, and a negative number on all ranks if data is wrong. */
static double measure(const bench_job *job, const bench_transfer *cell, double *local, double sample_seconds)
{
    if (job->is_origin) fill(local, ORIGIN, span(cell->origin, cell->words));
    if (job->is_target) fill(job->window, TARGET, span(cell->target, cell->words));
    api_sum(0);
    int64_t times = 0;
    double seconds = job->is_origin ? time_cell(cell, local, sample_seconds, &times) : 0;
    times = api_sum(times);
    bool wrong = cell->op == OP_GET ? job->is_origin && !arrived(cell, local, times)
                                    : job->is_target && !arrived(cell, job->window, times);
    return api_sum(wrong) ? -1 : seconds;
}

void mode_sweep(int argc, char **argv)
{
    if (argc < 4) bench_usage();
    const bench_flavour flavour = bench_flavour_named(argv[0]);
    const double sample_seconds = bench_sample_seconds(argv[1]);
    const double patience = 1e-6 * (double)bench_number(argv[2], INT_MAX);
    const int count = argc - 3;
    bench_transfer *cells = bench_allocate(count * (int64_t)sizeof *cells);
    int64_t local_words = 0, window_words = 0;
    for (int i = 0; i < count; i++) {
        cells[i] = parse_cell(argv[3 + i]);
        int64_t here = span(cells[i].origin, cells[i].words), there = span(cells[i].target, cells[i].words);
        if (here > local_words) local_words = here;
        if (there > window_words) window_words = there;
    }

    alarm(HANG_SECONDS);
    /* Whole pages, since some MPIs put the ranks' parts side by side and mishandle an unaligned one. */
    const bench_job job = bench_start(flavour, (8 * window_words + 4095) / 4096 * 4096, false);
    double *local = bench_allocate(8 * local_words), seconds_a_word = 0;
    for (const bench_transfer *cell = cells; cell < cells + count; cell++) {
        alarm(HANG_SECONDS + (unsigned)(4 * (patience + SAMPLES * sample_seconds)));
        if (cell > cells && (cell->op != cell[-1].op || cell->shape != cell[-1].shape)) seconds_a_word = 0;
        /* Some MPIs send a message for each block, and would take minutes over the larger sizes. */
        bool slow =
            api_sum(cell->shape != SHAPE_contiguous && seconds_a_word * (double)cell->words > patience);
        double seconds = slow ? 0 : measure(&job, cell, local, sample_seconds);
        if (!job.is_origin) continue;
        char result[32];
        snprintf(result, sizeof result, "%.1f", 1e9 * seconds);
        printf("cell %s %s %lld %s\n", bench_op_names[cell->op], shape_names[cell->shape],
               8 * (long long)cell->words,
               slow          ? "slow"
               : seconds < 0 ? "wrong"
                             : result);
        /* Latency hides the rate of a small transfer. */
        if (seconds > 0 && cell->words >= 256) seconds_a_word = seconds / (double)cell->words;
    }
    free(local);
    free(cells);
}
