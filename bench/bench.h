/* The benchmark program's modes, and what they share. Each mode takes the arguments after its name. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "api.h"

void mode_sweep(int argc, char **argv);
void mode_threads(int argc, char **argv);
void mode_idle(int argc, char **argv);
void mode_calls(int argc, char **argv);

extern const char *const bench_op_names[OP_FETCH_ADD + 1];

_Noreturn void bench_usage(void);

/* api_start(), after which the origin prints the library's name. */
bench_job bench_start(bench_flavour flavour, int64_t bytes, bool threads);

#endif
