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

/* Puts 1 in, or adds 1 to, the target's 64-bit integer `index` BURST times, then flushes. */
void api_burst(bench_op op, int64_t index);

#endif
