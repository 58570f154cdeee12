/* The benchmark program's modes, and what they share. Each mode takes the arguments after its name. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "api.h"

#include <time.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

void mode_sweep(int argc, char **argv);
void mode_threads(int argc, char **argv);
void mode_idle(int argc, char **argv);
void mode_calls(int argc, char **argv);

extern const char *const bench_op_names[OP_FETCH_ADD + 1];

_Noreturn void bench_usage(void);

/* These end the process if the text is not one of the names, or not a number from 0 to `most`. */
int bench_choice(const char *text, const char *const *names, int count);
int64_t bench_number(const char *text, int64_t most);

/* api_start(), after which the origin prints the library's name. */
bench_job bench_start(bench_flavour flavour, int64_t bytes, bool threads);

double bench_seconds(clockid_t clock);

/* Sorts `values`. */
double bench_median(double *values, int count);

#endif
