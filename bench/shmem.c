/* Checks and times OpenSHMEM's operations on two PEs, by calls that versions 1.4 and 1.5 share. calls.awk
 * has the cells' titles. */
#include "common.h"

#include <err.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGS = 1 << 17, STRIDED = 1024, LAST_STRIDED = 2 * (STRIDED - 1), MARK = 7, WARM_UP_STEPS = 3 };

/* Name, and whether both PEs take part. jobs.sh reads the names from these lines. */
#define SHMEM_CELLS(X)   \
    X(put_8B, false)     \
    X(get_8B, false)     \
    X(put_static, false) \
    X(fetch_add, false)  \
    X(put_1MiB, false)   \
    X(iput, false)       \
    X(ping_pong, true)   \
    X(lock, false)       \
    X(barrier, true)     \
    X(sum, true)

#define X(name, both) CELL_##name,
typedef enum shmem_cell { SHMEM_CELLS(X) } shmem_cell;
#undef X
#define X(name, both) #name,
static const char *const names[] = {SHMEM_CELLS(X)};
#undef X
#define X(name, both) both,
static const bool takes_both[] = {SHMEM_CELLS(X)};
#undef X

static long word, lock, wrong, got, addend, sums[2], source[LONGS], *heap;
static long sync_area[2][SHMEM_REDUCE_SYNC_SIZE], work[2][SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];
static double origins_seconds;
static int me;

static void step(shmem_cell cell, long i)
{
    switch (cell) {
    case CELL_get_8B: got += shmem_long_g(heap + 1, TARGET); return;
    case CELL_fetch_add: shmem_long_atomic_fetch_add(heap, 1, TARGET); return;
    case CELL_ping_pong:
        if (me == TARGET) shmem_long_wait_until(heap, SHMEM_CMP_EQ, i);
        shmem_long_atomic_set(heap, i, 1 - me);
        if (me == ORIGIN) shmem_long_wait_until(heap, SHMEM_CMP_EQ, i);
        return;
    case CELL_lock:
        shmem_set_lock(&lock);
        shmem_long_p(heap, i, TARGET);
        shmem_clear_lock(&lock);
        return;
    case CELL_barrier: shmem_barrier_all(); return;
    case CELL_sum:
        shmem_long_sum_to_all(&sums[i % 2], &addend, 1, 0, 0, 2, work[i % 2], sync_area[i % 2]);
        return;
    case CELL_put_8B: shmem_long_p(heap, i, TARGET); break;
    case CELL_put_static: shmem_long_p(&word, i, TARGET); break;
    case CELL_put_1MiB: shmem_long_put(heap, source, LONGS, TARGET); break;
    case CELL_iput: shmem_long_iput(heap, source, 2, 1, STRIDED, TARGET); break;
    }
    shmem_quiet();
}

static bool is_right(shmem_cell cell, long steps)
{
    switch (cell) {
    case CELL_get_8B: return me == TARGET || got == MARK * steps;
    case CELL_put_static: return me == ORIGIN || word == steps;
    case CELL_put_1MiB: return me == ORIGIN || heap[LONGS - 1] == source[LONGS - 1];
    case CELL_iput: return me == ORIGIN || (heap[LAST_STRIDED] == source[STRIDED - 1] && heap[1] == MARK);
    case CELL_barrier: return true;
    case CELL_sum: return sums[steps % 2] == 1 + 2;
    default: return me == ORIGIN || heap[0] == steps;
    }
}

/* Sets the origin's `wrong` if either PE sees wrong data. */
static double run(const void *argument, int64_t steps)
{
    const shmem_cell cell = *(const shmem_cell *)argument;
    heap[0] = heap[LONGS - 1] = heap[LAST_STRIDED] = word = got = sums[0] = sums[1] = 0;
    heap[1] = MARK;
    shmem_barrier_all();
    const double start = bench_seconds(CLOCK_MONOTONIC);
    if (me == ORIGIN || takes_both[cell])
        for (long i = 1; i <= steps; i++) step(cell, i);
    const double seconds = bench_seconds(CLOCK_MONOTONIC) - start;
    shmem_barrier_all();
    if (!is_right(cell, steps)) shmem_long_atomic_set(&wrong, 1, ORIGIN);
    if (me == ORIGIN) shmem_double_p(&origins_seconds, seconds, TARGET);
    shmem_barrier_all();
    return me == ORIGIN ? seconds : origins_seconds;
}

int main(int argc, char **argv)
{
    if (argc < 4) errx(2, "is run by scripts/bench, with SAMPLE_MICROSECONDS HANG_SECONDS CELL...");
    const double sample_seconds = bench_sample_seconds(argv[1]);
    const unsigned hang_seconds = (unsigned)bench_number(argv[2], 1000);
    char library[SHMEM_MAX_NAME_LEN];
    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++) sync_area[0][i] = sync_area[1][i] = SHMEM_SYNC_VALUE;
    for (int i = 0; i < LONGS; i++) source[i] = i + 100;
    setlinebuf(stdout);
    alarm(HANG_SECONDS + hang_seconds);
    shmem_init();
    if (shmem_n_pes() != 2) errx(2, "needs 2 PEs");
    me = shmem_my_pe();
    addend = me + 1;
    heap = shmem_malloc(LONGS * sizeof *heap);
    if (!heap) errx(1, "the symmetric heap is too small");
    shmem_info_get_name(library);
    if (me == ORIGIN) printf("library OpenSHMEM of %s\n", library);
    for (int i = 3; i < argc; i++) {
        const shmem_cell cell = (shmem_cell)bench_choice(argv[i], names, COUNT_OF(names));
        alarm(hang_seconds);
        wrong = 0;
        run(&cell, WARM_UP_STEPS);
        const double seconds = bench_time(run, &cell, sample_seconds);
        if (me == ORIGIN) bench_print_call(argv[i], !wrong, seconds);
    }
    alarm(hang_seconds);
    shmem_free(heap);
    shmem_finalize();
    return 0;
}
