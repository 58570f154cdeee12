/* The floor of the table of calls: the same memory work by plain loops in one process, with a memory fence
 * for a flush. Prints "none" for a cell that is more than memory work. */
#include "calls.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static double *window, *buffer;
static int offsets[WINDOW_WORDS];

static __attribute__((noinline)) void step(const call_cell *cell, double *restrict memory,
                                           double *restrict local)
{
    const int words = cell->words, row = cell->shape == CONTIGUOUS ? words : call_patch_side(cell);
    const bool put = cell->kind == PUT;
    if (cell->kind == FETCH_ADD || cell->kind == CAS) {
        atomic_fetch_add((_Atomic int64_t *)memory, 1);
        return;
    }
    if (cell->kind == ACC)
        for (int first = 0; first < words; first += row)
            for (int i = 0; i < row; i++) memory[offsets[first] + i] += local[first + i];
    else if (cell->shape == CONTIGUOUS)
        memcpy(put ? memory : local, put ? local : memory, 8 * (size_t)words);
    else if (put)
        for (int i = 0; i < words; i++) memory[offsets[i]] = local[i];
    else
        for (int i = 0; i < words; i++) local[i] = memory[offsets[i]];
    atomic_thread_fence(memory_order_seq_cst);
}

static double run(const void *cell, int64_t steps)
{
    const double start = bench_seconds(CLOCK_MONOTONIC);
    while (steps--) step(cell, window, buffer);
    return bench_seconds(CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv)
{
    if (argc < 5) errx(2, "is run by scripts/bench, with FLAVOUR SAMPLE_MICROSECONDS HANG_SECONDS CELL...");
    const double sample_seconds = bench_sample_seconds(argv[2]);
    window = bench_allocate(8 * WINDOW_WORDS);
    buffer = call_allocate(8 * WINDOW_WORDS);
    puts("library plain C on local memory");
    for (int i = 4; i < argc; i++) {
        const call_cell cell = call_named(argv[i]);
        for (int word = 0; word < WINDOW_WORDS; word++) window[word] = buffer[word] = 1;
        call_fill_offsets(&cell, offsets);
        if (cell.kind <= ACC || cell.kind == FETCH_ADD || cell.kind == CAS)
            bench_print_call(argv[i], true, bench_time(run, &cell, sample_seconds));
        else
            printf("call %s none\n", argv[i]);
    }
    free(buffer);
    free(window);
    return 0;
}
