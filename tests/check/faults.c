/* Programs on three ranks with one fault each, and a few that only look faulty: faults NAME. A comment names
 * each line that a report must name. */
#include <rma/rma.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CELLS = 64, FLAG = 8 * (CELLS - 1) };
static rma_team *world;
static rma_win *win;
static int me;
static double *own, data[4] = {1, 2, 3, 4}, got[4];

static void buffers(void)
{
    if (me != 0) return;
    rma_put(win, 1, 0, data, 32); /* changed */
    data[2] = 9;
    rma_flush(win, 1);
    rma_get(win, 1, 0, got, 32); /* written */
    got[1] = 9;
    rma_flush(win, 1);
    rma_get(win, 1, 0, got, 32); /* filled */
    rma_put(win, 2, 0, got, 32); /* reused */
}

static void lateness(void)
{
    if (me == 0) {
        rma_get(win, 2, 0, got, 32);
        printf("before the flush: %s\n", isnan(got[3]) ? "poison" : "data");
        rma_flush_local(win, 2);
        printf("after it: %g\n", got[3]);
    }
    /* A write waits for its flush only so long, so the test takes the best of a few sites. */
    int late = 0;
#define TRY_AT(cell)                                    \
    if (me == 0) rma_put(win, 1, 8 * (cell), data, 32); \
    rma_barrier(world);                                 \
    late |= own[cell] == 0;                             \
    rma_barrier(world);                                 \
    rma_fence(win)
    TRY_AT(0);
    TRY_AT(4);
    TRY_AT(8);
    if (me == 1) printf("the put is %s, and then %g\n", late ? "late" : "early", own[11]);
}

static void unflushed(void)
{
    for (int round = 0; round < 50; round++) {
        if (me == 0) rma_put(win, round % 3, 16, data, 32); /* unflushed */
        if (me == 0 && round == 0) usleep(300000);
        rma_barrier(world);
        if (me == 1) rma_get(win, round % 3, 40, got, 32); /* early */
        rma_fence(win);
    }
}

static void stores(void)
{
    rma_barrier(world); /* previous */
    if (me == 1) own[1] = 7;
    if (me == 0) rma_get(win, 1, 0, got, 32); /* reads */
    rma_fence(win);                           /* next */
    /* The sleeps put the store before the first put, and after the second. */
    if (me == 0) usleep(100000), rma_put(win, 1, 64, data, 32); /* overwrites */
    if (me == 1) own[9] = 7;
    rma_fence(win);
    if (me == 0) rma_put(win, 1, 128, data, 32), rma_flush(win, 1); /* overwritten */
    while (me == 1 && ((volatile double *)own)[19] != 4) usleep(1000);
    if (me == 1) own[17] = 7;
    rma_fence(win);
}

static void objects(void)
{
    rma_layout *twice;
    rma_request *request;
    rma_win *other;
    rma_layout_vector(2, 2, 8, rma_layout_of(RMA_DOUBLE), &twice);
    rma_local source = {data, 4, rma_layout_of(RMA_DOUBLE)};
    if (me == 0) rma_put_layout(win, &(rma_remote){1, 0, 1, twice}, &source, NULL); /* twice */
    if (me == 0) rma_rget(win, 2, 0, got, 8, &request);                             /* forgotten */
    rma_layout_free(twice);

    char *heap = malloc(64),
         *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rma_win_create(world, heap, 64, NULL, &other);
    if (me == 0) free(heap); /* freed */
    rma_win_free(other);
    if (me != 0) free(heap);
    rma_win_create_dynamic(world, NULL, &other);
    rma_win_attach(other, pages + 4096, 4096);
    munmap(pages, 4096);
    if (me == 0) munmap(pages + 4096, 4096); /* unmapped */
    rma_win_free(other);
    if (me == 0) puts(rma_status_string(rma_flush(other, 1))); /* stale */
}

static bool is_set(void *word)
{
    return *(volatile int64_t *)word != 0;
}

/* Data goes round by each way of handing it over, and every rank also stores to it. */
static void handovers(void)
{
    int next = (me + 1) % 3;
    for (uint64_t round = 1; round <= 20; round++) {
        if (me != 0 || round > 1) rma_wait_signal(win, FLAG, RMA_EQ, me ? round : round - 1, NULL);
        own[0]++;
        rma_put_notify(win, next, 0, own, 32, win, FLAG, round, RMA_REPLACE);
        rma_flush_local(win, next);
    }
    rma_fence(win);
    if (me == 0) printf("%g\n", own[0]);
    rma_fence(win);

    /* Flags by puts that are never flushed, which their reader resets. */
    for (int round = 0; round < 20; round++) {
        if (me != 0 || round > 0) rma_wait_until(rma_team_context(world), NULL, -1, is_set, &own[8]);
        own[8] = 0;
        own[1]++;
        rma_put(win, next, 0, own, 32);
        rma_order(rma_team_context(world));
        rma_put(win, next, 64, data, 8);
        rma_flush_local(win, next);
    }
    rma_fence(win);

    rma_mutex mutex = {win, 0, 128, 132};
    for (int round = 0; round < 20; round++) {
        rma_mutex_lock(&mutex);
        rma_get(win, 2, 256, got, 32);
        rma_flush(win, 2);
        got[0]++;
        rma_put(win, 2, 256, got, 32);
        rma_flush(win, 2);
        rma_mutex_unlock(&mutex);
    }
    rma_fence(win);
    if (me == 2) printf("%g\n", own[32]);
}

static void slow_signal(void)
{
    if (me == 1) rma_wait_signal(win, FLAG, RMA_GE, 5, NULL);
    if (me != 0) return;
    rma_put_notify(win, 1, 0, NULL, 0, win, FLAG, 2, RMA_SUM);
    sleep(3);
    rma_put_notify(win, 1, 0, NULL, 0, win, FLAG, 3, RMA_SUM);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* No two of its accesses have the same bytes, so each would stay if it were not known to be ordered. */
static void long_run(void)
{
    enum { ROUNDS = 300, PUTS = 1000, FIRST = 1 << 18 };
    rma_win *large;
    char *part;
    long before = 0;
    rma_win_allocate(world, FIRST + 16 * PUTS + ROUNDS, NULL, &part, &large);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; me == 0 && i < PUTS; i++) rma_put(large, 1, FIRST + 16 * i + round, data, 16);
        rma_fence(large);
        if (round == ROUNDS / 5) before = peak_kib();
    }
    if (peak_kib() - before > 30000) printf("rank %d has grown by %ld KiB\n", me, peak_kib() - before);
    rma_win_free(large);
}

int main(int argc, char **argv)
{
#define PROGRAM(name) \
    {                 \
#name, name   \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {PROGRAM(buffers), PROGRAM(lateness),  PROGRAM(unflushed),   PROGRAM(stores),
                    PROGRAM(objects), PROGRAM(handovers), PROGRAM(slow_signal), PROGRAM(long_run)};
    if (argc != 2 || rma_init(&world) != RMA_OK ||
        rma_win_allocate(world, 8 * CELLS, NULL, &own, &win) != RMA_OK)
        return fprintf(stderr, "%s\n", rma_last_error()), 1;
    me = rma_team_rank(world);
    rma_win_set_name(win, "cells");
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (strcmp(argv[1], programs[i].name) == 0) programs[i].run();
    return rma_win_free(win) != RMA_OK || rma_finalize(world) != RMA_OK;
}
