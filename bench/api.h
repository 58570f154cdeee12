/* What the benchmark needs from a library. api_rma.c, api_mpi.c and api_floor.c each make one program of
 * it. A job has one window, which is always open for access. Every error ends the process. */
#ifndef BENCH_API_H
#define BENCH_API_H

#include "common.h"
#include "shapes.h"

typedef struct bench_job {
    bool is_origin, is_target;
    double *window; /* this process's part */
    char library[200];
} bench_job;

/* Joins the job of two ranks and makes the window. */
void api_start(bench_job *job, bench_flavour flavour, int64_t bytes, bool threads);
void api_stop(void);

/* The sum over the ranks. It is a barrier too, and orders loads and stores in the window. */
int64_t api_sum(int64_t value);

/* Makes and frees the datatypes that api_repeat() uses. */
void api_prepare(const bench_transfer *transfer);
void api_release(void);

/* Makes the transfer `times` times, with a flush after each. */
void api_repeat(const bench_transfer *transfer, double *local, int64_t times);

enum { STREAMS = 2, ARRAY_WORDS = 16 };
static const int64_t api_ones[ARRAY_WORDS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/* Puts 1 in, or adds 1 to, the target's 64-bit integer `index` BURST times, then flushes. OP_ACC_ARRAY adds
 * to ARRAY_WORDS of them. Threads name different streams, which a library that has none ignores. */
void api_burst(bench_op op, int64_t index, int stream);

#endif
