/* The floor: the same memory work in one process, by loops compiled for each shape, with a memory fence
 * for a flush. Its bulk sums are not atomic. */
#include "api.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double *window;

void api_start(bench_job *job, bench_flavour flavour, int64_t bytes, bool threads)
{
    (void)flavour, (void)threads;
    job->is_origin = job->is_target = true;
    job->window = window = bench_allocate(bytes);
    snprintf(job->library, sizeof job->library, "plain C on local memory");
}

void api_stop(void)
{
    free(window);
}

int64_t api_sum(int64_t value)
{
    return value;
}

void api_prepare(const bench_transfer *transfer)
{
    (void)transfer;
}

void api_release(void)
{
}

/* Every argument but the memory and `words` is a constant where this is inlined. */
static inline __attribute__((always_inline)) void move(double *restrict to, bench_side to_side,
                                                       const double *restrict from, bench_side from_side,
                                                       int period, bool add, int64_t words)
{
    const int64_t to_step = side_index(to_side, period), from_step = side_index(from_side, period);
    for (int64_t n = 0; n < words / period; n++, to += to_step, from += from_step) {
#pragma GCC unroll 32
        for (int i = 0; i < period; i++) {
            double *word = &to[side_index(to_side, i)], value = from[side_index(from_side, i)];
            *word = add ? *word + value : value;
        }
    }
}

#define X(name, period, length, stride, target_length, target_stride)                        \
    static void move_##name(bench_op op, double *local, int64_t words)                       \
    {                                                                                        \
        const bench_side origin = {length, stride}, target = {target_length, target_stride}; \
        if (op == OP_PUT) move(window, target, local, origin, period, false, words);         \
        if (op == OP_GET) move(local, origin, window, target, period, false, words);         \
        if (op == OP_ACC) move(window, target, local, origin, period, true, words);          \
    }
BENCH_SHAPES(X)
#undef X

void api_repeat(const bench_transfer *transfer, double *local, int64_t times)
{
#define X(name, ...) move_##name,
    static void (*const movers[])(bench_op, double *, int64_t) = {BENCH_SHAPES(X)};
#undef X
    const bench_op op = transfer->op;
    while (times--) {
        if (transfer->shape == SHAPE_contiguous && op != OP_ACC)
            memcpy(op == OP_PUT ? window : local, op == OP_PUT ? local : window, 8 * (size_t)transfer->words);
        else
            movers[transfer->shape](op, local, transfer->words);
        atomic_thread_fence(memory_order_seq_cst);
    }
}

void api_burst(bench_op op, int64_t index, int stream)
{
    (void)stream;
    volatile _Atomic int64_t *word = (_Atomic int64_t *)window + index;
    for (int i = 0; i < BURST; i++) {
        if (op == OP_PUT)
            atomic_store_explicit(word, 1, memory_order_relaxed);
        else if (op == OP_ACC_ARRAY)
            for (int n = 0; n < ARRAY_WORDS; n++) ((int64_t *)window)[index + n] += api_ones[n];
        else
            atomic_fetch_add(word, 1);
        atomic_signal_fence(memory_order_seq_cst); /* keeps the compiler from merging the sums */
    }
    atomic_thread_fence(memory_order_seq_cst);
}
