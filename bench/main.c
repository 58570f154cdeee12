/* The benchmark program's command line. scripts/bench runs it. */
#include "bench.h"

#include <err.h>
#include <stdio.h>

const char *const bench_op_names[] = {"put", "get", "acc", "acc_array", "fetch_add"};

void bench_usage(void)
{
    errx(2, "is run by scripts/bench, with one of\n"
            "  sweep FLAVOUR SAMPLE_MICROSECONDS PATIENCE_MICROSECONDS OP:SHAPE:BYTES...\n"
            "  threads SAMPLE_MICROSECONDS CPU CPU\n"
            "  idle SAMPLE_MICROSECONDS\n"
            "  calls");
}

bench_job bench_start(bench_flavour flavour, int64_t bytes, bool threads)
{
    bench_job job;
    api_start(&job, flavour, bytes, threads);
    if (job.is_origin) printf("library %s\n", job.library);
    return job;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"sweep", "threads", "idle", "calls"};
    static void (*const modes[])(int, char **) = {mode_sweep, mode_threads, mode_idle, mode_calls};
    if (argc < 2 || argv[1][0] == '-') bench_usage();
    setlinebuf(stdout);
    modes[bench_choice(argv[1], names, COUNT_OF(names))](argc - 2, argv + 2);
    api_stop();
    return 0;
}
