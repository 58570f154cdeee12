/* rma-check: what its files ask of each other. */
#pragma once

#include <rma/rma.h>

/* report.c */

extern rma_team *world;

/* Starts the watchdog, which ends the job if a step lasts `patience` seconds. */
void report_open(bool as_json, int patience);

/* Names the step that this rank is in, for the report of a failure. */
__attribute__((format(printf, 1, 2))) void report_step(const char *format, ...);

/* Ends the job with the step and the cause. */
_Noreturn __attribute__((format(printf, 1, 2))) void report_failure(const char *format, ...);

/* The same, if the status is an error. */
void must(rma_status status);

/* Collective. A rank passes "" if it has no such advice, and the first rank's that has is reported. */
void report_advice(const char *text);

/* What one route has measured. */
typedef struct figures {
    double put_us, get_us, add_us, busy_us, put_mbs, get_mbs;
} figures;

/* These count only on rank 0. */
void report_job(int nodes);
void report_route(const char *pair, const char *memory, const char *route, int ranks, const figures *slowest);
void report_close(void);

/* setup.c: advice on the node's limits and adapters. `neighbour` is on the same node, or -1. Collective. */
void check_setup(int neighbour, bool networked);

/* trials.c */

typedef enum memory { MEMORY_ALLOCATED, MEMORY_PRIVATE, MEMORY_DYNAMIC, MEMORY_ADAPTER, MEMORIES } memory;

/* Tests and times every kind of operation on `target`, which is -1 for none. No rank is the target of two.
 * Collective. */
void try_route(const char *pair, int target, memory kind);
