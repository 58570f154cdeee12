/* What all of the benchmark's programs share. Every error ends the process. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { ORIGIN, TARGET };
enum { BURST = 64, SAMPLES = 5, HANG_SECONDS = 20 };

/* A cell that has run this long takes no more samples. */
#define ENOUGH_SECONDS 0.05

/* "create" and "dynamic" expose malloc's memory; "allocmem" and "dynmem" are those on the library's own. */
typedef enum bench_flavour { ALLOCATE, ALLOCMEM, CREATE, DYNAMIC, DYNMEM } bench_flavour;

/* These end the process if the text is not one of the names, or not a number from 0 to `most`. */
int bench_choice(const char *text, const char *const *names, int count);
int64_t bench_number(const char *text, int64_t most);
bench_flavour bench_flavour_named(const char *text);
double bench_sample_seconds(const char *microseconds);

/* Page-aligned memory from malloc, so that no library gets a luckier alignment than another. */
void *bench_allocate(int64_t bytes);

double bench_seconds(clockid_t clock);

/* Sorts `values`. */
double bench_median(double *values, int count);

/* Takes `steps` steps of a cell and returns their seconds. Ranks that time a cell together must all return
 * the same figure, since it decides how often they are called. */
typedef double bench_run(const void *cell, int64_t steps);

/* The median seconds of a step. bench_time() finds the steps that fill a sample, which is also the warm-up.
 */
double bench_time_batch(bench_run *run, const void *cell, int64_t steps, double sample_seconds);
double bench_time(bench_run *run, const void *cell, double sample_seconds);

/* Prints "call NAME RESULT", where the result is nanoseconds or "wrong". */
void bench_print_call(const char *name, bool right, double seconds);

#endif
