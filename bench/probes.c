/* Three measurements beside the sweep: threads, an idle window, and calls for callgrind to count.
 * Prints "probe NAME VALUE" for each figure, and "counted DUMP CALLS NAME" for each of callgrind's. */
#include "bench.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TRIALS = 9, WINDOW_BYTES = 1 << 16, APART_WORDS = 1024 + 16 };

/* Ends the job unless the target's integer `index` shows the origin's `calls`. */
static void check_word(const bench_job *job, bench_op op, int64_t index, int64_t calls)
{
    int64_t found;
    calls = api_sum(calls);
    memcpy(&found, job->window + index, sizeof found);
    if (job->is_target && found != (op == OP_PUT ? 1 : calls))
        errx(1, "%lld calls of %s left %lld", (long long)calls, bench_op_names[op], (long long)found);
}

static void clear_window(const bench_job *job)
{
    memset(job->window, 0, WINDOW_BYTES);
    api_sum(0);
}

typedef struct sender {
    pthread_t thread;
    pthread_barrier_t *gate;
    size_t cpu;
    bench_op op;
    int stream;
    double seconds, began, ended;
    int64_t index, calls;
} sender;

static void *send_for_a_while(void *argument)
{
    sender *self = argument;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(self->cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus)) err(1, "cannot run on CPU %zu", self->cpu);
    pthread_barrier_wait(self->gate);
    int64_t calls = 0;
    double began = bench_seconds(CLOCK_MONOTONIC), now;
    do {
        for (int i = 0; i < 64; i++, calls += BURST) api_burst(self->op, self->index, self->stream);
    } while ((now = bench_seconds(CLOCK_MONOTONIC)) < began + self->seconds);
    self->began = began;
    self->ended = now;
    self->calls = calls;
    return NULL;
}

/* Calls a second, from the first thread's start to the last one's end. */
static double message_rate(const bench_job *job, sender *senders, int threads)
{
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, (unsigned)threads);
    clear_window(job);
    /* The target leaves its core to the second thread. */
    if (!job->is_origin) usleep((useconds_t)(1.2e6 * senders->seconds));
    for (int i = 0; i < threads && job->is_origin; i++) {
        senders[i].gate = &gate;
        if (pthread_create(&senders[i].thread, NULL, send_for_a_while, &senders[i]))
            errx(1, "cannot start a thread");
    }
    for (int i = 0; i < threads && job->is_origin; i++) pthread_join(senders[i].thread, NULL);
    pthread_barrier_destroy(&gate);

    double began = senders->began, ended = senders->ended, calls = 0;
    for (const sender *each = senders; each < senders + threads; each++) {
        check_word(job, each->op, each->index, each->calls);
        if (each->began < began) began = each->began;
        if (each->ended > ended) ended = each->ended;
        calls += (double)each->calls;
    }
    return job->is_origin ? calls / (ended - began) : 0;
}

/* Each thread has its own stream, and its own words of one window. */
void mode_threads(int argc, char **argv)
{
    static const bench_op ops[] = {OP_PUT, OP_ACC, OP_ACC_ARRAY, OP_FETCH_ADD};
    if (argc != 3) bench_usage();
    sender senders[2];
    for (int i = 0; i < 2; i++)
        senders[i] = (sender){.seconds = 1e-5 * (double)bench_number(argv[0], 1000000),
                              .cpu = (size_t)bench_number(argv[1 + i], CPU_SETSIZE - 1),
                              .stream = i,
                              .index = i * APART_WORDS};
    const bench_job job = bench_start(ALLOCATE, WINDOW_BYTES, true);
    for (int i = 0; i < COUNT_OF(ops); i++) {
        double rates[2][TRIALS];
        senders[0].op = senders[1].op = ops[i];
        for (int trial = 0; trial < TRIALS; trial++)
            for (int n = 0; n < 2; n++) rates[n][trial] = message_rate(&job, senders, n + 1);
        for (int n = 0; n < 2 && job.is_origin; n++)
            printf("probe %s_%d %.1f\n", bench_op_names[ops[i]], n + 1,
                   1e-6 * bench_median(rates[n], TRIALS));
    }
}

static double other_threads_seconds(void)
{
    return bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - bench_seconds(CLOCK_THREAD_CPUTIME_ID);
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

/* Both ranks keep their cores busy beside a window that has been used. The loss is read from the CPU
 * clocks, since two timings of one computation differ by far more than it. */
void mode_idle(int argc, char **argv)
{
    if (argc != 1) bench_usage();
    const double seconds = 5e-4 * (double)bench_number(argv[0], 1000000);
    const bench_job job = bench_start(CREATE, WINDOW_BYTES, false);
    clear_window(&job);
    if (job.is_origin) api_burst(OP_ACC, 0, 0);
    check_word(&job, OP_ACC, 0, job.is_origin ? BURST : 0);

    const long slept = sleeps();
    const double before = other_threads_seconds(), began = bench_seconds(CLOCK_MONOTONIC);
    const double ran = bench_seconds(CLOCK_THREAD_CPUTIME_ID);
    while (bench_seconds(CLOCK_MONOTONIC) < began + seconds) continue;
    const double running = bench_seconds(CLOCK_THREAD_CPUTIME_ID) - ran;
    const double elapsed = bench_seconds(CLOCK_MONOTONIC) - began, taken = other_threads_seconds() - before;
    if (job.is_target)
        printf("probe idle_cpu %.3f\nprobe idle_wakes %.1f\nprobe idle_lost %.3f\n",
               taken > 0 ? 100 * taken / elapsed : 0, (double)(sleeps() - slept) / elapsed,
               running < elapsed ? 100 * (1 - running / elapsed) : 0);
    api_sum(0);
}

/* Some bursts of puts, then of fetch-and-adds. The last of each is counted; the others pay for what is done
 * once. */
void mode_calls(int argc, char **argv)
{
    enum { BURSTS = 4 };
    static const bench_op ops[] = {OP_PUT, OP_FETCH_ADD};
    (void)argv;
    if (argc) bench_usage();
    const bench_job job = bench_start(ALLOCATE, WINDOW_BYTES, false);
    clear_window(&job);
    for (int i = 0; i < COUNT_OF(ops); i++) {
        for (int n = 0; n < BURSTS && job.is_origin; n++) api_burst(ops[i], i, 0);
        check_word(&job, ops[i], i, job.is_origin ? BURSTS * BURST : 0);
        if (job.is_origin)
            printf("counted %d %d instructions_%s\n", BURSTS * (i + 1), BURST, bench_op_names[ops[i]]);
    }
}
