/* The benchmark program's command line and helpers. scripts/bench runs it. */
#include "bench.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const bench_op_names[] = {"put", "get", "acc", "fetch_add"};

void bench_usage(void)
{
    errx(2, "is run by scripts/bench, with one of\n"
            "  sweep FLAVOUR SAMPLE_MICROSECONDS PATIENCE_MICROSECONDS OP:SHAPE:BYTES...\n"
            "  threads SAMPLE_MICROSECONDS CPU CPU\n"
            "  idle SAMPLE_MICROSECONDS\n"
            "  calls");
}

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

bench_job bench_start(bench_flavour flavour, int64_t bytes, bool threads)
{
    bench_job job;
    api_start(&job, flavour, bytes, threads);
    if (job.is_origin) printf("library %s\n", job.library);
    return job;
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

int main(int argc, char **argv)
{
    static const char *const names[] = {"sweep", "threads", "idle", "calls"};
    static void (*const modes[])(int, char **) = {mode_sweep, mode_threads, mode_idle, mode_calls};
    if (argc < 2 || argv[1][0] == '-') bench_usage();
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    modes[bench_choice(argv[1], names, COUNT_OF(names))](argc - 2, argv + 2);
    api_stop();
    return 0;
}
