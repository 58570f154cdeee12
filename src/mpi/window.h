/* The shim's windows, and the handles that stand for them. */
#pragma once

#include "hints.h"

#include <pthread.h>

/* The access epoch of the whole window. From EPOCH_FENCE on, it opens every target. */
enum epoch { EPOCH_NONE, EPOCH_START, EPOCH_FENCE, EPOCH_LOCK_ALL, EPOCH_LOCK_ALL_UNCHECKED };

/* The access epoch to one target. It is pending until the posts of all the group have come. From
 * TARGET_STARTED on it is open, and from TARGET_LOCKED on passive. */
enum target { TARGET_CLOSED, TARGET_PENDING, TARGET_STARTED, TARGET_LOCKED, TARGET_LOCKED_UNCHECKED };

/* The window ranks of the group last given to MPI_Win_post or MPI_Win_start. */
struct translation {
    MPI_Group group;
    uint64_t generation;
    int count;
    int *ranks;
};

struct window {
    /* What a data call reads. The epochs are atomic so that threads may lock different targets; the
     * program orders an epoch's calls, so relaxed access suffices. */
    rma_win *engine;
    unsigned ranks;
    _Atomic unsigned char epoch; /* enum epoch */
    bool threaded;               /* threads may call at the same time */
    MPI_Aint unit;
    MPI_Aint *units;           /* each rank's, if they differ */
    atomic_int locks;          /* targets under MPI_Win_lock */
    struct counters *counters; /* of notifications, or NULL */

    bool all_mapped;
    bool posted;
    struct translation origins, targets;
    struct {
        pthread_mutex_t lock;
        struct deferred *operations;
    } deferred; /* belongs to deferred.c */

    MPI_Win handle;
    MPI_Group group;
    _Atomic MPI_Group lent_group; /* a copy, or 0 */
    int rank;
    int64_t order; /* of its team */
    struct {       /* the predefined attributes, whose addresses the program gets */
        void *base;
        MPI_Aint size;
        int unit, flavour, model;
    } attribute;
    struct attribute *attributes;
    _Atomic MPI_Errhandler errhandler;
    struct hints hints;
    char name[MPI_MAX_OBJECT_NAME];
    struct window *prev, *next;

    _Atomic unsigned char target[]; /* enum target, by rank */
};

/* In every family and language, a handle is FIRST_WINDOW plus an index. No host has such a handle. */
enum { FIRST_WINDOW = 0x21000000, MAX_WINDOWS = 1 << 20 };
INTERNAL struct window *window_table[MAX_WINDOWS];

static ALWAYS_INLINE struct window *window_find(MPI_Win win)
{
    uintptr_t index = (uintptr_t)win - FIRST_WINDOW;
    return LIKELY(index < MAX_WINDOWS) ? window_table[index] : NULL;
}

/* A handle as Fortran has it, and back. */
int window_number(MPI_Win win);
MPI_Win window_of_number(int number);

/* Gives a window its memory, its handle and its defaults; and takes them back. */
int window_new(int ranks, struct window **made);
void window_delete(struct window *window);

static ALWAYS_INLINE enum epoch window_epoch(const struct window *window)
{
    return atomic_load_explicit(&window->epoch, memory_order_relaxed);
}

/* These two pair, since any thread's access may be the one that finds the posts and opens the targets. */
static ALWAYS_INLINE enum target window_target(const struct window *window, int rank)
{
    return atomic_load_explicit(&window->target[rank], memory_order_acquire);
}

static ALWAYS_INLINE void window_set_target(struct window *window, int rank, enum target target)
{
    atomic_store_explicit(&window->target[rank], (unsigned char)target, memory_order_release);
}

/* For all the group of MPI_Win_start. */
static inline void window_set_targets(struct window *window, enum target target)
{
    for (int i = 0; i < window->targets.count; i++)
        window_set_target(window, window->targets.ranks[i], target);
}

/* Whether a passive epoch is open to the rank, or it is none of the window's. */
static inline bool window_is_passive(const struct window *window, int rank)
{
    return LIKELY(window_epoch(window) >= EPOCH_LOCK_ALL) || (unsigned)rank >= window->ranks ||
           window_target(window, rank) >= TARGET_LOCKED;
}

/* Whether to let pass a call that `does` something harmless against the rules, which some host overlooks.
 * RMA_CHECK then warns. A program that has asked for the window's errors is told; any other would only be
 * ended. */
__attribute__((cold)) bool window_tolerates(const struct window *window, const char *does);

static ALWAYS_INLINE MPI_Aint window_unit(const struct window *window, int rank)
{
    return UNLIKELY(window->units) ? window->units[rank] : window->unit;
}

static ALWAYS_INLINE int window_check_rank(const struct window *window, int rank)
{
    if (LIKELY((unsigned)rank < window->ranks)) return MPI_SUCCESS;
    return FAIL(MPI_ERR_RANK, "there is no rank %d in a window of %u ranks", rank, window->ranks);
}

/* Waits, for each window that was never freed, until its ranks are all here; returns whether there is one. */
bool window_finish_leaked(void);
