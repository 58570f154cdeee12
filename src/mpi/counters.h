/* A window's notification counters, and the waits for them to reach a value. */
#pragma once

#include "window.h"

/* Each has a cache line, since different ranks add to them at the same time. */
enum { COUNTER_BYTES = 64 };

/* They are words of a second window of the engine's, on the same team. */
struct counters {
    rma_win *engine;
    char *memory;
    bool shared;     /* it is from rma_mem_alloc() */
    int own, fewest; /* how many this rank has, and the rank that has the fewest */
    pthread_mutex_t lock;
    struct threshold *thresholds;
};

/* Replaces the counters by `count` new ones. If any rank has failed, as the caller has with `code`, all keep
 * the old ones. Collective. */
int counters_replace(struct window *window, int count, int code);

/* Frees them, if there are any. Collective. */
int counters_free(struct window *window);

int counters_count(const struct window *window, int rank, int *count);

/* Whether `rank` has that counter. */
int counters_check(const struct window *window, int rank, int index);

/* The caller's own. A program may spin on the first. */
int counters_read(const struct window *window, int index, MPI_Count *value);
int counters_exchange(const struct window *window, int index, MPI_Count value, MPI_Count *old);

/* Completes the notifications to a rank, or with -1 to all. */
int counters_flush_slowly(const struct window *window, int rank);

static ALWAYS_INLINE int counters_flush(const struct window *window, int rank)
{
    return UNLIKELY(window->counters) ? counters_flush_slowly(window, rank) : MPI_SUCCESS;
}

/* The wait for a counter of the caller's to reach a value. It stays reached if the counter is set back, and
 * fails if the counters are freed first. */
struct threshold;
int threshold_new(const struct window *window, int index, MPI_Count value, struct threshold **made);
bool threshold_is_ready(struct threshold *threshold);

/* Waits, or makes progress once. If that ends the wait, it frees the threshold and sets it to NULL. */
int threshold_finish(struct threshold **threshold, bool wait);

/* NULL is ignored. */
void threshold_free(struct threshold *threshold);
