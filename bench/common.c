/* Arguments, memory and timing for all of the benchmark's programs. */
#include "common.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int bench_choice(const char *text, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(text, names[i]) == 0) return i;
    errx(2, "\"%s\" is unknown", text);
}

int64_t bench_number(const char *text, int64_t most)
{
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0 || number > most)
        errx(2, "\"%s\" is not a number from 0 to %lld", text, (long long)most);
    return number;
}

bench_flavour bench_flavour_named(const char *text)
{
    static const char *const names[] = {"allocate", "allocmem", "create", "dynamic", "dynmem"};
    return (bench_flavour)bench_choice(text, names, COUNT_OF(names));
}

double bench_sample_seconds(const char *microseconds)
{
    return 1e-6 * (double)bench_number(microseconds, 1000000);
}

void *bench_allocate(int64_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, 4096, (size_t)bytes)) errx(1, "cannot allocate %lld bytes", (long long)bytes);
    return memory;
}

double bench_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[(count - 1) / 2];
}

double bench_time_batch(bench_run *run, const void *cell, int64_t steps, double sample_seconds)
{
    double samples[SAMPLES], spent = 0;
    int count = 0;
    while (count < SAMPLES && spent < ENOUGH_SECONDS + SAMPLES * sample_seconds)
        spent += samples[count++] = run(cell, steps);
    return bench_median(samples, count) / (double)steps;
}

double bench_time(bench_run *run, const void *cell, double sample_seconds)
{
    for (int64_t steps = 1;; steps *= 2) {
        if (run(cell, steps) < sample_seconds / 2) continue;
        double seconds = bench_time_batch(run, cell, steps, sample_seconds);
        /* Otherwise an interruption made too small a batch look long enough. */
        if (seconds * (double)steps >= sample_seconds / 4) return seconds;
    }
}

void bench_print_call(const char *name, bool right, double seconds)
{
    if (right)
        printf("call %s %.1f\n", name, 1e9 * seconds);
    else
        printf("call %s wrong\n", name);
}
